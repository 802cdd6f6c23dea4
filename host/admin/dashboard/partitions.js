// One list of a processor's partitions over all hosts, each with its condition and the reason for it.

import { count, duration } from "./format.js";
import { committedLag } from "./lag.js";

/** @import {Share} from "./processor.js" */
/** @import {PartitionOffsets, PartitionStatus} from "./types.js" */
/** @import {Tone} from "./widgets.js" */
/**
 * @typedef {{tone: Tone, word: string, reason?: string, key?: string | null}} Condition
 * @typedef {Condition & {id: string, topic: string, partition: number, host: string | null,
 *   lag: number | null, lagMs: number | null, committed: number | null,
 *   oldest?: {offset: number, host: string, since: number}}} Partition
 */

/** A commit says that a record is blocked, but not why. */
export const FORGOTTEN = "It failed under an earlier owner. Retry it to see the error.";
/** A record that is retried for a moment is no trouble, and would only make rows jump. */
const STUCK_MS = 10_000;
/** @type {Record<string, string>} */
const WAITS_FOR = {
  running: "its call to end",
  producing: "the broker",
  schema: "the schema registry",
  database: "the database",
};
/** @type {Tone[]} */
const TROUBLE = ["violet", "warn", "bad"];

/**
 * Trouble comes first. The rest is by topic and number, an order that no refresh changes.
 * @param {Share[]} heard
 * @param {Share[]} silent
 * @param {PartitionOffsets[]} offsets names the partitions that no host has
 * @param {Partition[]} before the last list, which tells for how long a record has been the oldest
 */
export function listPartitions(heard, silent, offsets, before) {
  const isBroadcast = (heard[0] ?? silent[0])?.status.broadcast;
  /** @type {(host: string | null, at: {topic: string, partition: number}) => string} */
  const idOf = (host, at) => `${at.topic}/${at.partition}${isBroadcast ? ` ${host}` : ""}`;
  const oldestBefore = new Map(before.map(({ id, oldest }) => [id, oldest]));
  /** @type {Map<string, Partition>} */
  const all = new Map();
  /**
   * The first word on a partition holds.
   * @param {string | null} host
   * @param {{topic: string, partition: number}} at
   * @param {Condition & Partial<Partition>} known
   */
  const add = (host, { topic, partition }, known) => {
    const id = idOf(host, { topic, partition });
    const unknown = { lag: null, lagMs: null, committed: null };
    if (!all.has(id)) all.set(id, { id, topic, partition, host, ...unknown, ...known });
  };
  for (const { host, status, at: now } of heard) {
    for (const at of status.stopped_partitions) {
      add(host, at, { tone: "bad", word: "stopped", reason: at.reason });
    }
    for (const at of status.partitions) {
      const last = oldestBefore.get(idOf(host, at));
      const since = last?.host === host && last.offset === at.oldest?.offset ? last.since : now;
      add(host, at, {
        ...condition(at, now - since),
        lag: at.lag,
        lagMs: at.lag_ms,
        committed: at.committed,
        oldest: at.oldest ? { offset: at.oldest.offset, host, since } : undefined,
      });
    }
  }
  for (const { host, status } of silent) {
    const reason = "Its last known owner is not heard.";
    for (const at of status.partitions) add(host, at, { tone: "warn", word: "silent", reason });
  }
  for (const at of offsets) {
    const [lag, reason] = [committedLag(at), "No host that is heard has it."];
    add(null, at, { tone: "warn", word: "no owner", reason, lag, committed: at.committed });
  }
  return [...all.values()].sort(
    (a, b) =>
      TROUBLE.indexOf(b.tone) - TROUBLE.indexOf(a.tone) ||
      a.topic.localeCompare(b.topic) ||
      a.partition - b.partition,
  );
}

/** @param {Partition} at */
export function isInTrouble({ tone }) {
  return tone === "bad" || tone === "warn";
}

/**
 * @param {PartitionStatus} at
 * @param {number} stillMs for how long the page has seen the same record as its oldest
 * @returns {Condition}
 */
function condition({ blocked, oldest, restoring, draining, lag, timer_lag_ms }, stillMs) {
  if (blocked > 0) {
    const word = `${count(blocked)} blocked`;
    if (oldest?.state !== "blocked") {
      return { tone: "bad", word, reason: "A later record than the oldest was given up on." };
    }
    return { tone: "bad", word, key: oldest.key, reason: oldest.error ?? FORGOTTEN };
  }
  // In a backlog any record is old by the time it runs, so age alone is no trouble.
  const keepsFailing = oldest && oldest.failed_attempts > 1 && oldest.age_ms >= STUCK_MS;
  if (oldest && (keepsFailing || stillMs >= STUCK_MS)) {
    const { key, error, state, failed_attempts } = oldest;
    if (state === "backoff" || (failed_attempts > 0 && state !== "database")) {
      return { tone: "warn", word: "retrying", key, reason: error ?? "Its calls fail." };
    }
    if (state in WAITS_FOR) {
      const reason = error ?? `It waits for ${WAITS_FOR[state]}.`;
      return { tone: "warn", word: "waiting", key, reason };
    }
  }
  if (restoring) {
    const percent = Math.floor((100 * restoring.read) / (restoring.total || 1));
    const reason = `${count(restoring.read)} of ${count(restoring.total)} changes are read.`;
    return { tone: "violet", word: `restoring ${percent}%`, reason };
  }
  if (draining) return { tone: "violet", word: "draining", reason: "It is being handed over." };
  if (timer_lag_ms !== null && timer_lag_ms >= STUCK_MS) {
    const reason = `A timer was due ${duration(timer_lag_ms / 1000)} ago.`;
    return { tone: "blue", word: "working", reason };
  }
  if (lag === null) return { tone: "quiet", word: "lag unknown" };
  return lag > 0 ? { tone: "blue", word: "working" } : { tone: "good", word: "caught up" };
}
