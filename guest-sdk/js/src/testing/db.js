import { DbError } from "../errors.js";
import { parseJson, toJson } from "../json.js";
import { Json } from "../params.js";
import { queryRefusal } from "./sql-limits.js";

/** @typedef {readonly object[]} Rows */
/** @typedef {Rows | Error | ((params: any[]) => Rows | Promise<Rows>)} DbReply */

/**
 * A query or a statement. Its parameters are as the handler gave them, but JSON has been through
 * its text.
 * @typedef {{ sql: string, params: unknown[], expectRows?: number }} SeenStatement
 */

/** Answers the queries that `on` names, and denies the rest. */
export class FakeDb {
  /** @type {SeenStatement[]} */
  queries = [];
  /** @type {Map<string, DbReply>} */
  #replies = new Map();

  /**
   * @param {string} sql Line breaks and indentation need not match.
   * @param {DbReply} reply
   */
  on(sql, reply) {
    this.#replies.set(onOneLine(sql), reply);
    return this;
  }

  /**
   * @param {SeenStatement} query
   * @returns {Promise<Rows>}
   */
  async answer(query) {
    this.queries.push(query);
    const sql = onOneLine(query.sql);
    const reply = this.#replies.get(sql);
    if (reply === undefined) {
      throw new DbError(`no fake rows for "${sql}"; give them with FakeDb's on()`, "denied");
    }
    if (reply instanceof Error) throw reply;
    const rows = typeof reply === "function" ? await reply(query.params) : reply;
    if (!Array.isArray(rows)) throw new TypeError(`the fake rows for "${sql}" are not an array`);
    return structuredClone(rows);
  }
}

/**
 * Stands in for the host during one call.
 * @param {FakeDb} db
 * @returns {typeof import("../runtime.js").runtime.query}
 */
export function answeringFrom(db) {
  let count = 0;
  return (statement, signal, resolve, reject) => {
    signal?.throwIfAborted();
    const refusal = queryRefusal(statement, ++count);
    if (refusal) throw refusal;
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    db.answer(seen(statement))
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  };
}

/**
 * @param {import("../db.js").Statement} statement
 * @returns {SeenStatement}
 */
export function seen({ sql, params = [], expectRows }) {
  return expectRows === undefined ? { sql, params } : { sql, params, expectRows };
}

/**
 * The handler may change them after it has passed them.
 * @param {readonly unknown[]} params
 * @returns {unknown[]}
 */
export function copyParams(params) {
  return params.map((value) => {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return copyParams(value);
    // A Buffer's own `slice` makes no copy.
    if (value instanceof Uint8Array) return Uint8Array.prototype.slice.call(value);
    if (value instanceof ArrayBuffer || value instanceof Date) return structuredClone(value);
    const copy = parseJson(String(toJson(value)));
    return value instanceof Json ? new Json(copy) : copy;
  });
}

/** @param {string} sql */
function onOneLine(sql) {
  return sql.trim().replace(/\s+/g, " ");
}
