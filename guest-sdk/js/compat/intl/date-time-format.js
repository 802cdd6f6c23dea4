import table from "penstock:table/dates";

import { unsupported } from "../unsupported.js";
import { DATE_RULES, checkOptions, firstLocale } from "./arguments.js";
import { forLocale, settings } from "./locales.js";
import { checkStyles, shapeOf, textOf } from "./shape.js";
import { offsetAt, zoneId } from "./zones.js";

/**
 * @typedef {object} Layout
 * @property {number[]} parts Indexes into the locale's `parts`.
 * @property {boolean} plainSpaces `format` writes a space where the parts have a narrow one.
 * @property {object} resolved
 */

/**
 * @typedef {object} LocaleDates
 * @property {Record<string, Layout | undefined>} layouts By their shape, as JSON.
 * @property {import("./shape.js").Part[]} parts
 * @property {Record<string, Record<string, ZoneNames>>} zoneNames By style, then by zone.
 */

/** @typedef {{ since: number | null, byOffset: Record<number, string | undefined> }} ZoneNames */

export class DateTimeFormat {
  #locales;
  #shape;
  #zone;
  /** @type {{ locale: LocaleDates, layout: Layout } | undefined} */
  #found;

  /**
   * What is missing throws only on use, so that a library that makes a format as it loads builds.
   * @param {import("./locales.js").Locales} [locales]
   * @param {{ timeZone?: string }} [options]
   * @param {import("./shape.js").Use} [use]
   */
  constructor(locales, options, use = "format") {
    this.#locales = firstLocale(locales);
    checkOptions(options, DATE_RULES);
    checkStyles(options);
    this.#shape = JSON.stringify(shapeOf(options, use));
    this.#zone = options?.timeZone === undefined ? undefined : zoneId(options.timeZone);
  }

  get format() {
    return (/** @type {Date | number | undefined} */ date) => {
      const text = this.formatToParts(date)
        .map(({ value }) => value)
        .join("");
      return this.#find().layout.plainSpaces ? text.replaceAll("\u202f", " ") : text;
    };
  }

  /** @param {Date | number} [date] */
  formatToParts(date = Date.now()) {
    const time = new Date(Number(date)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    const { locale, layout } = this.#find();
    const zone = this.#zone ?? defaultZone();
    const offset = offsetAt(zone, time);
    const local = new Date(time + offset * 1000);
    if (Number.isNaN(local.getTime())) throw new RangeError("Invalid time value");
    const nameIn = (/** @type {string} */ style) => zoneName(locale, style, zone, time, offset);
    return layout.parts.map((index) => {
      const part = locale.parts[index];
      return { type: part.type, value: textOf(part, local, nameIn) };
    });
  }

  resolvedOptions() {
    return { ...this.#find().layout.resolved, timeZone: this.#zone ?? defaultZone() };
  }

  formatRange() {
    throw unsupported("Intl.DateTimeFormat's ranges", "format each end");
  }

  formatRangeToParts() {
    this.formatRange();
  }

  #find() {
    if (this.#found) return this.#found;
    const locale = forLocale(/** @type {Record<string, LocaleDates>} */ (table()), this.#locales);
    const layout = locale.layouts[this.#shape];
    if (layout) return (this.#found = { locale, layout });
    const fix =
      "write the options in your code as one object of constants, so that the build includes " +
      "them, and use the Gregorian calendar with Latin digits";
    throw unsupported(`the date format ${this.#shape}`, fix);
  }
}

function defaultZone() {
  const { TZ } = settings();
  try {
    return zoneId(TZ || "UTC");
  } catch {
    throw unsupported(`local time in TZ=${TZ}`, "pass the option timeZone");
  }
}

/**
 * @param {LocaleDates} locale
 * @param {string} style
 * @param {string} zone
 * @param {number} time
 * @param {number} offset
 */
function zoneName({ zoneNames }, style, zone, time, offset) {
  // A style that shows only the offset has one entry for every zone.
  const names = zoneNames[style]?.[zone] ?? zoneNames[style]?.["*"];
  const name = names && time >= (names.since ?? -Infinity) && names.byOffset[offset];
  if (name) return name;
  const what = `the ${style} name of ${zone} at ${new Date(time).toISOString()}`;
  throw unsupported(what, 'write timeZoneName: "longOffset"');
}
