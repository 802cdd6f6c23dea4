// Timers, on the host's one alarm. Each fires as the task that set it, or as task 0 once that has ended.

import { wakeAfter } from "./host.js";
import { penstockRunning, switchForTimer, uncaught } from "./tasks.js";
import { dequeue, enqueue, soonest } from "./timer-queue.js";
import { building, tooEarly } from "./top-level.js";

/** @typedef {import("./timer-queue.js").Entry} Entry */

const MAX_DELAY_MS = 2 ** 31 - 1;
const MAX_ALARM_MICROS = 2 ** 31 - 1;
const NO_ALARM = -1;

// The engine's own, since a handler may replace the global.
const now = performance.now.bind(performance);

/** @type {Map<number, Timer>} The queued timers that were turned into a number. */
const numbered = new Map();
let lastNumber = 0;
/** When the host's alarm is due. */
let alarm = Infinity;
let alarmIsHeld = false;
let rangAt = 0;

/** Has the methods of Node's `Timeout`. */
class Timer {
  /**
   * @param {Function} callback
   * @param {number} delay
   * @param {unknown[]} args
   */
  constructor(callback, delay, args) {
    if (building) throw tooEarly("a timer");
    if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
    this.callback = callback;
    this.args = args;
    this.task = penstockRunning;
    this.delay = delay;
    this.due = now() + delay;
    /** @type {Entry["list"]} */
    this.list = null;
    /** @type {Entry | null} */
    this.earlier = null;
    /** @type {Entry | null} */
    this.later = null;
    enqueue(this);
    if (!alarmIsHeld) setAlarm();
  }

  /** @type {number | undefined} */
  get number() {
    return undefined;
  }

  refresh() {
    dequeue(this);
    this.due = now() + this.delay;
    enqueue(this);
    if (this.number) numbered.set(this.number, this);
    if (!alarmIsHeld) setAlarm();
    return this;
  }

  close() {
    dequeue(this);
    if (this.number) numbered.delete(this.number);
    if (!alarmIsHeld) setAlarm();
    return this;
  }

  ref() {
    return this;
  }

  unref() {
    return this;
  }

  [Symbol.toPrimitive]() {
    const value = this.number ?? ++lastNumber;
    Object.defineProperty(this, "number", { value });
    if (this.list) numbered.set(value, this);
    return value;
  }
}

class Interval extends Timer {}

/**
 * @param {Function} callback
 * @param {unknown} [ms]
 * @param {unknown[]} args
 */
export function setTimeout(callback, ms, ...args) {
  return new Timer(callback, toDelay(ms), args);
}

/** @type {typeof setTimeout} */
export function setInterval(callback, ms, ...args) {
  return new Interval(callback, toDelay(ms), args);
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
  if (handle instanceof Timer) handle.close();
  else if (handle) numbered.get(Number(handle))?.close();
}

/**
 * `AbortSignal.timeout`. The engine's own would wait in WASI.
 * @param {number} ms
 */
export function timeoutSignal(ms) {
  const controller = new AbortController();
  const abort = () =>
    controller.abort(new DOMException("The operation timed out.", "TimeoutError"));
  const timer = setTimeout(abort, ms);
  if (penstockRunning.id !== 0) (penstockRunning.timeouts ??= []).push(timer);
  return controller.signal;
}

/** @param {unknown} ms */
function toDelay(ms) {
  const delay = Number(ms);
  return delay >= 1 && delay <= MAX_DELAY_MS ? Math.ceil(delay) : 1;
}

/** A turn sets the alarm once, at its end. */
export function holdAlarm() {
  alarmIsHeld = true;
}

export function releaseAlarm() {
  alarmIsHeld = false;
  setAlarm();
}

function setAlarm() {
  const due = soonest()?.due ?? Infinity;
  if (due === alarm) return;
  alarm = due;
  if (due === Infinity) return wakeAfter(NO_ALARM);
  const micros = Math.ceil((due - now()) * 1000);
  wakeAfter(Math.min(Math.max(micros, 0), MAX_ALARM_MICROS) | 0);
}

export function alarmRang() {
  alarm = Infinity;
  rangAt = now();
}

/** False if none was due when the alarm rang. Later ones wait, or they could keep the turn for ever. */
export function fireNextDue() {
  const timer = /** @type {Timer | null} */ (soonest());
  if (!timer || timer.due >= rangAt) return false;
  if (timer instanceof Interval) timer.refresh();
  else /** @type {Timer} */ (timer).close();
  const { task } = timer;
  switchForTimer(task);
  try {
    timer.callback.apply(timer, timer.args);
  } catch (error) {
    uncaught(task, error);
  }
  return true;
}
