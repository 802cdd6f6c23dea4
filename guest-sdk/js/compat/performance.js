// `performance`. The engine's clock aborts the build if top-level code reads it, and starts again
// in each instance. This one goes on from the last time that top-level code saw.

import { afterTopLevel, building } from "../component/top-level.js";
import { define } from "./define.js";

/** @typedef {{ name: string, entryType: string, startTime: number, duration: number, detail: unknown }} Entry */

const builtIn = performance.now.bind(performance);
let origin = Date.now();
let offset = 0;
/** @type {Entry[]} */
let entries = [];

function now() {
  return building ? (offset = Math.max(offset, Date.now() - origin)) : builtIn() + offset;
}

afterTopLevel(() => {
  origin = Date.now() - now();
});

/** @param {string | number} mark */
function timeOf(mark) {
  if (typeof mark === "number") return mark;
  const found = entries.findLast(({ name, entryType }) => name === mark && entryType === "mark");
  if (found) return found.startTime;
  throw new DOMException(`The "${mark}" performance mark has not been set`, "SyntaxError");
}

/** @param {Entry} entry */
function add(entry) {
  entries.push(entry);
  return entry;
}

/** @type {(entry: Entry, name?: string, type?: string) => boolean} */
const matches = (entry, name = entry.name, type = entry.entryType) =>
  entry.name === name && entry.entryType === type;
/** @type {(name?: string, type?: string) => Entry[]} */
const find = (name, type) =>
  entries.filter((entry) => matches(entry, name, type)).sort((a, b) => a.startTime - b.startTime);
/** @param {string} type */
const clear = (type) => (/** @type {string | undefined} */ name) => {
  entries = entries.filter((entry) => !matches(entry, name, type));
};

Object.defineProperty(performance, "timeOrigin", { get: () => origin, configurable: true });
define(performance, {
  now,
  mark: (/** @type {string} */ name, { startTime = now(), detail = null } = {}) =>
    add({ name, entryType: "mark", startTime, duration: 0, detail }),
  /**
   * @param {string} name
   * @param {string | PerformanceMeasureOptions} [from]
   * @param {string} [to]
   */
  measure(name, from, to) {
    const {
      start,
      end = to,
      duration,
      detail = null,
    } = typeof from === "string" ? { start: from } : (from ?? {});
    const first = start === undefined ? undefined : timeOf(start);
    const byDuration = first === undefined || duration === undefined ? now() : first + duration;
    const last = end === undefined ? byDuration : timeOf(end);
    const startTime = first ?? (duration === undefined ? 0 : last - duration);
    return add({ name, entryType: "measure", startTime, duration: last - startTime, detail });
  },
  getEntries: () => find(),
  getEntriesByName: find,
  getEntriesByType: (/** @type {string} */ type) => find(undefined, type),
  clearMarks: clear("mark"),
  clearMeasures: clear("measure"),
});
