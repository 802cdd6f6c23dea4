import { toParamsJson } from "./params.js";
import { runtime } from "./runtime.js";

/** Where a record or a timer keeps its call, its place in a batch, and its `db` once used. */
export const CALL = Symbol("call");
export const PLACE = Symbol("place");
const DB = Symbol("db");

/**
 * @typedef {object} Statement
 * @property {string} sql
 * @property {string} paramsJson
 * @property {unknown[]} [params] A copy, in a unit test only.
 * @property {number} [expectRows]
 */

/**
 * @typedef {object} Call
 * @property {number} id 0 once it has ended.
 * @property {(Statement[] | undefined)[]} [statements] Its records', if any has one.
 */

/** @typedef {{ [CALL]?: Call, [PLACE]?: number }} Owner */

/** One more would mean "absent" to the host. */
const MAX_EXPECTED_ROWS = 2 ** 32 - 2;

/** The processor's PostgreSQL database. Parameters fill `$1`, `$2` and so on. */
export class Db {
  #owner;

  /** @param {Owner} owner */
  constructor(owner) {
    this.#owner = owner;
  }

  /**
   * Reads now, and gives an object for each row. `Row` is not checked.
   * @template [Row=Record<string, unknown>]
   * @param {string} sql
   * @param {readonly unknown[]} [params]
   * @param {{ signal?: AbortSignal | null }} [options]
   * @returns {Promise<Row[]>}
   */
  query(sql, params = [], options = {}) {
    return new Promise((resolve, reject) => {
      const statement = toStatement("query", sql, params);
      checkOptions("query", options, "signal");
      runtime.query(statement, options.signal, resolve, reject);
    });
  }

  /**
   * Queues a write, which the host makes only if the call acks.
   * @param {string} sql
   * @param {readonly unknown[]} [params]
   * @param {{ expectRows?: number }} [options] How many rows it must affect.
   */
  execute(sql, params = [], options = {}) {
    const statement = toStatement("execute", sql, params);
    checkOptions("execute", options, "expectRows");
    if (options.expectRows !== undefined) statement.expectRows = toRowCount(options.expectRows);
    const call = this.#owner[CALL];
    if (!call?.id) {
      throw new Error("db.execute was used outside its call; await the code that uses it");
    }
    ((call.statements ??= [])[this.#owner[PLACE] ?? 0] ??= []).push(statement);
  }
}

/**
 * @param {any} owner A record or a timer.
 * @returns {Db}
 */
export function dbOf(owner) {
  return (owner[DB] ??= new Db(owner));
}

/**
 * @param {string} method
 * @param {string} sql
 * @param {readonly unknown[]} params
 * @returns {Statement}
 */
function toStatement(method, sql, params) {
  if (typeof sql !== "string") throw new TypeError(`db.${method} takes its SQL as a string`);
  if (!sql.isWellFormed()) throw new TypeError("the SQL has half of a surrogate pair");
  if (!Array.isArray(params)) {
    throw new TypeError(`the parameters must be an array; write db.${method}(sql, [a, b])`);
  }
  return { sql, paramsJson: toParamsJson(params), params: runtime.copyParams?.(params) };
}

/**
 * @param {string} method
 * @param {unknown} options
 * @param {string} known
 */
function checkOptions(method, options, known) {
  const fix = () => `write db.${method}(sql, [a, b], { ${known} })`;
  // A signal has no keys of its own, and would pass for no options.
  if (Object.prototype.toString.call(options) !== "[object Object]") {
    throw new TypeError(`the options must be a plain object; ${fix()}`);
  }
  for (const name in /** @type {object} */ (options)) {
    if (name !== known) throw new TypeError(`db.${method} has no option ${name}; ${fix()}`);
  }
}

/** @param {number} count */
function toRowCount(count) {
  if (Number.isInteger(count) && count >= 0 && count <= MAX_EXPECTED_ROWS) return count;
  const Problem = typeof count === "number" ? RangeError : TypeError;
  throw new Problem(`expectRows must be a whole number from 0 to ${MAX_EXPECTED_ROWS}`);
}
