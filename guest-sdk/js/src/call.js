// Turns what a handler returns or throws into outcomes, alike in the sandbox and in tests.

import { fixForAbsent } from "./absent.js";
import { DbError, HttpError, Reject, Retry, Throttled } from "./errors.js";
import { BARE_ACK, Outcome, reject, retry } from "./outcome.js";
import { runtime } from "./runtime.js";

/** @typedef {import("./record.js").KafkaRecord} KafkaRecord */
/** @typedef {(record: KafkaRecord) => Outcome | void | Promise<Outcome | void>} Handler */
/** @typedef {(timer: import("./timer.js").Timer) => ReturnType<Handler>} TimerHandler */
/** @typedef {(Outcome | undefined)[] | void} Outcomes */
/** @typedef {(records: KafkaRecord[]) => Outcomes | Promise<Outcomes>} BatchHandler */

// The host cuts a reason to 1,024 bytes, and the stack must still fit.
const MAX_MESSAGE = 400;
const MAX_FRAMES = 12;
/** The other failures of a query may come from one record's parameters. */
const DB_CODES_FOR_ALL = ["denied", "timeout", "dropped", "unavailable"];

/**
 * @template Input A record or a timer.
 * @param {(input: Input) => ReturnType<Handler>} handle
 * @param {Input} input
 */
export async function call(handle, input) {
  try {
    const result = handle(input);
    return toOutcome(result instanceof Outcome ? result : await result);
  } catch (error) {
    return failure(error);
  }
}

/**
 * Calls `handle` for each record of a batch in turn. What one throws decides that record alone.
 * @param {Handler} handle
 * @param {KafkaRecord[]} records
 */
export async function each(handle, records) {
  const outcomes = [];
  for (const record of records) outcomes.push(await call(handle, record));
  return outcomes;
}

/**
 * @param {BatchHandler} handle
 * @param {KafkaRecord[]} records
 * @returns {Promise<Outcome[]>}
 */
export async function callBatch(handle, records) {
  const count = records.length;
  try {
    return toOutcomes(await handle(records), count);
  } catch (error) {
    if (splitsBatch(error, count)) throw error;
    return Array(count).fill(failure(error));
  }
}

/**
 * @param {unknown} results What a batch handler gave.
 * @param {number} count
 * @returns {Outcome[]}
 */
export function toOutcomes(results, count) {
  if (results === undefined) return Array(count).fill(BARE_ACK);
  if (!Array.isArray(results)) throw new TypeError("handleBatch must return an array or nothing");
  return Array.from(results, toOutcome);
}

/**
 * Whether one record may be to blame. A trap has the host split the batch until it stands alone.
 * @param {unknown} error
 * @param {number} count
 */
export function splitsBatch(error, count) {
  return count > 1 && !concernsAll(error);
}

/** @param {unknown} error */
function concernsAll(error) {
  if (error instanceof DOMException) return error.name === "TimeoutError";
  if (error instanceof DbError) return DB_CODES_FOR_ALL.includes(error.code);
  return error instanceof Retry || error instanceof HttpError;
}

/** @param {unknown} result */
export function toOutcome(result) {
  if (result instanceof Outcome) return result;
  if (result === undefined) return BARE_ACK;
  const kind = result === null ? "null" : typeof result;
  throw new TypeError(`the handler returned ${kind}; return ack(), retry(), reject() or nothing`);
}

/** @param {unknown} error */
export function failure(error) {
  if (error instanceof Retry) {
    return retry(error, { afterMs: error.afterMs, throttled: error instanceof Throttled });
  }
  return error instanceof Reject ? reject(error) : retry(describe(error));
}

/**
 * The message, then the stack.
 * @param {unknown} error
 */
export function describe(error) {
  if (!(error instanceof Error)) return headline(error);
  const frames = runtime.frames(String(error.stack ?? "")).slice(0, MAX_FRAMES);
  const cause = error.cause === undefined ? [] : [`caused by ${headline(error.cause)}`];
  const first = headline(error);
  return [first, ...fixForAbsent(first), ...frames.map((frame) => `  at ${frame}`), ...cause].join(
    "\n",
  );
}

/** @param {unknown} thrown */
function headline(thrown) {
  try {
    const plain = typeof thrown === "object" && !(thrown instanceof Error);
    return (plain ? JSON.stringify(thrown) : String(thrown)).slice(0, MAX_MESSAGE);
  } catch {
    return "a thrown value with no text";
  }
}
