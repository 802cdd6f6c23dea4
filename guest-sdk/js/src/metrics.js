// A handler's own metrics. A mistake in the code throws when one is made; data never does.

import { runtime } from "./runtime.js";
import { anyText } from "./shown.js";

/** @typedef {Record<string, unknown>} Labels Each value is turned into text. */

export const NAME = /^[A-Za-z_][A-Za-z0-9_]{0,99}$/;
const MAX_BUCKETS = 32;
/** The host keeps as many bytes. A whole record as a label could outgrow a message. */
const MAX_LABEL_LENGTH = 200;

const decoder = new TextDecoder();

/** A total that only rises. Make it at the top level. */
export class Counter {
  #metric;

  /** @param {string} name */
  constructor(name) {
    this.#metric = metric("counter", name);
  }

  /**
   * @param {number | bigint} [value]
   * @param {Labels} [labels]
   */
  add(value = 1, labels) {
    measure(this.#metric, value, labels);
  }
}

/** The last value that was set. Make it at the top level. */
export class Gauge {
  #metric;

  /** @param {string} name */
  constructor(name) {
    this.#metric = metric("gauge", name);
  }

  /**
   * @param {number | bigint} value
   * @param {Labels} [labels]
   */
  set(value, labels) {
    measure(this.#metric, value, labels);
  }
}

/** Counts values by size. Make it at the top level. */
export class Histogram {
  #metric;

  /**
   * @param {string} name
   * @param {{ buckets?: readonly number[] }} [options] Upper bounds. Without them, they suit
   *   seconds, from 0.005 to 10.
   */
  constructor(name, options = {}) {
    this.#metric = metric("histogram", name);
    // Bounds in place of the options would otherwise be ignored.
    const buckets = Array.isArray(options) ? null : options.buckets;
    if (buckets === undefined) return;
    if (!buckets || !areBuckets(buckets)) {
      throw new RangeError(
        `the histogram ${name} cannot have these buckets; give 1 to ${MAX_BUCKETS} ` +
          "finite numbers in rising order, such as { buckets: [10, 100] }",
      );
    }
    this.#metric.buckets.push(...buckets);
  }

  /**
   * @param {number | bigint} value
   * @param {Labels} [labels]
   */
  observe(value, labels) {
    measure(this.#metric, value, labels);
  }
}

/**
 * @param {import("./runtime.js").Metric["kind"]} kind
 * @param {string} name
 * @returns {import("./runtime.js").Metric}
 */
function metric(kind, name) {
  if (typeof name === "string" && NAME.test(name)) return { kind, name, buckets: [] };
  throw new TypeError(
    `"${anyText(name)}" cannot name a metric; use 1 to 100 ASCII letters, digits and ` +
      'underscores, with no digit first, such as "orders_paid"',
  );
}

/** @param {readonly number[]} buckets */
function areBuckets(buckets) {
  if (!Array.isArray(buckets) || buckets.length < 1 || buckets.length > MAX_BUCKETS) return false;
  return [...buckets].every(
    (bound, index) => Number.isFinite(bound) && (index === 0 || buckets[index - 1] < bound),
  );
}

/**
 * @param {import("./runtime.js").Metric} metric
 * @param {unknown} value
 * @param {Labels | undefined} labels
 */
function measure(metric, value, labels) {
  if (!runtime.measure) return;
  // The host drops NaN, and reports it.
  let number = typeof value === "number" || typeof value === "bigint" ? Number(value) : NaN;
  /** @type {[string, string][]} */
  let texts = [];
  try {
    if (labels) texts = labelTexts(labels);
  } catch {
    number = NaN;
  }
  runtime.measure(metric, number, texts);
}

/**
 * @param {Labels} labels
 * @returns {[string, string][]}
 */
export function labelTexts(labels) {
  return Object.keys(labels).map((name) => {
    const value = labels[name] ?? "";
    const text = value instanceof Uint8Array ? decoder.decode(value) : anyText(value);
    return [name, text.slice(0, MAX_LABEL_LENGTH)];
  });
}
