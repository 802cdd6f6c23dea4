/**
 * Stands in for the host during one call.
 * @param {FakeDb} db
 * @returns {typeof import("../runtime.js").runtime.query}
 */
export function answeringFrom(db: FakeDb): typeof import("../runtime.js").runtime.query;
/**
 * @param {import("../db.js").Statement} statement
 * @returns {SeenStatement}
 */
export function seen({ sql, params, expectRows }: import("../db.js").Statement): SeenStatement;
/**
 * The handler may change them after it has passed them.
 * @param {readonly unknown[]} params
 * @returns {unknown[]}
 */
export function copyParams(params: readonly unknown[]): unknown[];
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
    queries: SeenStatement[];
    /**
     * @param {string} sql Line breaks and indentation need not match.
     * @param {DbReply} reply
     */
    on(sql: string, reply: DbReply): this;
    /**
     * @param {SeenStatement} query
     * @returns {Promise<Rows>}
     */
    answer(query: SeenStatement): Promise<Rows>;
    #private;
}
export type Rows = readonly object[];
export type DbReply = Rows | Error | ((params: any[]) => Rows | Promise<Rows>);
/**
 * A query or a statement. Its parameters are as the handler gave them, but JSON has been through
 * its text.
 */
export type SeenStatement = {
    sql: string;
    params: unknown[];
    expectRows?: number;
};
