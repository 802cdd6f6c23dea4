// Finds the locales and date formats that a bundle's text names. One too many only costs space,
// and one that is missed is an error when it is used.

import { SHAPE_OPTIONS, shapeOf } from "../../compat/intl/shape.js";

/** @typedef {{ all: string, own: string }} Source The whole bundle, and the project's part of it. */

const OPTION = new RegExp(`\\b(${SHAPE_OPTIONS.join("|")})"?: ("[\\w-]+"|\\w+)`, "g");
const CLOCKS = [
  {},
  { hour12: true },
  { hour12: false },
  { hourCycle: "h23" },
  { hourCycle: "h12" },
];
/** What libraries put together at run time, to find the names of months and days. */
const USUAL = ["numeric", "2-digit", "narrow", "short", "long"].flatMap((length) => [
  { month: length },
  { month: length, day: "numeric" },
  { weekday: length },
  { weekday: length, year: "numeric", month: "long", day: "numeric" },
]);

/** More imported locales than this are a library's whole index, which takes minutes to record. */
const FEW_LOCALES = 10;

/**
 * The tags of date-fns's locale objects, which date-fns-tz passes to `Intl`.
 * @param {Source} source
 */
export function importedLocales({ all, own }) {
  const objects = all.matchAll(/\bcode: "([a-z]{2,3}(?:-\w+)?)",\s+formatDistance\b/g);
  const tags = Array.from(objects, ([, tag]) => tag);
  const isNamed = (/** @type {string} */ tag) =>
    new RegExp(`\\b${tag.replace("-", "-?")}\\b`).test(own);
  return (tags.length > FEW_LOCALES ? tags.filter(isNamed) : tags).map((tag) => tag.toLowerCase());
}

/** @param {Source} source */
export function localesIn(source) {
  const { all, own } = source;
  const found = [
    ...own.matchAll(/"([a-z]{2,3}(?:-[A-Z][a-z]{3})?-(?:[A-Za-z]{2}|\d{3})(?:-u(?:-\w+)+)?)"/g),
    // A bare "id" or "no" is more often a word than a language.
    ...(own.match(/^.*(?:locale|Intl).*$/gim) ?? [])
      .join()
      .matchAll(/"([a-z]{2}(?:-[A-Z][a-z]{3})?)"/g),
    ...all.matchAll(/(?:Intl\.\w+|toLocale\w+)\(\s*"([\w-]+)"/g),
  ];
  const tags = new Set([
    "en-us",
    "en",
    ...importedLocales(source),
    ...found.map(([, tag]) => tag.toLowerCase()),
  ]);
  return [...tags].filter((tag) => {
    try {
      return Intl.DateTimeFormat.supportedLocalesOf(tag).length > 0;
    } catch {
      return false;
    }
  });
}

/**
 * The shape of each object that has date options, with each clock and each method's defaults.
 * @param {string} code
 */
export function shapesIn(code) {
  const constants = new Map(
    Array.from(code.matchAll(/^(?:var|const|let) (\w+) = ("[\w-]+");$/gm), ([, name, value]) => [
      name,
      value,
    ]),
  );
  /** @type {object[]} */
  const objects = [{}, ...USUAL];
  /** @type {Record<string, unknown> | undefined} */
  let current;
  let end = 0;
  for (const { 0: text, 1: name, 2: word, index } of code.matchAll(OPTION)) {
    const value = constants.get(word) ?? word;
    if (!/^(?:".*"|true|false|\d)$/.test(value)) continue;
    if (!current || /[{}]/.test(code.slice(end, index))) objects.push((current = {}));
    current[name] = JSON.parse(value);
    end = index + text.length;
  }

  const shapes = new Set();
  // Libraries ask for the zone's name, alone or in a fixed format, in their caller's style.
  const zoneNames = /timeZoneName: \w/.test(code) ? ["short", "long"] : [];
  for (const options of objects) {
    for (const timeZoneName of "hour" in options || options === objects[0] ? zoneNames : []) {
      shapes.add(JSON.stringify(shapeOf({ ...options, timeZoneName }, "format")));
    }
    for (const clock of CLOCKS) {
      for (const use of /** @type {const} */ (["format", "both", "date", "time"])) {
        if (use === "date" ? "timeStyle" in options : use === "time" && "dateStyle" in options)
          continue;
        shapes.add(JSON.stringify(shapeOf({ ...options, ...clock }, use)));
      }
    }
  }
  return [...shapes]
    .sort()
    .map((shape) => /** @type {import("../../compat/intl/shape.js").Shape} */ (JSON.parse(shape)));
}
