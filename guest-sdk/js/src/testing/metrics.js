// Stands in for the host's metrics in a test.

import { isDeepStrictEqual } from "node:util";

import { NAME, labelTexts } from "../metrics.js";

/** @typedef {import("../metrics.js").Labels} Labels */

/**
 * One call of `add`, `set` or `observe`.
 * @typedef {object} Measurement
 * @property {import("../runtime.js").Metric["kind"]} kind
 * @property {string} name
 * @property {number} value
 * @property {Record<string, string>} labels
 */

const MAX_LABELS = 10;
const RESERVED = /^(processor$|le$|__)/;

/** Keeps what the handler records, over any number of runs. */
export class FakeMetrics {
  /** @type {Measurement[]} */
  recorded = [];
  /** @type {Measurement[]} Those whose value or label names the host would refuse. */
  dropped = [];

  /**
   * With exactly these labels: a gauge's last value, or else the sum. `null` if it has none.
   * @param {string} name
   * @param {Labels} [labels]
   */
  value(name, labels = {}) {
    const found = this.#series(name, labels);
    const last = found.at(-1);
    if (!last) return null;
    return last.kind === "gauge" ? last.value : found.reduce((sum, { value }) => sum + value, 0);
  }

  /**
   * Each value that was recorded with exactly these labels, in order.
   * @param {string} name
   * @param {Labels} [labels]
   */
  values(name, labels = {}) {
    return this.#series(name, labels).map(({ value }) => value);
  }

  /**
   * A run calls it for each measurement.
   * @param {import("../runtime.js").Metric} metric
   * @param {number} value
   * @param {[string, string][]} labels
   */
  take({ kind, name }, value, labels) {
    const refused =
      Number.isNaN(value) ||
      (kind === "counter" && value < 0) ||
      labels.length > MAX_LABELS ||
      labels.some(([label]) => !NAME.test(label) || RESERVED.test(label));
    const kept = refused ? this.dropped : this.recorded;
    kept.push({ kind, name, value, labels: Object.fromEntries(labels) });
  }

  /**
   * @param {string} name
   * @param {Labels} labels
   */
  #series(name, labels) {
    const texts = Object.fromEntries(labelTexts(labels));
    return this.recorded.filter((one) => one.name === name && isDeepStrictEqual(one.labels, texts));
  }
}
