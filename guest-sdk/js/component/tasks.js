// Which task is running, and how one ends.
//
// builder/awaits.js writes the names that start with `penstock` into every async function.

import { exit } from "wasi:cli/exit@0.2.10";

import { define } from "../compat/define.js";
import { describe, failure, splitsBatch } from "../src/call.js";
import { BARE_ACK, retry } from "../src/outcome.js";
import { writeToStderr } from "./console.js";
import { enter } from "./host.js";
import { sayAck, sayOutcomes } from "./messages.js";

/** @typedef {import("../src/outcome.js").Outcome} Outcome */

/**
 * One call of the user's function.
 * @typedef {object} Task
 * @property {number} id The host's number for it, and 0 once it has ended.
 * @property {number} size How many records it has.
 * @property {(import("../src/cell.js").Cell | undefined)[]} [cells] Its records', if any has one.
 * @property {import("../src/db.js").Call["statements"]} [statements]
 * @property {boolean} [waits] Its function returned a promise.
 * @property {boolean} [cancelled]
 * @property {number} [requests] How many of them are open.
 * @property {{ close(): unknown }[]} [timeouts] The timers of its `AbortSignal.timeout`s.
 */

/** @type {Task} Top-level code's. */
export let penstockRunning = { id: 0, size: 0 };
/** Grows whenever a microtask runs, so that the turn can tell when there are no more. */
export let steps = 0;

/** @type {Map<number, Task>} Those that returned a promise, and have not ended. */
const waiting = new Map();
/** The task that the host takes to be running. */
let entered = 0;
/** A task whose bare ack waits to go with the following `next`, which costs nothing. */
let acked = 0;
let holdsAcks = false;
/** @type {Task | undefined} A cancelled task whose timer is firing. */
let interrupted;

/**
 * Notes the task of the event that `next` named.
 * @param {number} id
 */
export function beginEvent(id) {
  entered = id;
  holdsAcks = true;
}

/** Gives the argument for `next`. */
export function endEvent() {
  const id = acked;
  acked = 0;
  holdsAcks = false;
  interrupted = undefined;
  return id;
}

/**
 * @param {number} id
 * @param {number} size
 * @returns {Task}
 */
export function startTask(id, size) {
  return (penstockRunning = { id, size });
}

/** @param {Task} task */
export function suspend(task) {
  task.waits = true;
  waiting.set(task.id, task);
}

/**
 * To be called before any code of `task` that another's may have preceded.
 * @param {Task} task
 */
export function penstockSwitch(task) {
  steps++;
  penstockRunning = task;
  if (task.id === entered) return;
  const ended = acked;
  acked = 0;
  entered = task.id;
  if (!enter(entered, ended) && entered !== 0) task.cancelled = true;
}

/**
 * Follows each `await`.
 *
 * It throws only where a cancelled task wakes from its own sleep. Elsewhere the task may just have
 * been handed a lock, which it must get the chance to release.
 * @template T
 * @param {Task} task
 * @param {T} value
 */
export function penstockResume(task, value) {
  penstockSwitch(task);
  if (task !== interrupted) return value;
  interrupted = undefined;
  throw new DOMException("the host cancelled the call", "AbortError");
}
// The bundler must keep it, though no source names it.
define(globalThis, { penstockResume });

/**
 * A cancelled task's timers still fire, since others may await what they resolve.
 * @param {Task} task
 */
export function switchForTimer(task) {
  penstockSwitch(task);
  interrupted = task.cancelled ? task : undefined;
}

/** @param {number} id */
export function cancel(id) {
  const task = waiting.get(id);
  if (!task) return;
  task.cancelled = true;
  end(task);
}

/**
 * Ends a task of one record in an ack with no outputs.
 * @param {Task} task
 */
export function finishWithAck(task) {
  if (task.statements || task.cells?.[0]?.changed) return finish(task, [BARE_ACK]);
  const id = end(task);
  if (id === 0) return;
  if (holdsAcks && acked === 0) acked = id;
  else sayAck(id);
}

/**
 * @param {Task} task
 * @param {Outcome[]} outcomes
 */
export function finish(task, outcomes) {
  // First, so that the task can still fail if they cannot be packed.
  if (task.id !== 0 && !task.cancelled) {
    sayOutcomes(task.id, outcomes, task.cells, task.statements);
  }
  end(task);
}

/**
 * Ends a task whose function threw.
 * @param {Task} task
 * @param {unknown} error
 * @param {Outcome} [outcome]
 */
export function fail(task, error, outcome) {
  penstockSwitch(task);
  if (task.id !== 0 && !task.cancelled && splitsBatch(error, task.size)) {
    writeToStderr(describe(error));
    exit({ tag: "err" });
  }
  finish(task, Array(task.size).fill(outcome ?? failure(error)));
}

/**
 * For what a timer or a microtask threw. It would end Node, so it fails the task that set it.
 * @param {Task} task
 * @param {unknown} error
 */
export function uncaught(task, error) {
  if (task.id === 0) console.error(describe(error));
  else fail(task, error, retry(describe(error)));
}

/**
 * Gives the task's number if the host expects its outcome, and else 0.
 * @param {Task} task
 */
function end(task) {
  const { id } = task;
  task.id = 0;
  if (task.waits) waiting.delete(id);
  if (task.cells) for (const cell of task.cells) if (cell) cell.ended = true;
  // A busy instance would otherwise hold one for each record of the last seconds.
  if (task.timeouts && !task.requests && !task.cancelled) {
    for (const timer of task.timeouts) timer.close();
  }
  return task.cancelled ? 0 : id;
}
