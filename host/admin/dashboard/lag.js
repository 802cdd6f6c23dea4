// How far behind a processor is, and whether it is catching up. What is not known is never shown as 0.

import { compact, duration, sum } from "./format.js";

/** @import {Sample} from "./history.js" */
/** @import {Share} from "./processor.js" */
/** @import {PartitionOffsets} from "./types.js" */
/**
 * @typedef {{value: number, isWhole: boolean}} Amount at least `value`, and just that if it is whole
 * @typedef {{records: Amount, ms: Amount, isFromCommits: boolean}} Lag
 */

/** A busy processor always has some lag. Up to this age it is not behind. */
const KEEPING_UP_MS = 5000;
const SLOPE_MS = 30_000;
const SHORTEST_SLOPE_MS = 5000;

/**
 * Whether the hosts that are heard account for every partition, so that their own figures will do.
 * @param {Share[]} shares
 */
export function hostsKnowLag(shares) {
  const all = shares.flatMap(({ status }) => status.partitions);
  const distinct = new Set(all.map((at) => `${at.topic}/${at.partition}`)).size;
  const accountsForAll = (/** @type {Share} */ { status }) => {
    const wanted = status.subscribed_partitions;
    if (status.lag === null || !wanted) return false;
    if (status.broadcast) return status.partitions.length === wanted;
    return all.length === wanted && distinct === wanted;
  };
  return shares.length > 0 && shares.every(accountsForAll);
}

/**
 * @param {Share[]} shares
 * @param {PartitionOffsets[] | undefined} offsets what Kafka says, for when the hosts do not know
 * @returns {Lag}
 */
export function measureLag(shares, offsets) {
  const isKnown = hostsKnowLag(shares);
  const ages = shares.flatMap(({ status }) => status.partitions.map((at) => at.lag_ms));
  const ms = {
    value: ages.map((age) => age ?? 0).reduce((a, b) => Math.max(a, b), 0),
    isWhole: isKnown && !ages.includes(null),
  };
  if (!isKnown && offsets?.length) {
    const lags = offsets.map(committedLag);
    const records = { value: sum(lags, (lag) => lag ?? 0), isWhole: !lags.includes(null) };
    return { records, ms, isFromCommits: true };
  }
  const lags = shares.map(({ status }) => status.lag ?? 0);
  // Under `broadcast` each host reads everything, so the one that is furthest behind counts.
  const value = shares[0]?.status.broadcast ? Math.max(...lags) : sum(lags, (lag) => lag);
  return { records: { value, isWhole: isKnown }, ms, isFromCommits: false };
}

/**
 * With no commit it is unknown, unless the partition is empty.
 * @param {PartitionOffsets} at
 */
export function committedLag(at) {
  return at.lag ?? (at.start === at.end ? 0 : null);
}

/** @param {Lag} lag */
export function lagInRecords({ records }) {
  return inWords(records, compact);
}

/** @param {Lag} lag */
export function lagInTime({ ms }) {
  return inWords(ms, (value) => duration(value / 1000));
}

/**
 * @param {Amount} amount
 * @param {(value: number) => string} show
 */
function inWords({ value, isWhole }, show) {
  if (isWhole) return show(value);
  return value > 0 ? `≥ ${show(value)}` : "unknown";
}

/**
 * @param {Lag} lag
 * @param {Sample[]} samples
 * @param {boolean} isHalted whether no host starts calls, which makes the trend so far worthless
 * @returns {{words: string, isStalled?: boolean}}
 */
export function outlook({ records, ms }, samples, isHalted) {
  const stalled = { words: "Not shrinking", isStalled: true };
  if (!records.isWhole) return { words: "No estimate" };
  if (records.value === 0) return { words: "Caught up" };
  if (isHalted) return stalled;
  if (ms.isWhole && ms.value < KEEPING_UP_MS) return { words: "Keeping up" };
  const perSecond = slope(samples);
  if (perSecond === null) return { words: "Measuring the trend…" };
  // A fall of less than a record over the whole stretch is noise.
  if (perSecond * (SLOPE_MS / 1000) > -1) return stalled;
  return { words: `Caught up in ~${duration(Math.ceil(records.value / -perSecond))}` };
}

/**
 * The change of the lag in a second, by least squares.
 * @param {Sample[]} samples
 */
function slope(samples) {
  const now = samples.at(-1)?.at ?? 0;
  const recent = samples.flatMap(({ at, lag }) =>
    lag !== null && at > now - SLOPE_MS ? { x: (at - now) / 1000, y: lag } : [],
  );
  // A backlog that arrives at once is a step. Only what follows its peak says how fast it goes.
  const highest = Math.max(...recent.map(({ y }) => y));
  const sincePeak = recent.slice(recent.findIndex(({ y }) => y === highest));
  const points = [sincePeak, recent].find(
    (it) => it.length > 1 && (it[it.length - 1].x - it[0].x) * 1000 >= SHORTEST_SLOPE_MS,
  );
  if (!points) return null;
  const middle = sum(points, ({ x }) => x) / points.length;
  const spread = sum(points, ({ x }) => (x - middle) ** 2);
  return sum(points, ({ x, y }) => (x - middle) * (y - highest)) / spread;
}
