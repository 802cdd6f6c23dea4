/** @import {Latencies} from "./types.js" */

/**
 * The time within which this share of all that the histograms count was done, or null if they are
 * empty. It takes the counts of a bucket to be spread evenly over it.
 * @param {number} share from 0 to 1
 * @param {Latencies[]} histograms
 */
export function quantile(share, histograms) {
  // Buckets are matched by their bounds, which differ between hosts during some upgrades.
  /** @type {Map<number, {low: number, count: number}>} */
  const buckets = new Map();
  let total = 0;
  for (const { bounds_seconds: bounds, counts } of histograms) {
    for (const [index, count] of counts.entries()) {
      if (count <= 0) continue;
      const high = bounds[index] ?? Infinity;
      const bucket = buckets.get(high) ?? { low: bounds[index - 1] ?? 0, count: 0 };
      bucket.count += count;
      total += count;
      buckets.set(high, bucket);
    }
  }
  let rank = share * total;
  for (const [high, { low, count }] of [...buckets].sort(([a], [b]) => a - b)) {
    if (rank <= count) return high === Infinity ? low : low + ((high - low) * rank) / count;
    rank -= count;
  }
  return null;
}
