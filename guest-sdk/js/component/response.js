// What `fetch` gives. The engine's Response is slow to make and to read, so this one makes it only
// for a caller that wants the body as a stream, a Blob or a form.

import { bodyJson, bodyText } from "../src/response.js";
import { unpackHeaders } from "./events.js";

/** @typedef {ReturnType<typeof import("./events.js").readResponse>} Parts */

/**
 * @typedef {object} State
 * @property {string} url
 * @property {Parts} parts
 * @property {boolean} [used]
 * @property {Headers} [headers]
 * @property {Response} [full] The engine's. Once there is one, the body is read from it.
 */

const WITHOUT_BODY = [204, 205, 304];
// The engine is several times slower with private fields.
const STATE = Symbol("state");

/** @implements {Response} */
export class FetchedResponse {
  /**
   * @param {string} url
   * @param {Parts} parts
   */
  constructor(url, parts) {
    /** @type {State} */
    this[STATE] = { url, parts };
  }

  get url() {
    return this[STATE].url;
  }

  get status() {
    return this[STATE].parts.status;
  }

  get ok() {
    return this[STATE].parts.status < 300;
  }

  get statusText() {
    return "";
  }

  /** @returns {ResponseType} */
  get type() {
    return "default";
  }

  get redirected() {
    return false;
  }

  get headers() {
    const state = this[STATE];
    return (state.headers ??= new Headers(unpackHeaders(state.parts.headers)));
  }

  get body() {
    return full(this).body;
  }

  get bodyUsed() {
    const state = this[STATE];
    return Boolean(state.used || state.full?.bodyUsed);
  }

  bytes() {
    return read(this, (bytes) => bytes.slice());
  }

  arrayBuffer() {
    return read(this, (bytes) => bytes.slice().buffer);
  }

  text() {
    return read(this, bodyText);
  }

  json() {
    return read(this, bodyJson);
  }

  blob() {
    return full(this).blob();
  }

  formData() {
    return full(this).formData();
  }

  /** @returns {Response} */
  clone() {
    return new FetchedResponse(this.url, this[STATE].parts);
  }
}
Object.setPrototypeOf(FetchedResponse.prototype, Response.prototype);

/**
 * @template T
 * @param {FetchedResponse} response
 * @param {(bytes: Uint8Array<ArrayBuffer>, response: Response) => T} convert
 * @returns {Promise<T>}
 */
async function read(response, convert) {
  const state = response[STATE];
  if (state.full) return convert(new Uint8Array(await state.full.arrayBuffer()), response);
  if (state.used) throw new TypeError("the body has already been read");
  state.used = !WITHOUT_BODY.includes(state.parts.status);
  return convert(state.parts.body, response);
}

/** @param {FetchedResponse} response */
function full(response) {
  const state = response[STATE];
  if (state.full) return state.full;
  const { status, body } = state.parts;
  const { headers } = response;
  state.full = new Response(WITHOUT_BODY.includes(status) ? null : body, { status, headers });
  if (state.used) state.full.arrayBuffer();
  return state.full;
}
