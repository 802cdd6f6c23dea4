// Rates and percentiles over time. Each host's are worked out from its own statuses and its own clock,
// and only then added, since hosts report at different moments, and come, go and restart.

import { sum } from "./format.js";
import { quantile } from "./quantile.js";

/** @import {Share} from "./processor.js" */
/** @import {Latencies, ProcessorStatus} from "./types.js" */
/**
 * @typedef {{at: number, finished: number | null, failed: number | null, lag: number | null,
 *   call: number | null, endToEnd: number | null, database: number | null}} Sample
 * @typedef {Pick<ProcessorStatus, "totals" | "call_latency" | "end_to_end_latency" | "database">
 *   & {at: number}} Reading
 * @typedef {{then: Reading, now: Reading}} Interval
 */

export const HISTORY_MS = 120_000;
const RATE_MS = 4000;
/** A 99th percentile needs more calls than a rate does. */
const LATENCY_MS = 10_000;

export class History {
  /** @type {Sample[]} */
  samples = [];
  /** @type {Map<string, Reading[]>} by run, oldest first */
  #readings = new Map();

  /**
   * @param {Share[]} shares of the hosts that are heard
   * @param {number | null} lag
   * @param {number} at by the browser's clock
   */
  add(shares, lag, at) {
    this.#readings = new Map(shares.map((share) => [share.run, this.#readingsWith(share)]));
    const [short, long] = [this.#intervals(RATE_MS), this.#intervals(LATENCY_MS)];
    this.samples = this.samples.filter((sample) => sample.at > at - HISTORY_MS);
    this.samples.push({
      at,
      lag,
      finished: rate(short, ({ totals }) => totals.finished),
      failed: rate(short, ({ totals }) => totals.retries + totals.rejects),
      call: p99(long, (reading) => reading.call_latency),
      endToEnd: p99(long, (reading) => reading.end_to_end_latency),
      database: meanDatabaseSeconds(short),
    });
  }

  /**
   * Records that one host finishes in a second.
   * @param {Share} share
   */
  rateOf({ run }) {
    const only = interval(this.#readings.get(run) ?? [], RATE_MS);
    return rate(only ? [only] : [], ({ totals }) => totals.finished);
  }

  /** @param {Share} share */
  #readingsWith({ run, at, status }) {
    const readings = this.#readings.get(run) ?? [];
    const last = readings.at(-1);
    if (last?.at === at) return readings;
    const { totals, call_latency, end_to_end_latency, database } = status;
    const reading = { at, totals, call_latency, end_to_end_latency, database };
    // Totals also start anew when a reload starts the processor again.
    const follows = last && last.at < at && last.totals.finished <= totals.finished;
    if (!follows) return [reading];
    return [...readings.filter((it) => it === last || it.at > at - 2 * LATENCY_MS), reading];
  }

  /**
   * One for each host. None while any has yet to report twice, as the sum would show a false dip.
   * @param {number} ms
   */
  #intervals(ms) {
    const all = [...this.#readings.values()].map((readings) => interval(readings, ms));
    return all.every((it) => it !== undefined) ? all : [];
  }
}

/**
 * @param {Reading[]} readings
 * @param {number} ms how far to look back, if the readings go that far
 * @returns {Interval | undefined}
 */
function interval(readings, ms) {
  if (readings.length < 2) return undefined;
  const now = readings[readings.length - 1];
  return { now, then: readings.findLast(({ at }) => at <= now.at - ms) ?? readings[0] };
}

/**
 * @param {Interval[]} intervals
 * @param {(reading: Reading) => number} total
 */
function rate(intervals, total) {
  if (intervals.length === 0) return null;
  return sum(
    intervals,
    ({ then, now }) => (1000 * Math.max(0, total(now) - total(then))) / (now.at - then.at),
  );
}

/**
 * @param {Interval[]} intervals
 * @param {(reading: Reading) => Latencies} histogram
 */
function p99(intervals, histogram) {
  const growth = intervals.map(({ then, now }) => ({
    bounds_seconds: histogram(now).bounds_seconds,
    counts: histogram(now).counts.map((it, index) => it - (histogram(then).counts[index] ?? 0)),
  }));
  return quantile(0.99, growth);
}

/** @param {Interval[]} intervals */
function meanDatabaseSeconds(intervals) {
  const done = rate(intervals, ({ database: db }) => (db ? db.queries + db.writes : 0));
  const seconds = rate(intervals, ({ database: db }) => db?.seconds ?? 0);
  return done && seconds !== null ? seconds / done : null;
}
