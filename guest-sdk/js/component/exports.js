// The component's exports, around the user's function.

import { toOutcome, toOutcomes } from "../src/call.js";
import { BARE_ACK, Outcome } from "../src/outcome.js";
import { PLAIN_THEN } from "./callbacks.js";
import { readRecord, readRecords } from "./events.js";
import { next } from "./host.js";
import "./startup.js";
import { fail, finish, finishWithAck, startTask, suspend } from "./tasks.js";
import { checkTopLevel } from "./top-level.js";
import { penstockTurn } from "./turn.js";

/** @typedef {import("./tasks.js").Task} Task */

/** @param {import("../src/call.js").Handler} handle */
export function single(handle) {
  return exported("handle", handle, (id, event) => {
    const task = startTask(id, 1);
    try {
      const result = handle(readRecord(event + 12));
      if (result === undefined || result === BARE_ACK) finishWithAck(task);
      else if (result instanceof Outcome) finish(task, [result]);
      else follow(task, result, settleSingle);
    } catch (error) {
      fail(task, error);
    }
  });
}

/** @param {import("../src/call.js").BatchHandler} handle */
export function batch(handle) {
  return exported("handleBatch", handle, (id, event) => {
    const records = readRecords(event);
    const task = startTask(id, records.length);
    try {
      const results = handle(records);
      if (results === undefined || Array.isArray(results)) settleBatch(task, results);
      else follow(task, results, settleBatch);
    } catch (error) {
      fail(task, error);
    }
  });
}

/**
 * @param {string} name
 * @param {unknown} handle
 * @param {(task: number, event: number) => void} start
 */
function exported(name, handle, start) {
  if (typeof handle !== "function") throw new TypeError(`the export ${name} is not a function`);
  checkTopLevel();
  return {
    /** @type {(events: Uint8Array, first?: number) => Promise<void>} A draft passes `first`. */
    turn: (events, first = next(0)) => penstockTurn(start, events, first),
  };
}

/**
 * @param {Task} task
 * @param {unknown} promise
 * @param {(task: Task, result: unknown) => void} settle
 */
function follow(task, promise, settle) {
  suspend(task);
  /** @type {any} */ (Promise.resolve(promise))[PLAIN_THEN](
    (/** @type {unknown} */ result) => {
      try {
        settle(task, result);
      } catch (error) {
        fail(task, error);
      }
    },
    (/** @type {unknown} */ error) => fail(task, error),
  );
}

/** @type {(task: Task, result: unknown) => void} */
function settleSingle(task, result) {
  if (result === undefined || result === BARE_ACK) finishWithAck(task);
  else finish(task, [toOutcome(result)]);
}

/** @type {(task: Task, results: unknown) => void} */
function settleBatch(task, results) {
  finish(task, toOutcomes(results, task.size));
}
