// Runs before the user's module, and puts the SDK's globals in place of the engine's.

import { getEnvironment } from "wasi:cli/environment@0.2.10";

import { stringify } from "../src/json.js";
import { runtime } from "../src/runtime.js";
import { carryTasksThroughCallbacks } from "./callbacks.js";
import { giveLinesLevels } from "./console.js";
import { fetch } from "./fetch.js";
import { userFrames } from "./frames.js";
import { sayMetric } from "./messages.js";
import { query } from "./query.js";
import * as timers from "./timers.js";
import { building, tooEarly } from "./top-level.js";

/** @type {Record<string, string> | undefined} */
let environment;
/** @type {import("./frames.js").LineTable | undefined} */
let lines;

runtime.environment = () => {
  if (building) throw tooEarly("env");
  return (environment ??= Object.fromEntries(getEnvironment()));
};

runtime.measure = (metric, value, labels) => {
  if (!building) sayMetric(metric, value, labels);
};

runtime.query = query;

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

AbortSignal.timeout = timers.timeoutSignal;

giveLinesLevels();
carryTasksThroughCallbacks();
