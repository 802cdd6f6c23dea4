import table from "penstock:table/numbers";

import { unsupported } from "../unsupported.js";
import { NUMBER_RULES, checkOptions, firstLocale } from "./arguments.js";
import { forLocale, pick } from "./locales.js";

/**
 * How a locale writes one kind of number, such as a sum in euros.
 * @typedef {object} NumberLayout
 * @property {string[]} positive What goes before and after the digits.
 * @property {string[]} negative
 * @property {string} decimal
 * @property {string} group
 * @property {number[]} groupSizes The last group's, then the others'.
 * @property {number} groupsFrom The fewest digits that are grouped.
 * @property {number[]} fractionDigits The least and the most, unless the options say otherwise.
 * @property {Record<string, string>} special NaN and the infinities.
 */

/** @typedef {{ layouts: NumberLayout[], kinds: Record<string, number | undefined> }} LocaleNumbers */

const SUPPORTED = [
  ...["style", "currency", "currencyDisplay", "currencySign", "useGrouping"],
  ...["minimumIntegerDigits", "minimumFractionDigits", "maximumFractionDigits"],
];
/** The other options, each with the value that changes nothing. */
const OTHERS = {
  notation: "standard",
  signDisplay: "auto",
  roundingMode: "halfExpand",
  roundingPriority: "auto",
  roundingIncrement: 1,
  trailingZeroDisplay: "auto",
  numberingSystem: undefined,
  minimumSignificantDigits: undefined,
  maximumSignificantDigits: undefined,
};
const FIX = "use toFixed, or import @formatjs/intl-numberformat/polyfill-force";

export class NumberFormat {
  #locales;
  #options;
  /** @type {ReturnType<typeof resolve> | undefined} */
  #resolved;

  /**
   * @param {import("./locales.js").Locales} [locales]
   * @param {object} [options]
   */
  constructor(locales, options) {
    this.#locales = firstLocale(locales);
    checkOptions(options, NUMBER_RULES);
    if (options) checkTogether(options);
    this.#options = pick(options, [...SUPPORTED, ...Object.keys(OTHERS)]);
  }

  get format() {
    return (/** @type {unknown} */ value) =>
      format(value, (this.#resolved ??= resolve(this.#locales, this.#options)));
  }

  formatToParts() {
    throw unsupported("Intl.NumberFormat's formatToParts", FIX);
  }

  formatRange() {
    throw unsupported("Intl.NumberFormat's formatRange", FIX);
  }

  resolvedOptions() {
    throw unsupported("Intl.NumberFormat's resolvedOptions", FIX);
  }
}

/** @param {Record<string, any>} options */
function checkTogether(options) {
  const { style } = options;
  if ((style === "currency" || style === "unit") && options[style] === undefined)
    throw new TypeError(`The option ${style} is required with ${style} style.`);
  for (const name of ["FractionDigits", "SignificantDigits"]) {
    if (Math.floor(options[`minimum${name}`]) > Math.floor(options[`maximum${name}`]))
      throw new RangeError(`maximum${name} value is out of range.`);
  }
}

/**
 * @param {import("./locales.js").Locales} locales
 * @param {Record<string, any>} options
 */
function resolve(locales, options) {
  const {
    style = "decimal",
    currency,
    currencyDisplay = "symbol",
    currencySign = "standard",
  } = options;
  for (const [name, harmless] of Object.entries(OTHERS)) {
    if ((options[name] ?? harmless) !== harmless)
      throw unsupported(`the number option ${name}`, FIX);
  }
  const { useGrouping = "auto" } = options;
  if (![true, false, "auto", "always"].includes(useGrouping))
    throw unsupported(`useGrouping: ${useGrouping}`, FIX);

  const kind =
    style === "currency" ? `${currency.toUpperCase()} ${currencyDisplay} ${currencySign}` : style;
  const { layouts, kinds } = forLocale(
    /** @type {Record<string, LocaleNumbers>} */ (table()),
    locales,
  );
  const layout = layouts[kinds[kind] ?? -1];
  if (!layout) throw unsupported(`the number format "${kind}" in this locale`, FIX);

  const [least, most] = layout.fractionDigits;
  const asked = digitCount(options, "maximumFractionDigits");
  const min = digitCount(options, "minimumFractionDigits") ?? Math.min(least, asked ?? least);
  const max = asked ?? Math.max(most, min);
  const groupsFrom = useGrouping === "auto" ? layout.groupsFrom : useGrouping ? 0 : Infinity;
  const width = digitCount(options, "minimumIntegerDigits") ?? 1;
  return { ...layout, groupsFrom, min, max, width, shift: style === "percent" ? 2 : 0 };
}

/**
 * @param {Record<string, any>} options
 * @param {string} name
 */
function digitCount(options, name) {
  return options[name] === undefined ? undefined : Math.floor(options[name]);
}

/**
 * @param {any} value
 * @param {ReturnType<typeof resolve>} layout
 */
function format(value, layout) {
  // As in Node, a decimal string or a decimal.js value keeps all its digits.
  const primitive = value?.valueOf() ?? value;
  const isExact =
    typeof primitive === "bigint" || (/^-?\d+(?:\.\d+)?$/.test(primitive) && isFinite(primitive));
  const number = Number(primitive);
  const text = Object.is(number, -0) ? "-0" : String(isExact ? primitive : number);
  const [, sign, whole, fraction = "", exponent = 0] =
    /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/.exec(text) ?? [];
  if (!whole) return layout.special[text];

  const { min, max, width } = layout;
  const places = Number(exponent) + layout.shift + max - fraction.length;
  const [exact, scale] = [BigInt(whole + fraction), 10n ** BigInt(Math.abs(places))];
  const digits = String(places >= 0 ? exact * scale : (exact + scale / 2n) / scale).padStart(
    max + width,
    "0",
  );
  const point = digits.length - max;
  const decimals = digits.slice(point).replace(/0+$/, "").padEnd(min, "0");
  const [before, after] = sign ? layout.negative : layout.positive;
  return (
    before +
    grouped(digits.slice(0, point), layout) +
    (decimals && layout.decimal + decimals) +
    after
  );
}

/**
 * @param {string} digits
 * @param {NumberLayout} layout
 */
function grouped(digits, { group, groupSizes: [last, others], groupsFrom }) {
  if (digits.length < groupsFrom) return digits;
  const groups = [];
  for (let end = digits.length, size = last; end > 0; end -= size, size = others) {
    groups.unshift(digits.slice(Math.max(end - size, 0), end));
  }
  return groups.join(group);
}
