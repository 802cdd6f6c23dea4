// Runs before the user's module, during the build, whose memory every instance starts from.

import { getEnvironment } from "wasi:cli/environment@0.2.10";

import { runtime } from "../src/runtime.js";
import { fetch } from "./fetch.js";
import { userFrames } from "./frames.js";
import { abandon } from "./waiting.js";

let building = true;
/** @type {Record<string, string> | undefined} */
let environment;
/** @type {ReturnType<typeof setTimeout>[]} */
const timeouts = [];

runtime.environment = () => {
  if (building) throw tooEarly("env");
  return (environment ??= Object.fromEntries(getEnvironment()));
};

// The build appends the table to the bundle.
runtime.frames = (stack) => userFrames(stack, JSON.parse(Reflect.get(globalThis, "penstockLines")));

/** @type {typeof fetch} */
globalThis.fetch = (input, init) => {
  if (building) throw tooEarly("fetch");
  return fetch(input, init);
};

// The engine's own holds a WASI handle until it fires, and a busy instance would run out of them.
AbortSignal.timeout = (ms) => {
  const controller = new AbortController();
  const abort = () =>
    controller.abort(new DOMException("The operation timed out.", "TimeoutError"));
  timeouts.push(setTimeout(abort, ms));
  return controller.signal;
};

export function beginCall() {
  building = false;
}

export function endCall() {
  abandon();
  while (timeouts.length > 0) clearTimeout(timeouts.pop());
}

/** @param {string} what */
function tooEarly(what) {
  return new Error(
    `${what} is used by top-level code, which runs during the build; use it inside the handler`,
  );
}
