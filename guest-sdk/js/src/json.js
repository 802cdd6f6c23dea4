// JSON that keeps every digit of an integer, and never turns a number into null.

const builtIn = JSON.stringify;

// 17 digits, 16 that start with 9, or a large exponent. Every record is searched for it, and spelt
// out, the engine finds it 20 times faster than with `\d{15}`.
const MAYBE_LARGE =
  /\d(?:\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d(?:\d|(?<=9...............))|[eE][+\d]\d\d)/;
// A double keeps any 15 digits, unless the exponent is extreme.
const MAYBE_ROUNDED = /\d(?:[\d.]{16}|[eE])/;
const MAX_QUOTED = 40;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;

/**
 * As `JSON.parse`, but skips a byte order mark and gives a bigint for an unsafe integer.
 * @param {string} text
 */
export function parseJson(text) {
  if (text.charCodeAt(0) === 0xfeff) text = text.slice(1);
  const value = JSON.parse(text);
  if (!MAYBE_LARGE.test(text) || !hasLargeNumber(value)) return value;
  // Node 20 does not show a reviver a number's digits, so they are read again as strings.
  const quoted = text.replace(STRING_OR_NUMBER, (token, number) => (number ? `"${token}"` : token));
  return withExactIntegers(value, JSON.parse(quoted));
}

/**
 * As `parseJson`, but throws for a number that would print with another value.
 * @param {string} text
 */
export function parseExactJson(text) {
  const value = parseJson(text);
  if (!MAYBE_ROUNDED.test(text)) return value;
  for (const [, written] of text.matchAll(STRING_OR_NUMBER)) {
    if (!written || !/[.eE]/.test(written)) continue;
    const printed = String(Number(written));
    if (printed !== written && magnitude(printed) !== magnitude(written)) {
      const shown = written.length > MAX_QUOTED ? `${written.slice(0, MAX_QUOTED)}...` : written;
      throw new RangeError(`${shown} would be rounded to ${printed}`);
    }
  }
  return value;
}

/**
 * One spelling for each size of number, so that 1.50 equals 15e-1.
 * @param {string} number
 */
function magnitude(number) {
  const [mantissa, exponent = 0] = number.split(/[eE]/);
  const [whole, fraction = ""] = mantissa.split(".");
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first < 0) return "0";
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return `0.${digits.slice(first, end)}e${Number(exponent) + whole.length - first}`;
}

/** @param {any} value */
function hasLargeNumber(value) {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object") return false;
  for (const name in value) if (hasLargeNumber(value[name])) return true;
  return false;
}

/**
 * @param {any} value
 * @param {any} written The same value, with each number as its text.
 */
function withExactIntegers(value, written) {
  if (typeof value === "object") {
    for (const name in value) value[name] = withExactIntegers(value[name], written[name]);
  } else if (typeof value === "number" && hasLargeNumber(value)) {
    if (/^-?\d+$/.test(written)) return BigInt(written);
    if (!Number.isFinite(value)) throw new RangeError(`${written} is too large for a number`);
  }
  return value;
}

/**
 * As `JSON.stringify`, but writes a bigint as a number.
 * @param {unknown} value
 * @param {((this: any, name: string, value: any) => unknown) | (string | number)[] | null} [replacer]
 * @param {string | number} [space]
 * @returns {string}
 */
export function stringify(value, replacer, space) {
  // A replacer may keep state, so it cannot be given a second run.
  if (typeof replacer === "function") return stringifyBigints(value, replacer, space);
  try {
    return builtIn(value, replacer, space);
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    return stringifyBigints(value, Array.isArray(replacer) ? keepOnly(replacer) : undefined, space);
  }
}

/**
 * @param {unknown} value
 * @param {((this: any, name: string, value: any) => unknown) | undefined} replacer
 * @param {string | number} [space]
 */
function stringifyBigints(value, replacer, space) {
  /** Node 20 has no `JSON.rawJSON`. There a bigint passes as a string with an unguessable mark. */
  let mark = "";
  const raw =
    Reflect.get(JSON, "rawJSON") ??
    ((/** @type {string} */ digits) => (mark ||= crypto.randomUUID()) + digits);
  const text = builtIn(
    value,
    function (name, field) {
      if (replacer) field = replacer.call(this, name, field);
      return typeof field === "bigint" ? raw(String(field)) : field;
    },
    space,
  );
  return mark ? text.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1") : text;
}

/**
 * A list of names, as a replacer function.
 * @param {(string | number)[]} names
 */
function keepOnly(names) {
  const copies = new Map();
  return (/** @type {string} */ _, /** @type {any} */ field) => {
    if (typeof field !== "object" || field === null || Array.isArray(field)) return field;
    // One copy of each object, so that a cycle is still seen as one.
    if (!copies.has(field)) copies.set(field, Object.fromEntries(names.map((n) => [n, field[n]])));
    return copies.get(field);
  };
}

/**
 * As `stringify`, but throws where that would write null for NaN, Infinity or an invalid date.
 * @param {unknown} value
 * @returns {string | undefined}
 */
export function toJson(value) {
  const text = stringify(value);
  const suspect = text?.includes("null") && mayBecomeNull(value);
  return suspect ? stringifyBigints(value, refuseFalseNull) : text;
}

/**
 * Several times quicker than writing the value again with a replacer.
 * @param {any} value
 */
function mayBecomeNull(value) {
  if (typeof value === "number") return !isFinite(value);
  if (typeof value !== "object" || value === null) return false;
  if (value instanceof Date) return isNaN(value.getTime());
  if (value.toJSON) return true;
  for (const field of Object.values(value)) if (mayBecomeNull(field)) return true;
  return false;
}

/**
 * @this {Record<string, unknown>}
 * @param {string} name
 * @param {unknown} field
 */
function refuseFalseNull(name, field) {
  const lost =
    field === null ? this[name] instanceof Date : typeof field === "number" && !isFinite(field);
  if (lost) throw new RangeError(`${name ? builtIn(name) : "it"} is ${this[name]}`);
  return field;
}
