/** The classes of `Intl` that the sandbox lacks. */
export const MISSING = [
  "DisplayNames",
  "DurationFormat",
  "ListFormat",
  "Locale",
  "PluralRules",
  "RelativeTimeFormat",
  "Segmenter",
];

/** @param {string} name */
export function replacementFor(name) {
  return `import @formatjs/intl-${name.toLowerCase()}/polyfill-force and its locale data first`;
}
