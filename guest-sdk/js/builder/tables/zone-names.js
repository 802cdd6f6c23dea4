// What Node calls each time zone, such as "EST" or "GMT+09:00".

import { offsetIn } from "./zones.js";

/** @typedef {import("../../compat/intl/date-time-format.js").ZoneNames} ZoneNames */

/** Winter and summer of each year, latest first. Zones have had their names since 1970. */
const PROBES = Array.from({ length: 140 }, (_, half) => Date.UTC(2039, 6 - half * 6, 15));

/**
 * @param {string} locale
 * @param {any} style A value of `timeZoneName`.
 * @param {import("../../compat/intl/zones.js").Zones} zones
 * @returns {Record<string, ZoneNames>}
 */
export function zoneNames(locale, style, { changes }) {
  /** @type {Record<string, ZoneNames>} */
  const table = {};
  for (const timeZone of ["UTC", ...Object.keys(changes)]) {
    const format = new Intl.DateTimeFormat(locale, {
      timeZone,
      minute: "numeric",
      timeZoneName: style,
    });
    const nameAt = (/** @type {number} */ time) =>
      format.formatToParts(time).find(({ type }) => type === "timeZoneName")?.value;
    if (style.endsWith("Offset")) {
      const { byOffset } = (table["*"] ??= { since: null, byOffset: {} });
      for (const [offset, time] of periods(changes[timeZone])) byOffset[offset] ??= nameAt(time);
    } else {
      table[timeZone] = currentNames(timeZone, nameAt);
    }
  }
  return table;
}

/**
 * Each offset that a zone has had, with a time at which it held.
 * @param {string} [changes]
 */
function periods(changes = '{"gaps":[],"offsets":[0]}') {
  /** @type {import("../../compat/intl/zones.js").Changes} */
  const { gaps, offsets } = JSON.parse(changes);
  let start = 0;
  return offsets.map((offset, index) => [
    offset,
    1000 * (index ? (start += gaps[index - 1]) : (gaps[0] ?? 0) - 1),
  ]);
}

/**
 * Goes back for as long as each offset has had one name.
 * @param {string} timeZone
 * @param {(time: number) => string | undefined} nameAt
 */
function currentNames(timeZone, nameAt) {
  const offsets = new Intl.DateTimeFormat("en-US", {
    timeZone,
    minute: "numeric",
    timeZoneName: "longOffset",
  });
  /** @type {ZoneNames} */
  const names = { since: null, byOffset: {} };
  for (const time of PROBES) {
    const name = nameAt(time);
    if ((names.byOffset[offsetIn(offsets, time)] ??= name) !== name) break;
    if (timeZone !== "UTC") names.since = time;
  }
  return names;
}
