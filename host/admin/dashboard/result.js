// What came of the last action. It floats over the page, so that it moves nothing.

import { Unanswered, explain } from "./api.js";
import { byId, el, set, update } from "./dom.js";
import { pollNow } from "./signals.js";

/** @import {Reached} from "./types.js" */
/** @import {Tone} from "./widgets.js" */
/** @typedef {{done: string, problems?: string[]}} Outcome */

/** It tells of one moment, so it does not stay. Trouble that lasts is shown from the status. */
const SHOWN_MS = 30_000;
const region = byId("result");
let timer = 0;
let isAboutOutage = false;

/**
 * @param {Tone} tone
 * @param {string[]} lines
 */
export function showResult(tone, ...lines) {
  const dismiss = set(el("button", "Dismiss"), { type: "button" });
  dismiss.onclick = clearResult;
  update(region, el(`div.${tone}`, el("div", ...lines.map((line) => el("p", line))), dismiss));
  isAboutOutage = false;
  clearTimeout(timer);
  timer = window.setInterval(() => region.matches(":hover") || clearResult(), SHOWN_MS);
}

export function clearResult() {
  clearTimeout(timer);
  isAboutOutage = false;
  update(region);
}

/** The host answers again, so an error that says otherwise goes. */
export function endOutage() {
  if (isAboutOutage) clearResult();
}

/**
 * Carries out an action, and shows how it went.
 * @param {string} doing shown meanwhile
 * @param {() => Promise<Outcome | undefined>} work gives nothing if the operator backs out
 */
export async function act(doing, work) {
  showResult("quiet", doing);
  try {
    const outcome = await work();
    const problems = outcome?.problems ?? [];
    if (outcome) showResult(problems.length > 0 ? "warn" : "good", outcome.done, ...problems);
    else clearResult();
  } catch (error) {
    const doubt = error instanceof Unanswered ? ["The action may or may not have been taken."] : [];
    showResult("bad", explain(error), ...doubt);
    isAboutOutage = error instanceof Unanswered;
  }
  pollNow();
}

/**
 * A sentence for each host on which a change has not taken effect.
 * @param {Reached[]} hosts
 */
export function unreached(hosts) {
  return hosts.flatMap(({ host, silent, problem }) => {
    if (silent) return `Host ${host} is silent. It takes the change up when it is back.`;
    return problem === null ? [] : `Host ${host} ${problem}.`;
  });
}
