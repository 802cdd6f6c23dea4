// Stands in for the sandbox's globals while a handler runs.

import { syncBuiltinESMExports } from "node:module";

import { parseJson } from "../json.js";
import { runtime } from "../runtime.js";
import { FakeHttp } from "./http.js";

/**
 * One call of `log`. Its fields have been through JSON, as on their way to the host.
 * @typedef {object} LogLine
 * @property {import("../runtime.js").Level} level
 * @property {string} message
 * @property {Record<string, unknown>} fields
 */

/**
 * @typedef {object} Sandbox
 * @property {Record<string, string>} [env] The handler's whole environment.
 * @property {FakeHttp} [http] Without it, every request is denied.
 * @property {import("./db.js").FakeDb} [db] Without it, every query is denied.
 * @property {import("./metrics.js").FakeMetrics} [metrics] Gets what the handler records.
 * @property {LogLine[]} [logs] Gets the lines of `log`. Without it, they go to the console.
 * @property {number} [maxValueBytes] The processor's `state.max_value`. Without it, 256 KiB.
 */

/** @type {Promise<unknown>} */
let previous = Promise.resolve();

/**
 * Runs take turns, since each replaces globals.
 * @template T
 * @param {Sandbox} sandbox
 * @param {() => Promise<T>} work
 * @param {boolean} [hasTimerFunction]
 */
export function inside(
  { env = {}, http = new FakeHttp(), metrics, logs },
  work,
  hasTimerFunction = true,
) {
  const result = previous.then(async () => {
    const [environment, fetch] = [runtime.environment, globalThis.fetch];
    const { measure, log } = runtime;
    const processEnv = globalThis.process.env;
    runtime.environment = () => ({ ...env });
    setProcessEnv({ ...env });
    globalThis.fetch = (input, init) => http.fetch(input, init);
    runtime.hasTimerFunction = hasTimerFunction;
    runtime.measure = metrics?.take.bind(metrics);
    if (logs)
      runtime.log = (level, message, fields) =>
        logs.push({ level, message, fields: parsed(fields) });
    try {
      return await work();
    } finally {
      runtime.environment = environment;
      setProcessEnv(processEnv);
      globalThis.fetch = fetch;
      runtime.hasTimerFunction = true;
      Object.assign(runtime, { measure, log });
    }
  });
  previous = result.catch(() => {});
  return result;
}

/** @param {[string, string][]} fields */
function parsed(fields) {
  return Object.fromEntries(fields.map(([name, json]) => [name, parseJson(json)]));
}

/** @param {Record<string, string | undefined>} env */
function setProcessEnv(env) {
  globalThis.process.env = env;
  // For `import { env } from "node:process"`.
  syncBuiltinESMExports();
}
