// What differs between the sandbox and Node. The component and the testing module replace these.

import { DbError } from "./errors.js";

/** @typedef {{ kind: "counter" | "gauge" | "histogram", name: string, buckets: number[] }} Metric */
/** @typedef {"error" | "warn" | "info" | "debug"} Level */

export const runtime = {
  /** @returns {Readonly<Record<string, string | undefined>>} */
  environment: () => globalThis.process?.env ?? {},

  /** Whether the handler exports `onTimer`. A unit test of one function cannot tell. */
  hasTimerFunction: true,

  /** @type {((metric: Metric, value: number, labels: [string, string][]) => void) | undefined} */
  measure: undefined,

  /** @type {(level: Level, message: string, fields: [name: string, json: string][]) => void} */
  log: (level, message, fields) => console[level](lineOf(message, fields)),

  /**
   * It may also throw.
   * @type {(statement: import("./db.js").Statement, signal: AbortSignal | null | undefined, resolve: (rows: any) => void, reject: (error: unknown) => void) => void}
   */
  query: () => {
    throw new DbError("there is no database here; call the handler with run()", "denied");
  },

  /** @type {((params: readonly unknown[]) => unknown[]) | undefined} */
  copyParams: undefined,

  /**
   * The frames of a stack, as `name (file:line)`.
   * @param {string} stack
   */
  frames: (stack) => stack.split("\n").flatMap((line) => /^\s+at (.*)/.exec(line)?.[1] ?? []),
};

/**
 * A log line for where there is no host.
 * @param {string} message
 * @param {[string, string][]} fields
 */
export function lineOf(message, fields) {
  return [message, ...fields.map(([name, json]) => `${name}=${json}`)].join(" ");
}
