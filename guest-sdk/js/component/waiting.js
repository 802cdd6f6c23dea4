// Lets promises wait for WASI pollables, of which the engine's own event loop knows nothing.

import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.10";
import { poll } from "wasi:io/poll@0.2.10";

import { calling, clear, setImmediate } from "./timers.js";

/** @typedef {import("wasi:io/poll@0.2.10").Pollable} Pollable */

// `poll` blocks the engine, so this is how late a timer can fire while a request waits.
const SLICE_NANOS = 20_000_000n;

/** @type {Map<Pollable, { resolve: (value: void) => void, reject: (reason: unknown) => void }>} */
const waiters = new Map();
/** @type {ReturnType<typeof setImmediate> | undefined} */
let pumping;

/**
 * @param {Pollable} pollable
 * @param {AbortSignal | null | undefined} signal
 */
export async function ready(pollable, signal) {
  signal?.throwIfAborted();
  if (!calling) throw abandoned();
  if (pollable.ready()) return;
  const abort = () => waiters.get(pollable)?.reject(signal?.reason);
  signal?.addEventListener("abort", abort);
  try {
    await new Promise((resolve, reject) => {
      waiters.set(pollable, { resolve, reject });
      pumping ??= setImmediate(pump);
    });
  } finally {
    waiters.delete(pollable);
    signal?.removeEventListener("abort", abort);
  }
}

/** Ends the requests that a call left behind, and says whether there were any. */
export function abandon() {
  if (pumping === undefined) return false;
  clear(pumping);
  pumping = undefined;
  for (const waiter of waiters.values()) waiter.reject(abandoned());
  return waiters.size > 0;
}

export function abandoned() {
  const problem = "the handler returned before the response came; await each request";
  return new DOMException(problem, "AbortError");
}

function pump() {
  pumping = undefined;
  if (waiters.size === 0) return;
  const slice = subscribeDuration(SLICE_NANOS);
  const pollables = [...waiters.keys(), slice];
  for (const index of poll(pollables)) waiters.get(pollables[index])?.resolve();
  slice[Symbol.dispose]();
  pumping = setImmediate(pump);
}
