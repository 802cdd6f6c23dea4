// Any value as text or as JSON, for logs and labels. Nothing here throws.

import { stringify } from "./json.js";

/** `stringify` escapes a surrogate only if it is alone. The first branch skips a backslash. */
const LONE_SURROGATE = /(\\\\)|\\ud[89a-f]../g;

/** @param {unknown} value */
export function anyText(value) {
  try {
    return String(value);
  } catch {
    return "a value with no text";
  }
}

/**
 * What has no JSON form becomes its text.
 * @param {unknown} value
 * @returns {string}
 */
export function anyJson(value) {
  let json;
  try {
    json = stringify(value, visible);
  } catch {
    // A cycle, or a getter that throws.
  }
  json ??= stringify(anyText(value));
  return json.replace(LONE_SURROGATE, (_, backslash) => backslash ?? "\ufffd");
}

/**
 * Replaces what JSON would show as `{}` or null.
 * @param {string} _
 * @param {unknown} field
 */
function visible(_, field) {
  if (typeof field === "number") return isFinite(field) ? field : String(field);
  if (field instanceof Error) return field.message;
  if (field instanceof Map || field instanceof Set) return [...field];
  return field;
}
