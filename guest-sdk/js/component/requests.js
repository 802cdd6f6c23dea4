// The HTTP requests that the host is making for this instance.

import { HttpError } from "../src/errors.js";
import { readErrorText, readResponse } from "./events.js";
import { sayAbort, sayHttp } from "./messages.js";
import { FetchedResponse } from "./response.js";
import { penstockRunning } from "./tasks.js";
import { setTimeout } from "./timers.js";

/** @typedef {Parameters<typeof sayHttp>[2]} Outgoing */

/**
 * @typedef {object} Open
 * @property {import("./tasks.js").Task} task
 * @property {string} method
 * @property {string} url
 * @property {(response: Response) => void} resolve
 * @property {(error: unknown) => void} reject
 * @property {AbortSignal | null | undefined} signal
 * @property {(() => void) | undefined} abort
 */

const DENIED = 1;
const INVALID = 6;
const DROPPED = 7;
/** @type {Record<number, string>} The `code` of an `HttpError`, for the host's error codes. */
const CODES = {
  [DENIED]: "HTTP-request-denied",
  2: "HTTP-response-timeout",
  3: "HTTP-request-body-size",
  4: "HTTP-response-body-size",
  [DROPPED]: "HTTP-request-dropped",
};
const MAX_NUMBER = 2 ** 30;
/** Refusing at once would let a loop that retries hold the instance for ever. */
const REFUSAL_MS = 10;

/** @type {Map<number, Open>} */
const open = new Map();
let lastNumber = 0;

/**
 * @param {Outgoing} outgoing
 * @param {Open["signal"]} signal
 * @param {Open["resolve"]} resolve
 * @param {Open["reject"]} reject
 */
export function request(outgoing, signal, resolve, reject) {
  signal?.throwIfAborted();
  const task = penstockRunning;
  if (task.cancelled) {
    setTimeout(
      reject,
      REFUSAL_MS,
      new HttpError(CODES[DROPPED], outgoing, "the call was cancelled"),
    );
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
  sayHttp(task.id, number, outgoing);
  task.requests = (task.requests ?? 0) + 1;
  const { method, url } = outgoing;
  open.set(number, { task, method, url, resolve, reject, signal, abort });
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
  if (code !== 0) {
    // The host drops a request before its task ends only to cancel that.
    if (code === DROPPED && found.task.id !== 0) found.task.cancelled = true;
    return found.reject(toError(code, readErrorText(event), found));
  }
  const parts = readResponse(event);
  if (parts.status < 200 || parts.status > 599) {
    return found.reject(new HttpError("HTTP-protocol-error", found, `status ${parts.status}`));
  }
  found.resolve(new FetchedResponse(found.url, parts));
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

/**
 * @param {number} code
 * @param {string} text
 * @param {Open} request
 */
function toError(code, text, request) {
  // Not an `HttpError`: one record of a batch may be to blame.
  if (code === INVALID) return new TypeError(text);
  return new HttpError(
    CODES[code] ?? "internal-error",
    request,
    code === DENIED ? undefined : text,
  );
}
