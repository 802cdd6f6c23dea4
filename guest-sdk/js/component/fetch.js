// `fetch`, over the host's `http` message. It resolves once the whole response has come.

import { HttpError } from "../src/errors.js";
import { HTTP } from "./http.js";
import { request } from "./requests.js";

const PLAIN_METHODS = new Set(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]);
/** The host would refuse them, and code that was written for Node sets some. */
const LEFT_TO_THE_HOST = new Set([
  "connection",
  "content-length",
  "host",
  "http2-settings",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "transfer-encoding",
  "upgrade",
]);
const INVALID_URL = "HTTP-request-URI-invalid";
const encoder = new TextEncoder();

/**
 * @param {string | URL | Request} input
 * @param {RequestInit} [init]
 * @returns {Promise<Response>}
 */
export function fetch(input, init) {
  if (!isPlain(input, init)) return fetchThroughRequest(input, init);
  return new Promise((resolve, reject) => {
    const body = /** @type {string | Uint8Array | null} */ (init?.body ?? null);
    const isText = typeof body === "string";
    const headers = init?.headers || isText ? new Headers(init?.headers) : undefined;
    if (isText && !headers?.has("content-type")) {
      headers?.set("content-type", "text/plain;charset=UTF-8");
    }
    const bytes = isText ? encoder.encode(body) : body;
    const message = outgoing(init?.method ?? "GET", input, headers, bytes);
    request(HTTP, message, init?.signal, resolve, reject);
  });
}

/**
 * Whether the arguments need nothing of the engine's Request, which is slow.
 * @param {string | URL | Request} input
 * @param {RequestInit} [init]
 * @returns {input is string | URL}
 */
function isPlain(input, init) {
  if (typeof input !== "string" && !(input instanceof URL)) return false;
  if (!init) return true;
  const { method = "GET", body = null } = init;
  if (!PLAIN_METHODS.has(method)) return false;
  if (body === null) return true;
  return (
    (typeof body === "string" || body instanceof Uint8Array) &&
    method !== "GET" &&
    method !== "HEAD"
  );
}

/** @type {typeof fetch} */
async function fetchThroughRequest(input, init) {
  const full = new Request(input, init);
  const signal = init?.signal ?? (input instanceof Request ? input.signal : undefined);
  const body = full.body && new Uint8Array(await full.arrayBuffer());
  const message = outgoing(full.method.toUpperCase(), full.url, full.headers, body);
  return await new Promise((resolve, reject) => request(HTTP, message, signal, resolve, reject));
}

/**
 * @param {string} method
 * @param {string | URL} address
 * @param {Headers | undefined} headers
 * @param {Uint8Array | null} body
 * @returns {import("./http.js").Outgoing}
 */
function outgoing(method, address, headers, body) {
  const { href } = new URL(address);
  // The parser has put the URL in its one spelling, so it can be read as text.
  if (!href.startsWith("http://") && !href.startsWith("https://")) {
    throw new HttpError(INVALID_URL, undefined, "not an http:// or https:// URL");
  }
  if (href.includes("@") && /^\w+:\/\/[^/]*@/.test(href)) {
    throw new HttpError(INVALID_URL, { method, url: href }, "the URL holds user-info");
  }
  const fragment = href.indexOf("#");
  const url = fragment < 0 ? href : href.slice(0, fragment);
  /** @type {[string, string][]} */
  const sent = [];
  headers?.forEach((value, name) => {
    if (isSent(name, value)) sent.push([name, value]);
  });
  return { method, url, headers: sent, body };
}

/**
 * The host decompresses a response only if the request names no encoding, and Node always does.
 * @param {string} name
 * @param {string} value
 */
function isSent(name, value) {
  if (name === "accept-encoding") return value.toLowerCase() === "identity";
  return !LEFT_TO_THE_HOST.has(name);
}
