// `db.query`, over the host's `query` message.

import { DbError } from "../src/errors.js";
import { readResponse } from "./events.js";
import { sayQuery } from "./messages.js";
import { DROPPED, request } from "./requests.js";
import { readRows } from "./rows.js";

/** @type {Record<number, import("../src/errors.js").DbErrorCode>} By the host's error code. */
const CODES = {
  1: "denied",
  2: "timeout",
  3: "query-size",
  4: "result-size",
  [DROPPED]: "dropped",
  8: "unavailable",
};

/** @type {import("./requests.js").Kind<import("../src/db.js").Statement, unknown>} */
const QUERY = {
  say: sayQuery,
  toResult: (event) => readRows(readResponse(event).body),
  toError: (code, text) => new DbError(text, CODES[code]),
};

/** @type {typeof import("../src/runtime.js").runtime.query} */
export function query(statement, signal, resolve, reject) {
  request(QUERY, statement, signal, resolve, reject);
}
