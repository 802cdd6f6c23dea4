import table from "penstock:table/collation";

import { unsupported } from "../unsupported.js";
import { COLLATOR_RULES, checkOptions, firstLocale } from "./arguments.js";
import { pick, tagOf } from "./locales.js";

/**
 * For each character, its weights: by letter, accent, variant and case. "ß" and its like have a
 * set for each letter that they stand for.
 * @typedef {Record<string, number[][] | undefined>} Weights
 */

/** The languages that order text as Unicode does by default. */
const UNTAILORED = /^(?!fr-ca)(?:en|de|fr|it|nl|pt|id|ms)(?:-[a-z]{2})?$/;
/** Which weights count. */
const LEVELS = { base: [0], accent: [0, 1], case: [0, 3], variant: [0, 1, 2] };
const FIX = "compare with < and >, which order by code unit";

export class Collator {
  #locales;
  #options;
  /** @type {((a: unknown, b: unknown) => number) | undefined} */
  #compare;

  /**
   * @param {import("./locales.js").Locales} [locales]
   * @param {object} [options]
   */
  constructor(locales, options) {
    this.#locales = firstLocale(locales);
    checkOptions(options, COLLATOR_RULES);
    this.#options = pick(options, [
      "numeric",
      "sensitivity",
      "usage",
      "caseFirst",
      "collation",
      "ignorePunctuation",
    ]);
  }

  get compare() {
    return (/** @type {unknown} */ a, /** @type {unknown} */ b) =>
      (this.#compare ??= comparator(tagOf(this.#locales), this.#options))(a, b);
  }

  resolvedOptions() {
    throw unsupported("Intl.Collator's resolvedOptions", FIX);
  }
}

/**
 * @param {string} tag
 * @param {Record<string, any>} options
 */
function comparator(tag, { numeric, sensitivity = "variant", ...others }) {
  if (!UNTAILORED.test(tag))
    throw unsupported(`ordering text for the locale ${tag}`, `use "en", or ${FIX}`);
  for (const [name, value] of Object.entries(others)) {
    if (![false, "false", "sort", "default"].includes(value))
      throw unsupported(`the collation option ${name}`, FIX);
  }
  const levels = LEVELS[/** @type {keyof LEVELS} */ (sensitivity)];

  return (/** @type {unknown} */ a, /** @type {unknown} */ b) => {
    if (a === b) return 0;
    const [first, second] = [weigh(`${a}`, numeric), weigh(`${b}`, numeric)];
    for (const level of levels) {
      for (let at = 0; at < first.length || at < second.length; at++) {
        const difference = (first[at]?.[level] ?? -1) - (second[at]?.[level] ?? -1);
        if (difference) return Math.sign(difference);
      }
    }
    return 0;
  };
}

/**
 * @param {string} text
 * @param {boolean} numeric
 * @returns {number[][]}
 */
function weigh(text, numeric) {
  /** @type {Weights} */
  const weights = table();
  const result = [];
  for (const piece of numeric ? (text.match(/\d+|[^]/gu) ?? []) : text) {
    if (numeric && piece >= "0" && piece < ":") {
      // A number sorts where the digits do: first by its length, then digit by digit.
      const digits = piece.replace(/^0+(?=\d)/, "");
      result.push(...weigh("0", false), [digits.length, 0, 0, 0], ...weigh(digits, false));
      continue;
    }
    const found = weights[piece];
    if (!found) {
      const code = piece.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
      throw unsupported(`ordering text with U+${code} in localeCompare or Intl.Collator`, FIX);
    }
    for (const set of found) result.push(set);
  }
  return result;
}
