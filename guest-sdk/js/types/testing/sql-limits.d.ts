/**
 * Why the host would refuse an outcome's statements, if it would.
 * @param {Statement[]} statements
 */
export function statementsProblem(statements: Statement[]): string | undefined;
/**
 * What the host would answer without asking the server, if anything.
 * @param {Statement} query
 * @param {number} count How many the call has made, with this one.
 */
export function queryRefusal(query: Statement, count: number): DbError | undefined;
export type Statement = import("../db.js").Statement;
import { DbError } from "../errors.js";
