/**
 * How long the response's `Retry-After` asks to wait, be it in seconds or a date.
 * Gives `undefined` if there is none that can be read, which as `afterMs` is the usual backoff.
 * @param {Response} response
 * @returns {number | undefined}
 */
export function retryAfterMs(response: Response): number | undefined;
/**
 * Makes `text()` heed a declared charset, and `json()` keep large integers.
 * @param {Response} response
 */
export function withBodyReaders(response: Response): Response;
/**
 * @param {Uint8Array} bytes
 * @param {Pick<Response, "headers">} response
 */
export function bodyText(bytes: Uint8Array, response: Pick<Response, "headers">): string;
/**
 * JSON is UTF-8 unless it cannot be: some servers declare Latin-1 for whatever they send.
 * @param {Uint8Array} bytes
 * @param {Pick<Response, "headers">} response
 */
export function bodyJson(bytes: Uint8Array, response: Pick<Response, "headers">): any;
