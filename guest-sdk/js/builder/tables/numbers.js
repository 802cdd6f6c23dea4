// How Node writes numbers in a locale.

/** @typedef {import("../../compat/intl/number-format.js").NumberLayout} NumberLayout */

const DIGIT_PARTS = ["integer", "group", "decimal", "fraction"];

/**
 * @param {string} locale
 * @param {string[]} displays Values of `currencyDisplay`.
 * @param {string[]} signs Values of `currencySign`.
 * @returns {import("../../compat/intl/number-format.js").LocaleNumbers}
 */
export function numbers(locale, displays, signs) {
  /** @type {Record<string, object>} */
  const wanted = { decimal: {}, percent: { style: "percent" } };
  for (const currency of Intl.supportedValuesOf("currency")) {
    for (const currencyDisplay of displays) {
      for (const currencySign of signs) {
        const options = { style: "currency", currency, currencyDisplay, currencySign };
        wanted[`${currency} ${currencyDisplay} ${currencySign}`] = options;
      }
    }
  }
  /** @type {ReturnType<typeof numbers>} */
  const table = { layouts: [], kinds: {} };
  if (new Intl.NumberFormat(locale).resolvedOptions().numberingSystem !== "latn") return table;
  for (const [kind, options] of Object.entries(wanted)) {
    table.kinds[kind] = table.layouts.push(layout(locale, options)) - 1;
  }
  return table;
}

/**
 * @param {string} locale
 * @param {Intl.NumberFormatOptions} options
 * @returns {NumberLayout}
 */
function layout(locale, options) {
  const { minimumFractionDigits = 0, maximumFractionDigits = 0 } = new Intl.NumberFormat(
    locale,
    options,
  ).resolvedOptions();
  const format = new Intl.NumberFormat(locale, { ...options, minimumFractionDigits: 1 });
  /** @type {(value: number, type: string) => string[]} */
  const texts = (value, type) =>
    format.formatToParts(value).flatMap((part) => (part.type === type ? part.value : []));
  const around = (/** @type {number} */ value) =>
    format
      .formatToParts(value)
      .map((part) => (DIGIT_PARTS.includes(part.type) ? "\0" : part.value))
      .join("")
      .split(/\0+/);
  const unit = options.style === "percent" ? 0.01 : 1;
  return {
    positive: around(1),
    negative: around(-1),
    decimal: texts(1, "decimal")[0],
    group: texts(1e12, "group")[0] ?? "",
    groupSizes: [-1, -2].map((index) => texts(1e12, "integer").at(index)?.length ?? 3),
    groupsFrom:
      3 + [1e3, 1e4, 1e5].filter((value) => texts(value * unit, "group").length === 0).length + 1,
    fractionDigits: [minimumFractionDigits, maximumFractionDigits],
    special: Object.fromEntries(
      [NaN, Infinity, -Infinity].map((value) => [value, format.format(value)]),
    ),
  };
}
