import { delay, messageOf } from "./errors.js";
import { Output } from "./output.js";

/** @typedef {import("./output.js").OutputInit} OutputInit */

/**
 * A verdict, which takes effect once the broker has confirmed every output.
 * Make one with `ack`, `retry` or `reject`.
 */
export class Outcome {
  /**
   * @param {"ack" | "retry" | "reject"} verdict
   * @param {unknown} reason
   * @param {{ afterMs?: number, throttled?: boolean, outputs?: OutputInit[] }} options
   */
  constructor(verdict, reason, { afterMs, throttled, outputs = [] }) {
    /** @readonly */
    this.verdict = verdict;
    // As the host will get it, so that a unit test sees the same text.
    /** @readonly */
    this.reason = String(messageOf(reason)).toWellFormed();
    /** @readonly */
    this.afterMs = delay(afterMs);
    /** @readonly */
    this.throttled = Boolean(throttled);
    /**
     * @readonly
     * @type {readonly Output[]}
     */
    this.outputs = outputs.map((output) => new Output(output));
  }
}

/** Most records end in it, so there is only one. */
export const BARE_ACK = Object.freeze(new Outcome("ack", "", {}));
Object.freeze(BARE_ACK.outputs);

/**
 * The record is done.
 * @param {...OutputInit} outputs
 * @returns {Outcome}
 */
export function ack(...outputs) {
  return outputs.length === 0 ? BARE_ACK : new Outcome("ack", "", { outputs });
}

/**
 * Try again after `afterMs`, or the configured backoff. Spends an attempt unless `throttled`.
 * @param {unknown} reason Text, or an error for its message.
 * @param {{ afterMs?: number, throttled?: boolean, outputs?: OutputInit[] }} [options]
 */
export function retry(reason, options = {}) {
  return new Outcome("retry", reason, options);
}

/**
 * No further attempt can succeed, so the host gives up at once.
 * @param {unknown} reason Text, or an error for its message.
 * @param {{ outputs?: OutputInit[] }} [options]
 */
export function reject(reason, { outputs } = {}) {
  return new Outcome("reject", reason, { outputs });
}
