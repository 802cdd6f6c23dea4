// Runs before the user's module, and puts the SDK's globals in place of the engine's.

import { startOver } from "penstock:sandbox/instance@1.0.0";
import { getEnvironment } from "wasi:cli/environment@0.2.10";

import { stringify } from "../src/json.js";
import { runtime } from "../src/runtime.js";
import { fetch } from "./fetch.js";
import { userFrames } from "./frames.js";
import * as timers from "./timers.js";
import { building, leaveTopLevel, tooEarly } from "./top-level.js";
import { abandon } from "./waiting.js";

/** @type {Record<string, string> | undefined} */
let environment;
/** @type {import("./frames.js").LineTable | undefined} */
let lines;
let leftRequests = false;

runtime.environment = () => {
  if (building) throw tooEarly("env");
  return (environment ??= Object.fromEntries(getEnvironment()));
};

// The build puts the table before the bundle.
runtime.frames = (stack) =>
  userFrames(stack, (lines ??= JSON.parse(Reflect.get(globalThis, "penstockLines"))));

/** @type {typeof fetch} */
globalThis.fetch = (input, init) => {
  if (building) throw tooEarly("fetch");
  return fetch(input, init);
};

JSON.stringify = stringify;

Object.assign(globalThis, {
  setTimeout: timers.setTimeout,
  setInterval: timers.setInterval,
  setImmediate: timers.setImmediate,
  clearTimeout: timers.clear,
  clearInterval: timers.clear,
  clearImmediate: timers.clear,
});

// The engine's own holds a WASI handle until it fires, and a busy instance would run out of them.
AbortSignal.timeout = (ms) => {
  const controller = new AbortController();
  const abort = () =>
    controller.abort(new DOMException("The operation timed out.", "TimeoutError"));
  timers.setTimeout(abort, ms).disposable = true;
  return controller.signal;
};

export function beginCall() {
  if (building) leaveTopLevel();
  // What the unfinished work should have done, such as expiring a cache, never happened. Running it
  // now would be at this record's risk, so the globals that it was to change go instead.
  if (leftRequests || timers.isOverdue()) startOver();
  timers.startTimers();
}

export function endCall() {
  leftRequests = abandon();
  timers.parkTimers();
}
