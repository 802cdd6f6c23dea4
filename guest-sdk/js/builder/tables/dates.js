// How Node lays out dates in a locale.

import { TEXT_INDEX, textOf } from "../../compat/intl/shape.js";

/** @typedef {import("../../compat/intl/shape.js").Part} Part */
/** @typedef {import("../../compat/intl/shape.js").Shape} Shape */

const BEFORE_CHRIST = new Date(Date.UTC(-5, 5, 5, 5));
/** Between them they have every month, day, weekday, hour, minute, second and era. */
const PROBES = [
  ...Array.from(
    { length: 60 },
    (_, n) => new Date(Date.UTC(2001, n < 31 ? 0 : n, 1 + (n % 31), n % 24, n, n, 16 * n)),
  ),
  BEFORE_CHRIST,
];
/** Some languages have a word for noon alone. */
const CHECKS = [new Date(Date.UTC(1999, 11, 31, 12)), new Date(Date.UTC(2024, 1, 29, 0, 30))];

/**
 * @param {string} locale
 * @param {Shape[]} shapes
 * @returns {Omit<import("../../compat/intl/date-time-format.js").LocaleDates, "zoneNames">}
 */
export function dates(locale, shapes) {
  /** @type {ReturnType<typeof dates>["layouts"]} */
  const layouts = {};
  /** @type {Map<string, number>} Most layouts share their parts. */
  const indexes = new Map();
  const indexOf = (/** @type {Part} */ part) => {
    const key = JSON.stringify(part);
    return indexes.get(key) ?? indexes.set(key, indexes.size).size - 1;
  };
  for (const shape of shapes) {
    let format;
    try {
      format = new Intl.DateTimeFormat(locale, { ...shape, timeZone: "UTC" });
    } catch {
      continue; // An object in the code that only looks like options.
    }
    const parts = partsOf(format, shape);
    if (!parts) continue;
    const plainSpaces = !format.format(0).includes("\u202f");
    layouts[JSON.stringify(shape)] = {
      parts: parts.map(indexOf),
      plainSpaces,
      resolved: format.resolvedOptions(),
    };
  }
  return { layouts, parts: [...indexes.keys()].map((key) => JSON.parse(key)) };
}

/**
 * Gives nothing unless the parts reproduce all that Node wrote.
 * @param {Intl.DateTimeFormat} format
 * @param {Shape} shape
 */
function partsOf(format, shape) {
  if (format.resolvedOptions().calendar !== "gregory") return undefined;
  const times = [...PROBES, ...CHECKS];
  const written = times.map((time) => format.formatToParts(time));
  if (written.some(({ length }) => length !== written[0].length)) return undefined;

  /** @type {Part[]} */
  const parts = [];
  for (const [at, { type, value }] of written[0].entries()) {
    /** @type {string[]} */
    const texts = [];
    if (type === "year") texts.push(value.length === 2 ? "2-digit" : "numeric");
    else if (type === "fractionalSecond") texts.push(String(value.length));
    else if (type === "timeZoneName")
      texts.push(String(shape.timeZoneName ?? (shape.timeStyle === "full" ? "long" : "short")));
    else if (!TEXT_INDEX[type]) return undefined;
    else
      PROBES.forEach((time, probe) => (texts[TEXT_INDEX[type](time)] = written[probe][at].value));

    const part = { type, texts };
    if (times.some((time, probe) => textOf(part, time, () => value) !== written[probe][at].value))
      return undefined;
    parts.push(part);
  }
  return parts;
}
