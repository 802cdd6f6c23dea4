/** Throw it to try again. This spends one of `max_attempts`. */
export class Retry extends Error {
  /**
   * @param {string} reason
   * @param {{ afterMs?: number }} [options] With no `afterMs`, the configured backoff applies.
   */
  constructor(reason, { afterMs } = {}) {
    super(reason);
    this.name = "Retry";
    this.afterMs = delay(afterMs);
  }
}

/** Throw it when the downstream asked for a pause. This spends no attempt. */
export class Throttled extends Retry {
  name = "Throttled";
}

/** Throw it when no further attempt can succeed, so that the host gives up at once. */
export class Reject extends Error {
  name = "Reject";
}

const DENIED = "HTTP-request-denied";

/** What `fetch` throws when no whole response came. */
export class HttpError extends TypeError {
  /**
   * @param {string} code Such as "HTTP-response-timeout". The guide lists them.
   * @param {{ method: string, url: string }} [request]
   * @param {string} [detail]
   */
  constructor(code, request, detail) {
    detail ??=
      code === DENIED ? "the host denied the request; check the processor's allow_http" : "";
    // Only the origin, since a path or a query may hold a secret.
    const what = request ? `${request.method} ${new URL(request.url).origin} failed: ` : "";
    super(`${what}${code}${detail && ` (${detail})`}`);
    this.name = "HttpError";
    this.code = code;
    this.denied = code === DENIED;
  }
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
  constructor(message, code = "failed") {
    super(message);
    this.name = "DbError";
    this.code = code;
    /** The server's code for the error, if the server refused the query. */
    this.sqlstate = /\(SQLSTATE ([0-9A-Z]{5})\)$/.exec(message)?.[1];
  }
}

/** @param {number | undefined} ms */
export function delay(ms) {
  if (ms === undefined) return undefined;
  if (typeof ms !== "number" || Number.isNaN(ms)) throw new TypeError("afterMs is not a number");
  // A delay computed from a deadline may already be over.
  return Math.round(Math.min(Math.max(ms, 0), Number.MAX_SAFE_INTEGER));
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
