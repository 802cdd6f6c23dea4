// Timers that belong to the call that set them.
//
// When a call returns, its timers are parked, so that they cannot disturb another record. A parked
// timer fires only if a later call has nothing else to wait for: that call must be waiting for it,
// as behind a rate limiter, and would otherwise hang. If one falls due between calls, the instance
// is replaced.

import { describe } from "../src/call.js";
import { building, tooEarly } from "./top-level.js";

const { setTimeout: setAlarm, clearTimeout: clearAlarm } = globalThis;
const MAX_DELAY_MS = 2 ** 31 - 1;
const MAX_PARKED = 100;
/** Long enough for the engine to finish work of its own, such as reading a stream. */
const IDLE_MS = 5;

export let calling = false;
export let callNumber = 0;

/** @type {Timer[]} The running call's, soonest first. */
const active = [];
/** @type {Timer[]} Soonest first. */
const parked = [];
/** @type {ReturnType<typeof setAlarm> | undefined} The one engine timer, since each holds a WASI handle. */
let alarm;
let firingLeftOver = false;
let lastId = 0;
let warned = false;
/** When the first timer that found no room in `parked` is due. */
let droppedDue = Infinity;

/** Has the methods of Node's `Timeout`. */
class Timer {
  id = ++lastId;
  due = 0;
  repeats = false;
  /** It is dropped with its call, not parked. */
  disposable = false;
  /** An earlier call left it behind, so its errors are not the running call's. */
  leftOver = firingLeftOver;

  /**
   * @param {Function} callback
   * @param {number} delay
   * @param {unknown[]} args
   */
  constructor(callback, delay, args) {
    if (building) throw tooEarly("a timer");
    if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
    this.run = () => callback.apply(this, args);
    this.delay = delay;
    this.refresh();
  }

  refresh() {
    remove(this);
    this.due = performance.now() + this.delay;
    if (calling) insert(active, this);
    else park(this);
    if (active[0] === this) arm();
    return this;
  }

  ref() {
    return this;
  }

  unref() {
    return this;
  }

  [Symbol.toPrimitive]() {
    return this.id;
  }
}

/**
 * @param {Function} callback
 * @param {unknown} [ms]
 * @param {unknown[]} args
 */
export function setTimeout(callback, ms, ...args) {
  const delay = Number(ms);
  return new Timer(callback, delay >= 1 && delay <= MAX_DELAY_MS ? delay : 1, args);
}

/** @type {typeof setTimeout} */
export function setInterval(...args) {
  return Object.assign(setTimeout(...args), { repeats: true });
}

/**
 * @param {Function} callback
 * @param {unknown[]} args
 */
export function setImmediate(callback, ...args) {
  return new Timer(callback, 0, args);
}

/** @param {unknown} handle A timer, or its number. */
export function clear(handle) {
  if (!handle) return;
  const timer =
    handle instanceof Timer
      ? handle
      : [...active, ...parked].find(({ id }) => id === Number(handle));
  if (!timer) return;
  const wasNext = active[0] === timer;
  remove(timer);
  if (wasNext) arm();
}

/** Whether a timer that an earlier call left should have fired by now. */
export function isOverdue() {
  const due = Math.min(parked[0]?.due ?? Infinity, droppedDue);
  return due < Infinity && due <= performance.now();
}

export function startTimers() {
  calling = true;
  callNumber++;
  if (parked.length > 0) arm();
}

export function parkTimers() {
  calling = false;
  if (alarm === undefined) return;
  for (const timer of active.splice(0)) if (!timer.disposable) park(timer);
  arm();
}

/** @param {Timer} timer */
function park(timer) {
  timer.leftOver = true;
  insert(parked, timer);
  if (parked.length > MAX_PARKED) droppedDue = Math.min(droppedDue, parked.shift()?.due ?? 0);
  if (warned) return;
  warned = true;
  console.warn(
    "the handler returned with a timer still set; when it is due, the instance is replaced " +
      "and it does not fire, so await it or clear it",
  );
}

/**
 * @param {Timer[]} queue
 * @param {Timer} timer
 */
function insert(queue, timer) {
  queue.splice(queue.findLastIndex(({ due }) => due <= timer.due) + 1, 0, timer);
}

/** @param {Timer} timer */
function remove(timer) {
  for (const queue of [active, parked]) {
    const index = queue.indexOf(timer);
    if (index >= 0) queue.splice(index, 1);
  }
}

function arm() {
  if (alarm !== undefined) clearAlarm(alarm);
  alarm = undefined;
  const next = active[0] ?? parked[0];
  if (!calling || !next) return;
  const wait = Math.max(Math.ceil(next.due - performance.now()), 0);
  const fireIfIdle = () => (alarm = setAlarm(() => fire(parked), IDLE_MS));
  alarm = setAlarm(active.length > 0 ? () => fire(active) : fireIfIdle, wait);
}

/** @param {Timer[]} queue */
function fire(queue) {
  alarm = undefined;
  const timer = queue[0];
  if (!timer || timer.due > performance.now()) return arm();
  queue.shift();
  if (timer.repeats) {
    timer.due = performance.now() + timer.delay;
    insert(queue, timer);
  }
  arm();
  firingLeftOver = timer.leftOver;
  try {
    timer.run();
  } catch (error) {
    // The engine's own report has the bundle's line numbers.
    console.error(describe(error));
    // As it would end Node, this ends the instance, and so the call that set the timer.
    if (!timer.leftOver) throw error;
  } finally {
    firingLeftOver = false;
  }
}
