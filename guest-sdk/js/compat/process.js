// The parts of `process` that mean something in the sandbox.

import { afterTopLevel, building, tooEarly } from "../component/top-level.js";
import { runtime } from "../src/runtime.js";
import { define } from "./define.js";

/** @type {Record<PropertyKey, string | undefined>} */
const variables = {};
const readAtImport = new Set();

/**
 * Many libraries look at `NODE_ENV` as they load, and find it unset. The project's own code would
 * keep that wrong answer for good, so it fails.
 * @param {PropertyKey} [name]
 */
function checkRead(name) {
  if (!building) return;
  const [reader = ""] = runtime.frames(new Error().stack ?? "");
  if (!reader.includes("node_modules/")) throw tooEarly("process.env");
  readAtImport.add(name);
}

// A library may keep this object, so it stays the same one after the build.
const env = new Proxy(variables, {
  get: (_, name) => (checkRead(name), variables[name]),
  has: (_, name) => (checkRead(name), name in variables),
  ownKeys: () => (checkRead(), Reflect.ownKeys(variables)),
  set: (_, name, value) => Reflect.set(variables, name, String(value)),
});

afterTopLevel(() => {
  const granted = runtime.environment();
  Object.assign(variables, { ...granted, ...variables });
  for (const name of Object.keys(granted).filter((name) => readAtImport.has(name))) {
    console.warn(
      `a dependency read process.env.${name} as it loaded, during the build, and found it unset; ` +
        "pass it the value inside the handler",
    );
  }
});

export const process = {
  env,
  argv: [],
  // With no `node` here, a library does not look for the rest of Node.
  versions: {},
  version: "",
  /**
   * @param {Function} callback
   * @param {unknown[]} args
   */
  nextTick: (callback, ...args) => queueMicrotask(() => callback(...args)),
};

define(globalThis, { process, global: globalThis });
