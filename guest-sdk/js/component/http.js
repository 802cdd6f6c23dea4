// An HTTP request, as one kind of request to the host.

import { HttpError } from "../src/errors.js";
import { readResponse } from "./events.js";
import { sayHttp } from "./messages.js";
import { DROPPED } from "./requests.js";
import { FetchedResponse } from "./response.js";

/** @typedef {Parameters<typeof sayHttp>[2]} Outgoing */

const DENIED = 1;
const INVALID = 6;
/** @type {Record<number, string>} The `code` of an `HttpError`, for the host's error codes. */
const CODES = {
  [DENIED]: "HTTP-request-denied",
  2: "HTTP-response-timeout",
  3: "HTTP-request-body-size",
  4: "HTTP-response-body-size",
  [DROPPED]: "HTTP-request-dropped",
};

/** @type {import("./requests.js").Kind<Outgoing, { method: string, url: string }>} */
export const HTTP = {
  say(task, number, outgoing) {
    sayHttp(task, number, outgoing);
    return { method: outgoing.method, url: outgoing.url };
  },

  toResult(event, request) {
    const parts = readResponse(event);
    if (parts.status < 200 || parts.status > 599) {
      throw new HttpError("HTTP-protocol-error", request, `status ${parts.status}`);
    }
    return new FetchedResponse(request.url, parts);
  },

  toError(code, text, request) {
    // Not an `HttpError`: one record of a batch may be to blame.
    if (code === INVALID) return new TypeError(text);
    const detail = code === DENIED ? undefined : text;
    return new HttpError(CODES[code] ?? "internal-error", request, detail);
  },
};
