// Retrying, dead-lettering and skipping held-up records. A request always names its offsets and the
// ownership that they were listed under, so it takes no record that the operator has not seen.

import { explain, post } from "./api.js";
import { confirm } from "./confirm.js";
import { el } from "./dom.js";
import { count, plural } from "./format.js";
import { act } from "./result.js";
import { excerpt, facts, recordKey } from "./widgets.js";

/** @import {Processor} from "./processor.js" */
/** @import {Affected, HeldPartition, HeldRecord} from "./types.js" */
/**
 * @typedef {{at: HeldPartition, record: HeldRecord}} Held
 * @typedef {object} Remedy
 * @property {string} path
 * @property {string} verb
 * @property {string} past
 * @property {(state: string) => boolean} fits
 * @property {string} [consequence] Only a remedy that has one is confirmed first.
 */

/** @type {Remedy} */
export const RETRY = {
  path: "retry",
  verb: "Retry",
  past: "Retried",
  fits: (state) => ["blocked", "backoff", "producing", "schema"].includes(state),
};
/** @type {Remedy} */
export const DEAD_LETTER = {
  path: "dead-letter",
  verb: "Dead-letter",
  past: "Dead-lettered",
  fits: (state) => state !== "replaced",
  consequence: "A record that is dead-lettered is kept, and can be redriven later.",
};
/** @type {Remedy} */
export const SKIP = {
  ...DEAD_LETTER,
  path: "skip",
  verb: "Skip",
  past: "Skipped",
  consequence: "A record that is skipped is never handled, and no copy is kept.",
};

/** @param {Held} held */
export function place({ at, record }) {
  const partition = `${at.topic}/${at.partition}`;
  return record.timer === null
    ? `${partition}@${record.offset}`
    : `timer ${record.timer} in ${partition}`;
}

/**
 * @param {Processor} p
 * @param {Remedy} which
 * @param {Held[]} rows
 * @param {boolean} offersKey whether to offer the later records of the one row's key too
 */
export async function remedy(p, which, rows, offersKey) {
  let behind = 0;
  if (which.consequence) {
    const later = offersKey ? rows[0].record.behind : 0;
    const choices = [`${which.verb} ${plural(rows.length, "record")}`];
    if (later > 0) choices.push(`${which.verb} all ${count(later + 1)} of this key`);
    const question = offersKey
      ? `${which.verb} this record?`
      : `${which.verb} the ${plural(rows.length, "blocked record")} shown?`;
    const details = [offersKey && describe(rows[0]), el("p", which.consequence)];
    const answer = await confirm(question, details, choices);
    if (!answer) return;
    if (answer.choice === 1) behind = later;
  }
  await act("Sending…", () => send(p, which, rows, behind));
}

/** @param {Held} held */
function describe(held) {
  const { key, error, behind } = held.record;
  return facts(
    ["Key", recordKey(key)],
    ["Record", `${place(held)} on ${held.at.host}`],
    error !== null && ["Last error", excerpt(error)],
    behind > 0 && ["Behind it", `${plural(behind, "later record")} of this key`],
  );
}

/**
 * One request for each partition. One that is refused does not stop the others.
 * @param {Processor} p
 * @param {Remedy} which
 * @param {Held[]} rows
 * @param {number} behind
 */
async function send(p, which, rows, behind) {
  const requests = [...Map.groupBy(rows, ({ at }) => at)].map(
    ([{ topic, partition, ownership }, group]) => ({
      topic,
      partition,
      ownership,
      offsets: group.map(({ record }) => record.offset),
      behind: behind || undefined,
    }),
  );
  let records = 0;
  const problems = new Set();
  for (const selection of requests) {
    try {
      /** @type {Affected} */
      const affected = await post(`${p.route}/blocked/${which.path}`, selection);
      records += affected.records;
      for (const host of affected.unanswered) {
        problems.add(`Host ${host} did not answer. It may have acted, or may within 15 s.`);
      }
    } catch (error) {
      if (requests.length === 1) throw error;
      problems.add(`${selection.topic}/${selection.partition}: ${explain(error)}`);
    }
  }
  const wanted = rows.length + behind;
  if (records < wanted && problems.size === 0) problems.add("The others were no longer held up.");
  const share = records < wanted ? `${count(records)} of ` : "";
  const done = `${which.past} ${share}${plural(Math.max(records, wanted), "record")}.`;
  return { done, problems: [...problems] };
}
