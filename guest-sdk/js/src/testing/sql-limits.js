// The host's limits on statements and queries. docs/postgres.md lists them.

import { DbError } from "../errors.js";

/** @typedef {import("../db.js").Statement} Statement */

const MAX_STATEMENTS = 1000;
const MAX_QUERIES = 1000;
const MAX_SQL_BYTES = 1 << 20;
const MAX_PARAMS = 65_535;
const READS = ["select", "with", "values", "table"];
const WRITES = [...READS, "insert", "update", "delete", "merge", "call"];

/**
 * Why the host would refuse an outcome's statements, if it would.
 * @param {Statement[]} statements
 */
export function statementsProblem(statements) {
  if (statements.length > MAX_STATEMENTS) {
    return `the outcome has ${statements.length} statements, and may have ${MAX_STATEMENTS}`;
  }
  for (const [index, statement] of statements.entries()) {
    const problem =
      sizeProblem(statement) ?? textProblem(statement, WRITES) ?? paramsProblem(statement);
    if (problem) return `statement ${index + 1} ${problem}`;
  }
  return undefined;
}

/**
 * What the host would answer without asking the server, if anything.
 * @param {Statement} query
 * @param {number} count How many the call has made, with this one.
 */
export function queryRefusal(query, count) {
  if (count > MAX_QUERIES) return new DbError(`a call may make ${MAX_QUERIES} queries`);
  const size = sizeProblem(query);
  if (size) return new DbError(`the query ${size}`, "query-size");
  const text = textProblem(query, READS);
  if (text) return new DbError(`the query ${text}`, "denied");
  const params = paramsProblem(query);
  return params ? new DbError(`the query ${params}`) : undefined;
}

/** @param {Statement} statement */
function sizeProblem({ sql }) {
  const { length } = new TextEncoder().encode(sql);
  if (length <= MAX_SQL_BYTES) return undefined;
  return `has ${length} bytes of SQL, and may have ${MAX_SQL_BYTES}`;
}

/** @param {Statement} statement */
function paramsProblem({ params = [] }) {
  if (params.length <= MAX_PARAMS) return undefined;
  return `has ${params.length} parameters, and may have ${MAX_PARAMS}`;
}

/**
 * @param {Statement} statement
 * @param {string[]} words
 */
function textProblem({ sql }, words) {
  if (sql.includes("\0")) return "has a NUL in its SQL";
  if (words.includes(firstWord(sql).toLowerCase())) return undefined;
  const fix = words === READS ? "; to write, use db.execute" : "";
  return `must begin with one of ${words.join(", ")}${fix}`;
}

/**
 * Skips spaces, parentheses and comments, which nest.
 * @param {string} sql
 */
function firstWord(sql) {
  let depth = 0;
  for (let at = 0; at < sql.length; at++) {
    const pair = sql.slice(at, at + 2);
    if (pair === "/*" || (pair === "*/" && depth > 0)) {
      depth += pair === "/*" ? 1 : -1;
      at++;
    } else if (depth > 0) {
      continue;
    } else if (pair === "--") {
      while (at < sql.length && !"\r\n".includes(sql[at])) at++;
    } else if (!" \t\r\n\f(".includes(sql[at])) {
      return sql.slice(at).split(/\W/, 1)[0];
    }
  }
  return "";
}
