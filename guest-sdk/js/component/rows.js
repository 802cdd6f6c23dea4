// Reads a query's result. docs/turns.md has its form.

import { DbError, messageOf } from "../src/errors.js";
import { parseExactJson } from "../src/json.js";

/** @typedef {(text: string) => unknown} Reader */

const decoder = new TextDecoder();
/** Any other kind stays text. */
const READERS = new Map(
  /** @type {[string, Reader][]} */ ([
    ["int", toInteger],
    ["float", Number],
    ["bool", (text) => text === "t"],
    ["bytes", fromHex],
    ["json", parseExactJson],
  ]),
);

/**
 * @param {Uint8Array} body
 * @returns {Record<string, unknown>[]}
 */
export function readRows(body) {
  /** @type {{ columns: [name: string, kind: string][], rows: unknown[][] }} */
  const { columns, rows } = JSON.parse(decoder.decode(body));
  /** @type {Record<string, unknown>} */
  let blank = {};
  for (const [name] of columns) {
    if (Object.hasOwn(blank, name)) {
      throw new DbError(`the result has two columns named "${name}"; rename one with AS`);
    }
    // Once `__proto__` is a property of its own, assigning to it sets no prototype.
    blank = { ...blank, [name]: null };
  }
  const objects = rows.map(() => ({ ...blank }));
  columns.forEach(([name, kind], column) => {
    const reader = READERS.get(kind);
    try {
      for (let row = 0; row < rows.length; row++) {
        objects[row][name] = reader ? read(rows[row][column], reader) : rows[row][column];
      }
    } catch (error) {
      const fix = "select it with `::text`";
      throw new DbError(`cannot read the column "${name}": ${messageOf(error)}; ${fix}`);
    }
  });
  return objects;
}

/**
 * @param {unknown} value Null, text, or an array of these.
 * @param {Reader} reader
 * @returns {unknown}
 */
function read(value, reader) {
  if (typeof value === "string") return reader(value);
  return Array.isArray(value) ? value.map((element) => read(element, reader)) : null;
}

/** @param {string} text */
function toInteger(text) {
  const number = Number(text);
  return Number.isSafeInteger(number) ? number : BigInt(text);
}

/** @param {string} text */
function fromHex(text) {
  const bytes = new Uint8Array(text.length >> 1);
  for (let index = 0; index < bytes.length; index++) {
    bytes[index] = parseInt(text.slice(2 * index, 2 * index + 2), 16);
  }
  return bytes;
}
