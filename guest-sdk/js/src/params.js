// A statement's parameters, in the form that docs/turns.md gives them.

import { messageOf } from "./errors.js";
import { parseJson, toJson } from "./json.js";

/** @typedef {null | string | { hex: string } | unknown[]} Param */

/** PostgreSQL's limit. It also ends a cycle. */
const MAX_DIMENSIONS = 6;
/** From here on a number prints with an exponent, which no integer column takes. */
const FIRST_WITH_EXPONENT = 1e21;
const DIGITS = new TextEncoder().encode("0123456789abcdef");
const decoder = new TextDecoder();

/** What `json` gives. */
export class Json {
  /** @param {unknown} value */
  constructor(value) {
    /** @readonly */
    this.value = value;
  }

  /**
   * Inside other JSON, it is its value.
   * @returns {unknown}
   */
  toJSON() {
    return parseJson(toJsonParam(this.value));
  }
}

/**
 * Marks a parameter as JSON. Without it, an array is a PostgreSQL array and a string is text.
 * @param {unknown} value
 */
export function json(value) {
  return new Json(value);
}

/** @param {readonly unknown[]} params */
export function toParamsJson(params) {
  const list = [];
  for (let index = 0; index < params.length; index++) {
    try {
      list.push(toParam(params[index], 0));
    } catch (error) {
      throw new TypeError(`parameter $${index + 1}: ${messageOf(error)}`, { cause: error });
    }
  }
  return JSON.stringify(list);
}

/**
 * @param {unknown} value
 * @param {number} depth How many arrays it is in.
 * @returns {Param}
 */
function toParam(value, depth) {
  switch (typeof value) {
    case "string":
      if (value.isWellFormed()) return value;
      throw new TypeError("the text has half of a surrogate pair; mend it with toWellFormed()");
    case "number":
      return toDigits(value);
    case "bigint":
    case "boolean":
      return String(value);
    case "undefined":
      throw new TypeError("undefined is no value; check the field's name, or pass null");
    case "object":
      return value === null ? null : objectToParam(value, depth);
    default:
      throw new TypeError(`a ${typeof value} has no SQL form`);
  }
}

/**
 * @param {object} value
 * @param {number} depth
 * @returns {Param}
 */
function objectToParam(value, depth) {
  if (Array.isArray(value)) {
    if (depth === MAX_DIMENSIONS) {
      throw new TypeError(
        `an array has at most ${MAX_DIMENSIONS} dimensions; for JSON, use json()`,
      );
    }
    // Unlike `map`, it visits holes.
    return Array.from(value, (element) => toParam(element, depth + 1));
  }
  if (value instanceof Uint8Array) return { hex: toHex(value) };
  if (value instanceof ArrayBuffer) return { hex: toHex(new Uint8Array(value)) };
  if (value instanceof Date) return toIso(value);
  if (value instanceof Json) return toJsonParam(value.value);
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return toJsonParam(value);
  const name = prototype.constructor?.name || "its class";
  throw new TypeError(`an instance of ${name} has no SQL form; pass a string, or use json()`);
}

/** @param {number} number */
function toDigits(number) {
  const size = Math.abs(number);
  // Its digits would look exact, and name the wrong row.
  if (size > Number.MAX_SAFE_INTEGER && size < FIRST_WITH_EXPONENT) {
    throw new TypeError(`${number} may be rounded; pass a bigint, or String(value) for a float`);
  }
  return String(number);
}

/** @param {Date} date */
function toIso(date) {
  const year = date.getUTCFullYear();
  if (Number.isNaN(year)) throw new TypeError("the Date is invalid");
  // PostgreSQL spells other years in another way.
  if (year < 1 || year > 9999) throw new TypeError(`a Date in the year ${year} must be a string`);
  return date.toISOString();
}

/** @param {unknown} value */
function toJsonParam(value) {
  const text = toJson(value);
  if (text === undefined) throw new TypeError(`${typeof value} has no JSON form`);
  return text;
}

/** @param {Uint8Array} bytes */
function toHex(bytes) {
  const codes = new Uint8Array(2 * bytes.length);
  for (let index = 0; index < bytes.length; index++) {
    codes[2 * index] = DIGITS[bytes[index] >> 4];
    codes[2 * index + 1] = DIGITS[bytes[index] & 15];
  }
  return decoder.decode(codes);
}
