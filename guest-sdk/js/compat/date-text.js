// Reads a date's text by Node's rules. Beyond ISO 8601 each engine has its own, and this one both
// refuses dates that Node reads and reads some that Node refuses.

const ISO_DAY =
  /^(\d{4}|(?!-0{6})[+-]\d{6})(?!\d)(?:-(?:(0[1-9]|1[0-2])(?!\d)(?:-(?:(0[1-9]|[12]\d|3[01])(?!\d))?)?)?)?/;
const ISO_TIME =
  /^T(\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?(?:(Z)|([+-])([01]\d|2[0-3]):?([0-5]\d))?$/i;
const T = /^T(?![A-\uffff])/i;
const TOKEN = /\d+|[A-\uffff](?:(?!\s)[A-\uffff])*|[^]/g;
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
/** Hours east of Greenwich. */
const ZONES = new Map(
  Object.entries({
    ...{ z: 0, ut: 0, utc: 0, gmt: 0 },
    ...{ edt: -4, est: -5, cdt: -5, cst: -6, mdt: -6, mst: -7, pdt: -7, pst: -8 },
  }),
);
/** What the next number of a time must be below, by how many it has. */
const CLOCK_LIMITS = [0, 60, 60, 1000, 0];

/**
 * @typedef {object} Fields
 * @property {number[]} day Up to three numbers, in the order of the text.
 * @property {number[]} clock From the hour to the millisecond.
 * @property {{ sign: number, hours: number, minutes?: number }} [zone]
 * @property {number} [month] If it is named.
 * @property {number} [half] 0 for AM, 12 for PM.
 * @property {boolean} [isIso]
 */

/**
 * @param {string} text
 * @returns {{ time: number, isLocal: boolean }} A local time is read as UTC.
 */
export function readDate(text) {
  const fields = fieldsOf(text.split("\0", 1)[0]);
  const time = fields ? timeOf(fields) : NaN;
  return { time, isLocal: !Number.isNaN(time) && !fields?.zone };
}

/**
 * @param {string} text
 * @returns {Fields | undefined}
 */
function fieldsOf(text) {
  const [start = "", ...numbers] = ISO_DAY.exec(text) ?? [];
  const day = numbers.filter(Boolean).map(Number);
  const rest = text.slice(start.length);
  if (!/\d$/.test(start) || (rest && !T.test(rest))) return looseFields(tokensOf(rest), day);
  if (!rest) return { day, clock: [], zone: { sign: 1, hours: 0 }, isIso: true };

  const [, hour, minute, second = 0, fraction = "0", z, sign, hours = 0, minutes = 0] =
    ISO_TIME.exec(rest) ?? [];
  if (!hour || (hour === "24" && Number(fraction) > 0)) return undefined;
  const clock = [Number(hour), Number(minute), Number(second), millisecondsOf(fraction)];
  const zone = { sign: sign === "-" ? -1 : 1, hours: Number(hours), minutes: Number(minutes) };
  return { day, clock, zone: z || sign ? zone : undefined, isIso: true };
}

/**
 * Numbers, words and single characters, the first one last. A remark in brackets is one "(".
 * @param {string} text
 */
function tokensOf(text) {
  const tokens = [];
  let depth = 0;
  for (const token of text.replace(/\s+/g, " ").toLowerCase().match(TOKEN) ?? []) {
    if (depth === 0) tokens.push(token);
    if (token === "(") depth++;
    else if (token === ")" && depth > 0) depth--;
  }
  return tokens.reverse();
}

/**
 * @param {string[]} tokens
 * @param {number[]} day The numbers that came before them.
 */
function looseFields(tokens, day) {
  /** @type {Fields} */
  const fields = { day, clock: [] };
  let hasNumber = day.length > 0;
  for (let token; (token = tokens.pop());) {
    const { clock, zone } = fields;
    const isSign = token === "+" || token === "-";
    if (isNumber(token)) {
      if (!takeNumber(fields, numberOf(token), tokens)) return undefined;
      hasNumber = true;
    } else if (token >= "A") {
      if (!takeWord(fields, token, tokens, hasNumber)) return undefined;
    } else if (isSign && (clock.length > 0 || (zone?.hours === 0 && zone.minutes === 0))) {
      if (!takeOffset(fields, token === "-" ? -1 : 1, tokens)) return undefined;
      hasNumber = true;
    } else if (hasNumber && (isSign || token === ")")) return undefined;
  }
  return fields;
}

/**
 * @param {Fields} fields
 * @param {number} number
 * @param {string[]} tokens
 */
function takeNumber({ day, clock, zone }, number, tokens) {
  if (skip(tokens, ":")) {
    if (skip(tokens, ":")) return clock.push(number, 0) === 2;
    skip(tokens, ".");
    return clock.push(number) <= 4;
  }
  const fitsClock = number < CLOCK_LIMITS[clock.length];
  if (skip(tokens, ".") && fitsClock) {
    const fraction = tokens.pop();
    if (!isNumber(fraction)) return false;
    clock.push(number, millisecondsOf(fraction), 0);
    clock.length = 4;
  } else if (zone && zone.minutes === undefined && number < 60) {
    zone.minutes = number;
  } else if (fitsClock) {
    clock.push(number, 0, 0);
    clock.length = 4;
    return " z+-".includes(tokens.at(-1) ?? " ");
  } else {
    skip(tokens, "-");
    return day.push(number) <= 3;
  }
  return true;
}

/**
 * @param {Fields} fields
 * @param {string} word
 * @param {string[]} tokens
 * @param {boolean} hasNumber
 */
function takeWord(fields, word, tokens, hasNumber) {
  const month = MONTHS.indexOf(word.slice(0, 3)) + 1;
  const hours = ZONES.get(word);
  if (month) {
    fields.month = month;
    skip(tokens, "-");
  } else if ((word === "am" || word === "pm") && fields.clock.length > 0) {
    fields.half = word === "am" ? 0 : 12;
  } else if (hours !== undefined && hasNumber) {
    fields.zone = { sign: -1, hours: -hours, minutes: 0 };
  } else {
    // Any word may come first, as a weekday does.
    return !hasNumber && !isNumber(tokens.at(-1));
  }
  return true;
}

/**
 * @param {Fields} fields
 * @param {number} sign
 * @param {string[]} tokens
 */
function takeOffset(fields, sign, tokens) {
  const digits = (isNumber(tokens.at(-1)) && tokens.pop()) || "";
  const number = numberOf(digits);
  if (tokens.at(-1) === ":") fields.zone = { sign, hours: number };
  else if (digits.length === 0 || digits.length > 4) return false;
  else if (digits.length <= 2) fields.zone = { sign, hours: number, minutes: 0 };
  else fields.zone = { sign, hours: Math.floor(number / 100), minutes: number % 100 };
  return true;
}

/** @param {Fields} fields */
function timeOf({ day: numbers, clock, zone, month: named, half, isIso }) {
  if (numbers.length === 0) return NaN;
  const [a, b = 1, c = 1] = numbers;
  const yearFirst = isIso || a < 1 || a > 31;
  const [withName, without] = yearFirst
    ? [
        [a, named, b],
        [a, b, c],
      ]
    : [
        [b, named, a],
        [c, a, b],
      ];
  const [written = 0, month = 0, day = 0] = named ? withName : without;
  if (month < 1 || month > 12 || day < 1 || day > 31) return NaN;
  const year =
    isIso || written < 0 || written > 99 ? written : written + (written < 50 ? 2000 : 1900);

  const [shown = 0, minute = 0, second = 0, ms = 0] = clock;
  if (half !== undefined && shown > 12) return NaN;
  const hour = half === undefined ? shown : (shown % 12) + half;
  const sinceMidnight = ((hour * 60 + minute) * 60 + second) * 1000 + ms;
  if (minute > 59 || second > 59 || ms > 999 || sinceMidnight > 864e5) return NaN;

  const offset = zone ? zone.sign * (zone.hours * 60 + (zone.minutes ?? 0)) * 60_000 : 0;
  if (Math.abs(offset) >= 2 ** 30 * 1000) return NaN;
  // The calendar repeats every 400 years, and `Date.UTC` would take the year 50 for 1950.
  const cycles = Math.floor(year / 400) - 5;
  const midnight = Date.UTC(year - cycles * 400, month - 1, day) + cycles * 146_097 * 864e5;
  const time = midnight + sinceMidnight - offset;
  return Math.abs(time) <= 864e13 ? time : NaN;
}

/**
 * @param {string | undefined} token
 * @returns {token is `${number}`}
 */
function isNumber(token) {
  return token !== undefined && token >= "0" && token < ":";
}

/**
 * Node keeps nine significant digits.
 * @param {string} digits
 */
function numberOf(digits) {
  return Number(digits.length > 9 ? digits.replace(/^0+/, "").slice(0, 9) : digits);
}

/** @param {string} fraction */
function millisecondsOf(fraction) {
  return Math.floor((numberOf(fraction) * 1000) / 10 ** Math.min(fraction.length, 9));
}

/**
 * @param {string[]} tokens
 * @param {string} symbol
 */
function skip(tokens, symbol) {
  return tokens.at(-1) === symbol && Boolean(tokens.pop());
}
