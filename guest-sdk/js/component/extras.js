// The kinds of extras, and reading a record's. docs/turns.md has the layout.

import { Cell } from "../src/cell.js";

export const VALUE = 1;
export const TIMERS = 2;
/** In a record. */
const TIMER_CALL = 3;
/** In an outcome. */
export const STATEMENT = 3;

const ABSENT = -1;
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * What it gives is a copy, and outlives the turn.
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @param {DataView} view Of the same bytes.
 * @param {number} at
 * @param {number} count
 */
export function readExtras(bytes, view, at, count) {
  let value, timer;
  /** @type {Uint8Array | undefined} */
  let timers;
  let baseMs = 0n;
  for (; count > 0; count--) {
    const kind = view.getInt32(at, true);
    const length = view.getInt32(at + 4, true);
    const start = at + 8;
    at = length === ABSENT ? start : start + length;
    if (kind === VALUE) {
      value = length === ABSENT ? null : bytes.slice(start, at);
    } else if (kind === TIMERS) {
      baseMs = view.getBigInt64(start, true);
      timers = bytes.slice(start + 8, at);
    } else if (kind === TIMER_CALL) {
      const name = decoder.decode(bytes.subarray(start + 8, at));
      timer = { number: view.getBigUint64(start, true), name };
    }
  }
  if (value === undefined || timers === undefined) return { timer };
  return { timer, cell: new Cell(value, baseMs, () => unpackTimes(timers)) };
}

/** @param {Uint8Array} packed */
function unpackTimes(packed) {
  const view = new DataView(packed.buffer);
  /** @type {Map<string, bigint>} */
  const times = new Map();
  for (let at = 0; at < packed.length;) {
    const end = at + 12 + view.getInt32(at + 8, true);
    times.set(decoder.decode(packed.subarray(at + 12, end)), view.getBigInt64(at, true));
    at = end;
  }
  return times;
}
