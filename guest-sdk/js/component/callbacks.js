// Makes the callbacks of promises and microtasks run as the task that passed them.

import { define } from "../compat/define.js";
import { penstockRunning, penstockSwitch, uncaught } from "./tasks.js";

/**
 * The key of the engine's `then`, for callbacks that see to their task themselves. Called as a method
 * whose result is not used, it makes no promise, and the engine records two stacks for each of those.
 */
export const PLAIN_THEN = Symbol("then");
/** @type {any} */
export const settled = Promise.resolve();

const plainThen = Promise.prototype.then;

export function carryTasksThroughCallbacks() {
  // `catch`, `finally`, `Promise.all` and their like all call it.
  define(/** @type {object} */ (Promise.prototype), {
    [PLAIN_THEN]: plainThen,
    /** @type {(onValue: unknown, onError: unknown) => Promise<unknown>} */
    then(onValue, onError) {
      return plainThen.call(this, asRunningTask(onValue), asRunningTask(onError));
    },
  });

  globalThis.queueMicrotask = (callback) => {
    if (typeof callback !== "function") throw new TypeError("a microtask needs a function to call");
    const task = penstockRunning;
    settled[PLAIN_THEN](() => {
      penstockSwitch(task);
      try {
        callback();
      } catch (error) {
        uncaught(task, error);
      }
    });
  };
}

/** @param {unknown} callback */
function asRunningTask(callback) {
  if (typeof callback !== "function") return undefined;
  const task = penstockRunning;
  return (/** @type {unknown} */ value) => {
    penstockSwitch(task);
    return callback(value);
  };
}
