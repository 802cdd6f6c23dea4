/** @param {number | undefined} ms */
export function delay(ms: number | undefined): number | undefined;
/** @param {unknown} error */
export function messageOf(error: unknown): string;
/** Throw it to try again. This spends one of `max_attempts`. */
export class Retry extends Error {
    /**
     * @param {string} reason
     * @param {{ afterMs?: number }} [options] With no `afterMs`, the configured backoff applies.
     */
    constructor(reason: string, { afterMs }?: {
        afterMs?: number;
    });
    afterMs: number | undefined;
}
/** Throw it when the downstream asked for a pause. This spends no attempt. */
export class Throttled extends Retry {
}
/** Throw it when no further attempt can succeed, so that the host gives up at once. */
export class Reject extends Error {
}
/** What `fetch` throws when no whole response came. */
export class HttpError extends TypeError {
    /**
     * @param {string} code Such as "HTTP-response-timeout". The guide lists them.
     * @param {{ method: string, url: string }} [request]
     * @param {string} [detail]
     */
    constructor(code: string, request?: {
        method: string;
        url: string;
    }, detail?: string);
    code: string;
    denied: boolean;
}
/**
 * @typedef {"denied" | "timeout" | "query-size" | "result-size" | "failed" | "dropped" | "unavailable"} DbErrorCode
 */
/** What `db.query` throws when the query fails. */
export class DbError extends Error {
    /**
     * @param {string} message It ends in `(SQLSTATE 22P02)` or the like if the server refused.
     * @param {DbErrorCode} [code]
     */
    constructor(message: string, code?: DbErrorCode);
    code: DbErrorCode;
    /** The server's code for the error, if the server refused the query. */
    sqlstate: string | undefined;
}
export type DbErrorCode = "denied" | "timeout" | "query-size" | "result-size" | "failed" | "dropped" | "unavailable";
