// Node's time zones. Node cannot list their names or their changes of offset, so moment-timezone
// says where to look, and every answer is Node's.

import { createRequire } from "node:module";
import { join } from "node:path";

/** @typedef {import("../../compat/intl/zones.js").Zones} Zones */

// The last rule that names a year ends in 2087, and 40 years hold every date on every weekday.
const LAST_YEAR = 2130;
const [START, END] = [1840, LAST_YEAR].map((year) => Date.UTC(year, 0) / 1000);
// These find the changes that Node has and moment-timezone's version of the data has not. Versions
// differ most on the years ahead, where a change may last for only the month of Ramadan.
const STEPS = [
  { from: 1900, to: LAST_YEAR, days: 120 },
  { from: 2020, to: 2090, days: 28 },
];

/** @type {Zones} */
export const ONLY_UTC = {
  ids: { utc: "UTC", "etc/utc": "UTC", gmt: "UTC" },
  changes: {},
  lastYear: LAST_YEAR,
};

/**
 * @param {string} tools
 * @returns {Zones}
 */
export function zones(tools) {
  const { tz } = createRequire(join(tools, "package.json"))("moment-timezone");
  /** @type {Zones} */
  const table = { ids: {}, changes: {}, lastYear: LAST_YEAR };
  for (const name of [...tz.names(), ...Intl.supportedValuesOf("timeZone")]) {
    let format;
    try {
      format = new Intl.DateTimeFormat("en-US", {
        timeZone: name,
        minute: "numeric",
        timeZoneName: "longOffset",
      });
    } catch {
      continue; // The zone is newer than this Node.
    }
    const id = (table.ids[name.toLowerCase()] = format.resolvedOptions().timeZone);
    table.changes[id] ??= JSON.stringify(changes(format, tz.zone(name)?.untils ?? []));
  }
  return table;
}

/**
 * In seconds.
 * @param {Intl.DateTimeFormat} format One that shows the `longOffset`.
 * @param {number} time
 */
export function offsetIn(format, time) {
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    /GMT(.)(\d+):(\d+)(?::(\d+))?/.exec(format.format(time)) ?? [];
  return (
    (sign === "+" ? 1 : -1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) || 0
  );
}

/**
 * @param {Intl.DateTimeFormat} format
 * @param {number[]} hints When the offset probably changes, in milliseconds.
 * @returns {import("../../compat/intl/zones.js").Changes}
 */
function changes(format, hints) {
  const at = (/** @type {number} */ second) => offsetIn(format, second * 1000);
  const probes = hints.flatMap((ms) => (ms < END * 1000 ? [ms / 1000 - 1, ms / 1000] : []));
  for (const { from, to, days } of STEPS) {
    for (let ms = Date.UTC(from, 0); ms < Date.UTC(to, 0); ms += days * 86_400_000)
      probes.push(ms / 1000);
  }
  const [gaps, offsets] = [/** @type {number[]} */ ([]), [at(START)]];
  let [low, lastChange] = [START, 0];
  for (const probe of [...probes, END].map(Math.round).sort((a, b) => a - b)) {
    const offset = at(probe);
    while (offset !== offsets.at(-1)) {
      let high = probe;
      while (high - low > 1) {
        const middle = Math.floor((low + high) / 2);
        if (at(middle) === offsets.at(-1)) low = middle;
        else high = middle;
      }
      gaps.push(high - lastChange);
      offsets.push(high === probe ? offset : at(high));
      low = lastChange = high;
    }
    low = probe;
  }
  return { gaps, offsets };
}
