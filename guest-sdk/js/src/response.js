// Reading an HTTP response.

import { parseJson } from "./json.js";

const strictUtf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * How long the response's `Retry-After` asks to wait, be it in seconds or a date.
 * Gives `undefined` if there is none that can be read, which as `afterMs` is the usual backoff.
 * @param {Response} response
 * @returns {number | undefined}
 */
export function retryAfterMs(response) {
  const header = response.headers.get("retry-after")?.trim() ?? "";
  if (/^\d+(\.\d+)?$/.test(header)) return Math.round(Number(header) * 1000);
  // `Date.parse` would find a date in almost anything.
  if (!/\d\d:\d\d:\d\d/.test(header)) return undefined;
  // The oldest of HTTP's date formats ends with the year, and is in GMT too.
  const date = Date.parse(/:\d\d \d{4}$/.test(header) ? `${header} GMT` : header);
  return Number.isNaN(date) ? undefined : Math.max(date - Date.now(), 0);
}

/**
 * Makes `text()` heed a declared charset, and `json()` keep large integers.
 * @param {Response} response
 */
export function withBodyReaders(response) {
  const body = async () => new Uint8Array(await response.arrayBuffer());
  const text = async () => bodyText(await body(), response);
  const json = async () => bodyJson(await body(), response);
  const clone = () => withBodyReaders(Response.prototype.clone.call(response));
  return Object.defineProperties(response, {
    text: { value: text, configurable: true },
    json: { value: json, configurable: true },
    clone: { value: clone, configurable: true },
  });
}

/**
 * @param {Uint8Array} bytes
 * @param {Pick<Response, "headers">} response
 */
export function bodyText(bytes, response) {
  return decoderFor(bytes, response.headers.get("content-type") ?? "").decode(bytes);
}

/**
 * JSON is UTF-8 unless it cannot be: some servers declare Latin-1 for whatever they send.
 * @param {Uint8Array} bytes
 * @param {Pick<Response, "headers">} response
 */
export function bodyJson(bytes, response) {
  return parseJson(asUtf8(bytes) ?? bodyText(bytes, response));
}

/** @param {Uint8Array} bytes */
function asUtf8(bytes) {
  try {
    const text = strictUtf8.decode(bytes);
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

/**
 * A byte order mark outranks the declared charset, and an unknown charset is read as UTF-8.
 * @param {Uint8Array} bytes
 * @param {string} contentType
 */
function decoderFor([first, second, third], contentType) {
  if (first === 0xef && second === 0xbb && third === 0xbf) return new TextDecoder();
  if (first === 0xff && second === 0xfe) return new TextDecoder("utf-16le");
  if (first === 0xfe && second === 0xff) return new TextDecoder("utf-16be");
  try {
    return new TextDecoder(/;\s*charset\s*=\s*["']?([^\s"';]+)/i.exec(contentType)?.[1]);
  } catch {
    return new TextDecoder();
  }
}
