// What Node refuses as it makes a format. Code validates a locale or a currency by catching that.

const VARIANT = "-(?:[a-z\\d]{5,8}|\\d[a-z\\d]{3})";
const TAG = new RegExp(
  `^(?:[a-z]{2,3}|[a-z]{5,8})(?:-[a-z]{4})?(?:-[a-z]{2}|-\\d{3})?((?:${VARIANT})*)` +
    "((?:-[a-wyz\\d](?:-[a-z\\d]{2,8})+)*)(?:-x(?:-[a-z\\d]{1,8})+)?$",
);
const KEYWORD = /^[a-z\d]{3,8}(?:-[a-z\d]{3,8})*$/i;
const MATCHER = /^(?:lookup|best fit)$/;

/** @typedef {Map<string, RegExp | [number, number]>} Rules Each option's pattern or range. */

/** @param {string} words */
const oneOf = (words) => new RegExp(`^(?:${words.replaceAll(" ", "|")})$`);
/** @type {(rules: Record<string, RegExp | [number, number]>) => Rules} */
const rulesOf = (rules) => new Map(Object.entries({ localeMatcher: MATCHER, ...rules }));
const [WIDTH, DIGITS, STYLE] = [
  "narrow short long",
  "numeric 2-digit",
  "full long medium short",
].map(oneOf);

export const DATE_RULES = rulesOf({
  ...{ weekday: WIDTH, era: WIDTH, dayPeriod: WIDTH, dateStyle: STYLE, timeStyle: STYLE },
  ...{ year: DIGITS, day: DIGITS, hour: DIGITS, minute: DIGITS, second: DIGITS },
  month: oneOf("numeric 2-digit narrow short long"),
  fractionalSecondDigits: [1, 3],
  timeZoneName: /^(?:short|long)(?:Offset|Generic)?$/,
  hourCycle: oneOf("h11 h12 h23 h24"),
  formatMatcher: /^(?:basic|best fit)$/,
  calendar: KEYWORD,
  numberingSystem: KEYWORD,
});

export const NUMBER_RULES = rulesOf({
  style: oneOf("decimal percent currency unit"),
  currency: /^[a-z]{3}$/i,
  currencyDisplay: oneOf("code symbol narrowSymbol name"),
  currencySign: oneOf("standard accounting"),
  unitDisplay: WIDTH,
  notation: oneOf("standard scientific engineering compact"),
  compactDisplay: oneOf("short long"),
  signDisplay: oneOf("auto never always exceptZero negative"),
  roundingMode: oneOf("ceil floor expand trunc halfCeil halfFloor halfExpand halfTrunc halfEven"),
  roundingPriority: oneOf("auto morePrecision lessPrecision"),
  trailingZeroDisplay: oneOf("auto stripIfInteger"),
  numberingSystem: KEYWORD,
  minimumIntegerDigits: [1, 21],
  minimumFractionDigits: [0, 20],
  maximumFractionDigits: [0, 20],
  minimumSignificantDigits: [1, 21],
  maximumSignificantDigits: [1, 21],
});

export const COLLATOR_RULES = rulesOf({
  usage: oneOf("sort search"),
  sensitivity: oneOf("base accent case variant"),
  caseFirst: oneOf("upper lower false"),
  collation: KEYWORD,
});

/**
 * @param {any} options
 * @param {Rules} rules
 */
export function checkOptions(options, rules) {
  if (options === null) throw new TypeError("Intl's options cannot be null");
  // Fewer steps than going through the rules, as this runs for each value that is formatted.
  for (const name in options) {
    const [rule, value] = [rules.get(name), options[name]];
    if (!rule || value === undefined) continue;
    if (Array.isArray(rule) ? value >= rule[0] && value <= rule[1] : rule.test(value)) continue;
    throw new RangeError(`Value ${value} out of range for the option ${name}`);
  }
}

/**
 * The first of the locales in lower case, once all are known to be well formed.
 * @param {any} locales
 * @returns {string | undefined}
 */
export function firstLocale(locales) {
  if (locales === undefined) return undefined;
  // A polyfill's `Intl.Locale` has a `baseName`.
  if (typeof locales === "string" || locales.baseName) return wellFormed(locales);
  return Array.from(locales, wellFormed)[0];
}

/** @param {unknown} locale */
function wellFormed(locale) {
  if (typeof locale !== "string" && Object(locale) !== locale) {
    throw new TypeError("Language ID should be string or object.");
  }
  const tag = String(locale).toLowerCase();
  const [whole, variants, extensions] = TAG.exec(tag) ?? [];
  if (whole && !repeats(variants, /\w+/g) && !repeats(extensions, /\b\w\b/g)) return tag;
  throw new RangeError("Incorrect locale information provided");
}

/**
 * @param {string} text
 * @param {RegExp} piece
 */
function repeats(text, piece) {
  const found = text && text.match(piece);
  return found ? new Set(found).size < found.length : false;
}
