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
