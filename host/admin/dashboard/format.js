// Numbers, times and names as words.

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

/**
 * For where there is little room. A confirmation always has the exact `count`.
 * @param {number} value
 */
export function compact(value) {
  if (value < 1e5) return count(value);
  return value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds === 0) return "0 s";
  if (seconds < 1e-3) return `${count(seconds * 1e6)} µs`;
  if (seconds < 1) return `${count(seconds * 1e3)} ms`;
  if (seconds < 120) return `${count(seconds)} s`;
  if (seconds < 7200) return `${count(seconds / 60)} min`;
  return seconds < 172_800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86_400)} days`;
}

const CLOCK = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/**
 * In the browser's time zone, with the year unless it is this one.
 * @param {string | number} at in RFC 3339, or in milliseconds since 1970
 */
export function moment(at) {
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return String(at);
  const year = date.getFullYear();
  return `${year === new Date().getFullYear() ? "" : `${year} `}${CLOCK.format(date)}`;
}

/** @param {string} digest */
export function version(digest) {
  return digest.replace(/^sha256:/, "").slice(0, 12);
}

/**
 * The host's messages start in lower case, and have no full stop.
 * @param {string} text
 */
export function sentence(text) {
  // A first word such as `admin.api_deploys` is a name, and keeps its case.
  const started = text.replace(/^[a-z](?=[a-z']* )/, (first) => first.toUpperCase());
  return /[.!?]$/.test(started) ? started : `${started}.`;
}

/** @param {string[]} all */
export function names(all) {
  const listed = all.length > 4 ? [...all.slice(0, 3), `${all.length - 3} more`] : all;
  return new Intl.ListFormat("en-GB").format(listed);
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} amount
 */
export function sum(items, amount) {
  return items.reduce((total, item) => total + amount(item), 0);
}
