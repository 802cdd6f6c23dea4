// Pause and Resume. They are two buttons, each with its own question, so no second click undoes the first.

import { post } from "./api.js";
import { confirm } from "./confirm.js";
import { el } from "./dom.js";
import { pausedBy } from "./findings.js";
import { act, unreached } from "./result.js";
import { field } from "./widgets.js";

/** @import {Fleet} from "./fleet.js" */
/** @import {Processor} from "./processor.js" */

/** The host takes 500 bytes, and one of these units is at most three. */
const LONGEST_REASON = 160;

/**
 * @param {Processor} p
 * @param {Fleet} fleet
 */
export function pauseControls(p, fleet) {
  const paused = p.hostsWhere((status) => status.paused).length;
  const { fleet: name, served_by } = fleet.overview;
  const where = name === null ? `on host ${served_by}` : "on every host";
  return [
    paused < p.shares.length && fleet.control("Pause", () => pause(p, where)),
    paused > 0 && fleet.control("Resume", () => resume(p, where)),
  ];
}

/**
 * @param {Processor} p
 * @param {string} where
 */
async function pause(p, where) {
  const details = [
    el("p", "Running calls end, and no further one starts. Lag grows until it is resumed."),
    field("Reason (optional)", { name: "reason", maxlength: LONGEST_REASON }),
  ];
  const answer = await confirm(`Pause ${p.name} ${where}?`, details, ["Pause"]);
  if (!answer) return;
  await act("Pausing…", async () => {
    const reason = answer.values.reason.trim() || undefined;
    const { hosts } = await post(`${p.route}/pause`, { reason });
    return { done: `Paused ${p.name}.`, problems: unreached(hosts) };
  });
}

/**
 * @param {Processor} p
 * @param {string} where
 */
async function resume(p, where) {
  const pause = p.shares.find(({ status }) => status.pause)?.status.pause;
  const details = [
    pause && el("p", `${pausedBy(pause)}${pause.reason ? `: ${pause.reason}` : "."}`),
  ];
  if (!(await confirm(`Resume ${p.name} ${where}?`, details, ["Resume"]))) return;
  await act("Resuming…", async () => {
    const { hosts } = await post(`${p.route}/resume`, {});
    return { done: `Resumed ${p.name}.`, problems: unreached(hosts) };
  });
}
