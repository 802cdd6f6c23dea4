// `fetch` over `wasi:http`. The engine's own reports every failure as a bare "NetworkError", so
// that a denied origin looks like an outage.

import * as outgoingHandler from "wasi:http/outgoing-handler@0.2.10";
import { Fields, OutgoingBody, OutgoingRequest, httpErrorCode } from "wasi:http/types@0.2.10";

import { HttpError } from "../src/errors.js";
import { withBodyReaders } from "../src/response.js";
import { callNumber, calling, setImmediate } from "./timers.js";
import { abandoned, ready } from "./waiting.js";

/** @typedef {import("wasi:http/types@0.2.10").ErrorCode} ErrorCode */
/** @typedef {AbortSignal | null | undefined} Signal */

const READ_BYTES = 65536n;
const WITHOUT_BODY = [204, 205, 304];

/**
 * Reads the whole response before it resolves, so that no handle outlives it.
 * @param {string | URL | Request} input
 * @param {RequestInit} [init]
 */
export async function fetch(input, init) {
  // Parked, not refused, or a loop that retries after the handler returned would never end.
  if (!calling) await new Promise((resolve) => setImmediate(resolve));
  const startedIn = callNumber;
  const request = new Request(input, init);
  const signal = init?.signal ?? (input instanceof Request ? input.signal : undefined);
  const bytes = new Uint8Array(request.body ? await request.arrayBuffer() : []);
  signal?.throwIfAborted();
  if (!calling || callNumber !== startedIn) throw abandoned();

  using future = await send(request, bytes, signal);
  using arrived = future.subscribe();
  await ready(arrived, signal);
  const result = future.get().val;
  if (result.tag === "err") throw failure(result.val, request);

  using incoming = result.val;
  using fields = incoming.headers();
  const headers = new Headers();
  for (const [name, value] of fields.entries()) headers.append(name, fromLatin1(value));
  const status = incoming.status();
  const body = await read(incoming, request, signal);
  if (status < 200 || status > 599) {
    throw new HttpError("HTTP-protocol-error", request, `status ${status}`);
  }
  return respond(WITHOUT_BODY.includes(status) ? null : body, { status, headers }, request.url);
}

/**
 * The engine's Response has no `clone`, and no way to set `url`.
 * @param {Uint8Array<ArrayBuffer> | null} body
 * @param {ResponseInit} init
 * @param {string} url
 * @returns {Response}
 */
function respond(body, init, url) {
  return Object.defineProperties(withBodyReaders(new Response(body, init)), {
    url: { value: url },
    clone: { value: () => respond(body, init, url) },
  });
}

/**
 * @param {Request} request
 * @param {Uint8Array} bytes
 * @param {Signal} signal
 */
async function send(request, bytes, signal) {
  const outgoing = prepare(request, bytes.length);
  const body = outgoing.body();
  let future;
  let written = false;
  try {
    future = outgoingHandler.handle(outgoing, undefined);
    written = bytes.length === 0 || (await write(body, bytes, signal));
    return future;
  } catch (error) {
    if (!future) throw failure(payload(error), request);
    future[Symbol.dispose]();
    throw error;
  } finally {
    if (written) OutgoingBody.finish(body, undefined);
    else body[Symbol.dispose]();
  }
}

/**
 * @param {Request} request
 * @param {number} length
 */
function prepare(request, length) {
  const url = new URL(request.url);
  if (url.protocol !== "http:" && url.protocol !== "https:") {
    throw new HttpError("HTTP-request-URI-invalid", undefined, "not an http:// or https:// URL");
  }
  if (url.username || url.password) {
    throw new HttpError("HTTP-request-URI-invalid", request, "the URL holds user-info");
  }
  const outgoing = new OutgoingRequest(headerFields(request, length));
  try {
    outgoing.setMethod({ tag: "other", val: request.method.toUpperCase() });
    outgoing.setScheme({ tag: url.protocol === "https:" ? "HTTPS" : "HTTP" });
    outgoing.setAuthority(url.host);
    outgoing.setPathWithQuery(url.pathname + url.search);
  } catch {
    outgoing[Symbol.dispose]();
    throw new HttpError("HTTP-request-URI-invalid", request);
  }
  return outgoing;
}

/**
 * @param {Request} request
 * @param {number} length
 */
function headerFields(request, length) {
  const headers = [...request.headers].filter(([name, value]) => isSent(name, value));
  if (length > 0 || ["POST", "PUT", "PATCH"].includes(request.method.toUpperCase())) {
    headers.push(["content-length", String(length)]);
  }
  const fields = new Fields();
  for (const [name, value] of headers) {
    try {
      fields.append(name, toLatin1(value));
    } catch (error) {
      fields[Symbol.dispose]();
      const forbidden = payload(error).tag === "forbidden";
      const problem = forbidden ? "is the host's to set" : "is not valid in HTTP";
      throw new TypeError(`the header ${name} ${problem}`, { cause: error });
    }
  }
  return fields;
}

/**
 * The host decompresses a response only if the request names no encoding, and Node always does.
 * @param {string} name
 * @param {string} value
 */
function isSent(name, value) {
  if (name === "accept-encoding") return value.toLowerCase() === "identity";
  return name !== "content-length";
}

/**
 * False if the other side stopped reading. The response then says why.
 * @param {OutgoingBody} body
 * @param {Uint8Array} bytes
 * @param {Signal} signal
 */
async function write(body, bytes, signal) {
  using stream = body.write();
  using writable = stream.subscribe();
  for (let sent = 0; sent < bytes.length;) {
    await ready(writable, signal);
    try {
      const chunk = bytes.subarray(sent, sent + Number(stream.checkWrite()));
      stream.write(chunk);
      sent += chunk.length;
    } catch (error) {
      streamFailure(error);
      return false;
    }
  }
  return true;
}

/**
 * @param {import("wasi:http/types@0.2.10").IncomingResponse} incoming
 * @param {Request} request
 * @param {Signal} signal
 */
async function read(incoming, request, signal) {
  using body = incoming.consume();
  using stream = body.stream();
  using readable = stream.subscribe();
  const chunks = [];
  for (;;) {
    await ready(readable, signal);
    try {
      chunks.push(stream.read(READ_BYTES));
    } catch (error) {
      const code = streamFailure(error);
      if (code) throw failure(code, request);
      return concatenate(chunks);
    }
  }
}

/** @param {Uint8Array[]} chunks */
function concatenate(chunks) {
  const bytes = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, at);
    at += chunk.length;
  }
  return bytes;
}

/**
 * Drops the error's handle. Gives nothing for the stream's ordinary end.
 * @param {unknown} error
 * @returns {ErrorCode | undefined}
 */
function streamFailure(error) {
  const reason = /** @type {import("wasi:http/types@0.2.10").StreamError} */ (payload(error));
  if (reason.tag === "closed") return undefined;
  using cause = reason.val;
  return httpErrorCode(cause) ?? { tag: "HTTP-response-incomplete" };
}

/**
 * The `err` of a WIT result. Any other error is thrown on.
 * @param {unknown} error
 */
function payload(error) {
  const found = /** @type {{ payload?: ErrorCode }} */ (error).payload;
  if (!found) throw error;
  return found;
}

/**
 * @param {ErrorCode} code
 * @param {Request} request
 */
function failure({ tag, val }, request) {
  const detail = typeof val === "object" ? JSON.stringify(val) : val?.toString();
  return new HttpError(tag, request, detail);
}

/** @param {string} text */
function toLatin1(text) {
  return Uint8Array.from(text, (character) => character.charCodeAt(0));
}

/** @param {Uint8Array} bytes */
function fromLatin1(bytes) {
  return Reflect.apply(String.fromCharCode, null, bytes);
}
