import { stringify } from "./json.js";
import { runtime } from "./runtime.js";
import { anyJson, anyText } from "./shown.js";

/** @typedef {(message: unknown, fields?: Record<string, unknown>) => void} LogMethod */

const MAX_TEXT_BYTES = 16 << 10;
const MAX_FIELDS = 64;

/**
 * Writes a line with a level and fields to the host's log. It never throws.
 * @type {Readonly<Record<import("./runtime.js").Level, LogMethod>>}
 */
export const log = {
  error: (message, fields) => write("error", message, fields),
  warn: (message, fields) => write("warn", message, fields),
  info: (message, fields) => write("info", message, fields),
  debug: (message, fields) => write("debug", message, fields),
};

/**
 * @param {import("./runtime.js").Level} level
 * @param {unknown} message
 * @param {Record<string, unknown> | undefined} fields
 */
function write(level, message, fields) {
  /** @type {[string, string][]} */
  const written = [];
  try {
    // `log.error("failed", error)` is too natural to lose the error.
    if (fields instanceof Error) fields = { error: fields };
    else if (typeof fields !== "object") fields = fields === undefined ? {} : { value: fields };
    for (const name of Object.keys(fields).slice(0, MAX_FIELDS)) {
      const value = fields[name];
      if (value !== undefined) written.push([cut(name), fieldJson(value)]);
    }
  } catch {
    // The line matters more than the fields that cannot be read.
  }
  runtime.log(level, cut(anyText(message)), written);
}

/** @param {unknown} value */
function fieldJson(value) {
  const json = anyJson(value);
  const start = cut(json);
  return start === json ? json : stringify(typeof value === "string" ? cut(value) : start);
}

/** @param {string} text */
function cut(text) {
  // No UTF-16 unit takes more than 3 bytes.
  if (text.length * 3 <= MAX_TEXT_BYTES) return text.toWellFormed();
  const bytes = new TextEncoder().encode(text.slice(0, MAX_TEXT_BYTES + 1));
  let end = Math.min(bytes.length, MAX_TEXT_BYTES);
  while ((bytes[end] & 0xc0) === 0x80) end--;
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(0, end));
}
