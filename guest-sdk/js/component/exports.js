// The component's exports, around the user's functions.

import { toOutcome, toOutcomes } from "../src/call.js";
import { CELL } from "../src/cell.js";
import { CALL, PLACE } from "../src/db.js";
import { BARE_ACK, Outcome, reject } from "../src/outcome.js";
import { runtime } from "../src/runtime.js";
import { Timer } from "../src/timer.js";
import { NO_TIMER_FUNCTION } from "../src/timers.js";
import { PLAIN_THEN } from "./callbacks.js";
import { readRecord, readRecords } from "./events.js";
import { next } from "./host.js";
import "./startup.js";
import { fail, finish, finishWithAck, startTask, suspend } from "./tasks.js";
import { checkTopLevel } from "./top-level.js";
import { penstockTurn } from "./turn.js";

/** @typedef {import("./tasks.js").Task} Task */
/** @typedef {import("../src/call.js").TimerHandler} TimerHandler */
/** @typedef {import("../src/db.js").Owner} Owner */
/** @typedef {import("../src/record.js").KafkaRecord} KafkaRecord */

/**
 * @param {import("../src/call.js").Handler} handle
 * @param {TimerHandler} [onTimer]
 */
export function single(handle, onTimer = noTimerFunction) {
  return exported("handle", handle, onTimer, (id, event) => {
    const task = startTask(id, 1);
    try {
      const input = readRecord(event + 12);
      /** @type {Owner} */ (input)[CALL] = task;
      if (input[CELL]) task.cells = [input[CELL]];
      const result = input instanceof Timer ? onTimer(input) : handle(input);
      if (result === undefined || result === BARE_ACK) finishWithAck(task);
      else if (result instanceof Outcome) finish(task, [result]);
      else follow(task, result, settleSingle);
    } catch (error) {
      fail(task, error);
    }
  });
}

/**
 * @param {import("../src/call.js").BatchHandler} handle
 * @param {TimerHandler} [onTimer]
 */
export function batch(handle, onTimer = noTimerFunction) {
  return exported("handleBatch", handle, onTimer, (id, event) => {
    const inputs = readRecords(event);
    const task = startTask(id, inputs.length);
    // Before the call, which may reorder or empty the array.
    for (let index = 0; index < inputs.length; index++) {
      const input = inputs[index];
      /** @type {Owner} */ (input)[CALL] = task;
      /** @type {Owner} */ (input)[PLACE] = index;
      const cell = input[CELL];
      if (cell) (task.cells ??= [])[index] = cell;
    }
    try {
      if (inputs[0] instanceof Timer) {
        const result = onTimer(inputs[0]);
        if (result === undefined || result instanceof Outcome) settleSingle(task, result);
        else follow(task, result, settleSingle);
      } else {
        const results = handle(/** @type {KafkaRecord[]} */ (inputs));
        if (results === undefined || Array.isArray(results)) settleBatch(task, results);
        else follow(task, results, settleBatch);
      }
    } catch (error) {
      fail(task, error);
    }
  });
}

/** @type {TimerHandler} */
function noTimerFunction() {
  return reject(NO_TIMER_FUNCTION);
}

/**
 * @param {string} name
 * @param {unknown} handle
 * @param {unknown} onTimer
 * @param {(task: number, event: number) => void} start
 */
function exported(name, handle, onTimer, start) {
  if (typeof handle !== "function") throw new TypeError(`the export ${name} is not a function`);
  if (typeof onTimer !== "function") throw new TypeError("the export onTimer is not a function");
  runtime.hasTimerFunction = onTimer !== noTimerFunction;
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
