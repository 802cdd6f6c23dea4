// Redriving dead letters: count them, ask, and then send just those.

import { explain, post } from "./api.js";
import { confirm } from "./confirm.js";
import { el } from "./dom.js";
import { count, plural } from "./format.js";
import { act, clearResult, showResult } from "./result.js";
import { badge, facts } from "./widgets.js";

/** @import {Processor} from "./processor.js" */
/** @import {LetterSummary, LetterWindow, Progress, RefusedLetter} from "./types.js" */

const REFUSALS_SHOWN = 3;
const FILTERS = /** @type {const} */ ([
  ["since", "Since"],
  ["until", "Until"],
  ["key", "Key"],
  ["kind", "Kind"],
  ["reason", "Reason contains"],
  ["pattern", "Reason like"],
  ["from", "Letter at offset"],
]);
/** Two at once could send a letter twice. */
let isRedriving = false;

/** @param {LetterSummary} letter */
export function redrivenBadge({ redriven }) {
  if (redriven === null) return "unknown";
  return redriven ? badge("good", "redriven") : "not yet";
}

/**
 * @param {Processor} p
 * @param {LetterSummary} letter
 */
export function redriveOne(p, { partition, offset, redriven }) {
  return redrive(p, { partition, from: offset, to: offset, redriven: redriven || undefined });
}

/**
 * Letters that were redriven before are left out, unless the window asks for just those.
 * @param {Processor} p
 * @param {LetterWindow} window
 */
export async function redrive(p, window) {
  if (isRedriving) return showResult("quiet", "Another redrive is under way.");
  isRedriving = true;
  const request = { window, to_source: p.hasState, again: window.redriven === true };
  await act("Counting…", async () => {
    let letters = 0;
    // From its first answer on, `rounds` pins the times, so the count takes no newer letter.
    for await (const { redriven } of rounds(p, request, true)) letters += redriven;
    if (letters === 0) return { done: "Nothing to redrive: no letter that matches is left." };
    clearResult();
    return (await ask(window, request, letters)) ? send(p, request, letters) : undefined;
  });
  isRedriving = false;
}

/** @typedef {{window: LetterWindow, to_source: boolean, again: boolean}} Request */

/**
 * Goes through the window, as much at a time as the host takes. It replaces the request's times, such
 * as `2h`, with the fixed ones that the host answers.
 * @param {Processor} p
 * @param {Request} request
 * @param {boolean} dry_run
 */
async function* rounds(p, request, dry_run) {
  /** @type {Progress["next"]} */
  let start = { partition: 0, offset: 0 };
  do {
    /** @type {Progress} */
    const progress = await post(`${p.route}/dlq/redrive`, { ...request, dry_run, start });
    const [since, until] = [progress.since ?? undefined, progress.until];
    request.window = { ...request.window, since, until };
    start = progress.next;
    yield progress;
  } while (start);
}

/**
 * @param {LetterWindow} window as the operator gave it
 * @param {Request} request
 * @param {number} letters
 */
function ask(window, { to_source, again }, letters) {
  const given = FILTERS.filter(([name]) => window[name] !== undefined);
  const details = [
    given.length > 0 &&
      facts(
        ...given.map(
          ([name, label]) => /** @type {[string, string]} */ ([label, String(window[name])]),
        ),
      ),
    el("p", "The handler gets each again, out of order with the other records of its key."),
    again && el("p.warn", "Each has been redriven before, so it may be handled twice."),
    to_source &&
      el(
        "p.warn",
        "This processor has state, so letters go back to the source topic, where every other group reads them again too.",
      ),
  ];
  const label = `Redrive ${plural(letters, "letter")}`;
  return confirm(`${label}?`, details, [label]);
}

/**
 * @param {Processor} p
 * @param {Request} request
 * @param {number} letters
 */
async function send(p, request, letters) {
  let sent = 0;
  /** @type {RefusedLetter[]} */
  const refused = [];
  const problems = [];
  showResult("quiet", "Redriving…");
  try {
    for await (const progress of rounds(p, request, false)) {
      sent += progress.redriven;
      refused.push(...progress.refused);
      showResult("quiet", `Redriving: ${count(sent)} of ${count(letters)}. Keep this tab open.`);
    }
  } catch (error) {
    if (sent === 0) throw error;
    problems.push(`It stopped there. ${explain(error)}`);
  }
  if (refused.length > 0) problems.push(`The broker refused ${plural(refused.length, "letter")}.`);
  for (const { partition, offset, reason } of refused.slice(0, REFUSALS_SHOWN)) {
    problems.push(`Partition ${partition}, offset ${offset}: ${reason}`);
  }
  return { done: `Redrove ${plural(sent, "letter")}.`, problems };
}
