// Rates and percentiles, from the difference between one status and the next.

/** @import {Database, Latencies, Processor} from "./api.js" */
/**
 * @typedef {{at: number, finished: number | null, failed: number | null, lag: number | null,
 *   call: number | null, endToEnd: number | null, database: number | null}} Sample
 */

export const WINDOW_MS = 120_000;

export class History {
  /** @type {Sample[]} */
  samples = [];
  /** @type {{at: number, processor: Processor} | undefined} */
  #last;

  /** @param {Processor} processor */
  add(processor) {
    const [at, last] = [Date.now(), this.#last];
    // A refresh right after an action would make a rate of very few records.
    if (last && at - last.at < 500) return;
    this.#last = { at, processor };
    // Totals fall when the host restarts.
    if (!last || processor.totals.finished < last.processor.totals.finished) return;
    const [now, then, seconds] = [processor.totals, last.processor.totals, (at - last.at) / 1000];
    this.samples = this.samples.filter((sample) => sample.at > at - WINDOW_MS);
    this.samples.push({
      at,
      finished: (now.finished - then.finished) / seconds,
      failed: Math.max(0, now.retries + now.rejects - then.retries - then.rejects) / seconds,
      lag: processor.lag,
      call: p99(processor.call_latency, last.processor.call_latency),
      endToEnd: p99(processor.end_to_end_latency, last.processor.end_to_end_latency),
      database: meanSeconds(processor.database, last.processor.database),
    });
  }
}

/**
 * @param {Database | null} now
 * @param {Database | null} then
 */
function meanSeconds(now, then) {
  if (!now || !then) return null;
  const done = now.queries + now.writes - then.queries - then.writes;
  return done > 0 ? (now.seconds - then.seconds) / done : null;
}

/**
 * @param {Latencies} now
 * @param {Latencies} then
 */
function p99(now, then) {
  const counts = now.counts.map((count, index) => count - (then.counts[index] ?? 0));
  let rank = 0.99 * counts.reduce((sum, count) => sum + count, 0);
  for (const [index, count] of counts.entries()) {
    if (count > 0 && rank <= count) {
      const low = now.bounds_seconds[index - 1] ?? 0;
      return low + (((now.bounds_seconds[index] ?? low) - low) * rank) / count;
    }
    rank -= count;
  }
  return null;
}
