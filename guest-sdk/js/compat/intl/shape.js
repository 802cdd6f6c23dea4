// What the build and the sandbox must agree on about a date format.

/** @typedef {Record<string, string | number | boolean>} Shape The options that decide a layout. */
/** @typedef {"format" | "date" | "time" | "both"} Use `Intl.DateTimeFormat`, or a `toLocale` method. */

const DATE = ["weekday", "year", "month", "day"];
const TIME = ["dayPeriod", "hour", "minute", "second", "fractionalSecondDigits"];

export const SHAPE_OPTIONS = [
  ...DATE,
  ...TIME,
  ...[
    "era",
    "timeZoneName",
    "hour12",
    "hourCycle",
    "dateStyle",
    "timeStyle",
    "calendar",
    "numberingSystem",
  ],
];

/** @param {any} options */
export function checkStyles(options) {
  if (!options?.dateStyle && !options?.timeStyle) return;
  const field = [...DATE, ...TIME, "era", "timeZoneName"].find(
    (name) => options[name] !== undefined,
  );
  if (field) throw new TypeError(`Can't set option ${field} when dateStyle or timeStyle is used`);
}

/**
 * The options in a fixed order, with the fields that ECMA-402 adds when none is asked for.
 * @param {any} options
 * @param {Use} use
 * @returns {Shape}
 */
export function shapeOf(options, use) {
  if (options?.[{ date: "timeStyle", time: "dateStyle", format: "", both: "" }[use]]) {
    throw new TypeError(`a ${use} has no such style`);
  }
  const fields = { date: DATE, time: TIME, format: [...DATE, ...TIME], both: [...DATE, ...TIME] }[
    use
  ];
  const asked = [...fields, "dateStyle", "timeStyle"].some((name) => options?.[name] !== undefined);
  const added = [
    ...(asked || use === "time" ? [] : ["year", "month", "day"]),
    ...(asked || use === "date" || use === "format" ? [] : ["hour", "minute", "second"]),
  ];
  /** @type {Shape} */
  const shape = {};
  for (const name of SHAPE_OPTIONS) {
    const value = added.includes(name) ? "numeric" : options?.[name];
    if (value !== undefined) shape[name] = value;
  }
  if (!shape.hour && !shape.timeStyle) {
    delete shape.hour12;
    delete shape.hourCycle;
  }
  return shape;
}

/**
 * For each kind of part, which of its texts a time of day shows. The date's UTC fields are local.
 * @type {Record<string, (date: Date) => number>}
 */
export const TEXT_INDEX = {
  literal: () => 0,
  era: (date) => Number(date.getUTCFullYear() > 0),
  month: (date) => date.getUTCMonth(),
  day: (date) => date.getUTCDate() - 1,
  weekday: (date) => date.getUTCDay(),
  dayPeriod: (date) => date.getUTCHours(),
  hour: (date) => date.getUTCHours(),
  minute: (date) => date.getUTCMinutes(),
  second: (date) => date.getUTCSeconds(),
};

/**
 * A part of a layout. One whose type is not in `TEXT_INDEX` has a single text: for a year "numeric"
 * or "2-digit", for a fraction its number of digits, and for a zone the style of its name.
 * @typedef {{ type: string, texts: string[] }} Part
 */

/**
 * @param {Part} part
 * @param {Date} date
 * @param {(style: string) => string} zoneName
 */
export function textOf({ type, texts }, date, zoneName) {
  if (type === "timeZoneName") return zoneName(texts[0]);
  if (type === "fractionalSecond") {
    return String(date.getUTCMilliseconds()).padStart(3, "0").slice(0, Number(texts[0]));
  }
  if (type !== "year") return texts[TEXT_INDEX[type](date)];
  const year = date.getUTCFullYear();
  const inEra = String(year > 0 ? year : 1 - year);
  return texts[0] === "numeric" ? inEra : inEra.padStart(2, "0").slice(-2);
}
