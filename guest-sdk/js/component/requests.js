// The HTTP requests and queries that the host is making for this instance.

import { readErrorText } from "./events.js";
import { sayAbort } from "./messages.js";
import { penstockRunning } from "./tasks.js";
import { setTimeout } from "./timers.js";

/**
 * What differs between an HTTP request and a query.
 * @template {Kept} Outgoing
 * @template Kept What an open one keeps, so that its body can be freed.
 * @typedef {object} Kind
 * @property {(task: number, number: number, outgoing: Outgoing) => Kept} say
 * @property {(event: number, kept: Kept) => unknown} toResult It may throw.
 * @property {(code: number, text: string, kept: Kept) => Error} toError
 */

/**
 * @typedef {object} Open
 * @property {import("./tasks.js").Task} task
 * @property {Kind<any, any>} kind
 * @property {unknown} kept
 * @property {(result: any) => void} resolve
 * @property {(error: unknown) => void} reject
 * @property {AbortSignal | null | undefined} signal
 * @property {(() => void) | undefined} abort
 */

export const DROPPED = 7;
const MAX_NUMBER = 2 ** 30;
/** Refusing at once would let a loop that retries hold the instance for ever. */
const REFUSAL_MS = 10;

/** @type {Map<number, Open>} */
const open = new Map();
let lastNumber = 0;

/**
 * @template {Kept} Outgoing
 * @template Kept
 * @param {Kind<Outgoing, Kept>} kind
 * @param {Outgoing} outgoing
 * @param {Open["signal"]} signal
 * @param {Open["resolve"]} resolve
 * @param {Open["reject"]} reject
 */
export function request(kind, outgoing, signal, resolve, reject) {
  signal?.throwIfAborted();
  const task = penstockRunning;
  if (task.cancelled) {
    setTimeout(reject, REFUSAL_MS, kind.toError(DROPPED, "the call was cancelled", outgoing));
    return;
  }
  const number = (lastNumber = (lastNumber % MAX_NUMBER) + 1);
  let abort;
  if (signal) {
    abort = () => {
      if (close(number)) sayAbort(number);
      reject(signal.reason);
    };
    signal.addEventListener("abort", abort);
  }
  const kept = kind.say(task.id, number, outgoing);
  task.requests = (task.requests ?? 0) + 1;
  open.set(number, { task, kind, kept, resolve, reject, signal, abort });
}

/**
 * @param {number} number
 * @param {number} code
 * @param {number} event Its position.
 */
export function answer(number, code, event) {
  // An earlier event of this turn may have aborted it.
  const found = close(number);
  if (!found) return;
  const { task, kind, kept } = found;
  if (code !== 0) {
    // The host drops a request before its task ends only to cancel that.
    if (code === DROPPED && task.id !== 0) task.cancelled = true;
    return found.reject(kind.toError(code, readErrorText(event), kept));
  }
  try {
    found.resolve(kind.toResult(event, kept));
  } catch (error) {
    found.reject(error);
  }
}

/** @param {number} number */
function close(number) {
  const found = open.get(number);
  if (!found) return undefined;
  open.delete(number);
  found.task.requests = (found.task.requests ?? 0) - 1;
  if (found.abort) found.signal?.removeEventListener("abort", found.abort);
  return found;
}
