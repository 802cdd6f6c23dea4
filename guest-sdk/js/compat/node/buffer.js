// `node:buffer`. The `buffer` package lacks base64url, and its UTF-8 and base64 are slow and treat
// bad input otherwise than Node, so those go through the engine.

import { Buffer as Portable } from "buffer/index.js";

import { define } from "../define.js";

/** @type {any} Its own types know nothing of the encodings that are added here. */
const Buffer = Portable;
const { from, byteLength, isEncoding } = Buffer;
const { toString, write, fill, indexOf, lastIndexOf } = Buffer.prototype;
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {unknown} encoding */
function nameOf(encoding) {
  return typeof encoding === "string" && encoding
    ? encoding.toLowerCase().replace("-", "")
    : "utf8";
}

/**
 * Gives nothing if it is not text in one of the encodings that are handled here.
 * @param {unknown} text
 * @param {unknown} encoding
 */
function encode(text, encoding) {
  if (typeof text !== "string") return undefined;
  const name = nameOf(encoding);
  if (name === "utf8") return encoder.encode(text);
  if (name === "hex") return Uint8Array.fromHex(/^(?:[\da-f]{2})*/i.exec(text)?.[0] ?? "");
  if (name !== "base64" && name !== "base64url") return undefined;
  // Node takes either alphabet, skips other characters, and stops at padding.
  const digits = text
    .split("=", 1)[0]
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z\d+/]/g, "");
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

define(Buffer, {
  from(
    /** @type {unknown} */ value,
    /** @type {unknown} */ encoding,
    /** @type {unknown} */ length,
  ) {
    const bytes = encode(value, encoding);
    return bytes ? Object.setPrototypeOf(bytes, Buffer.prototype) : from(value, encoding, length);
  },
  byteLength: (/** @type {unknown} */ value, /** @type {unknown} */ encoding) =>
    encode(value, encoding)?.length ?? byteLength(value, encoding),
  isEncoding: (/** @type {unknown} */ name) => nameOf(name) === "base64url" || isEncoding(name),
});

define(Buffer.prototype, {
  toString(/** @type {unknown} */ encoding, start = 0, end = Infinity) {
    const bytes = Uint8Array.prototype.subarray.call(this, Math.max(start, 0), Math.max(end, 0));
    const name = nameOf(encoding);
    if (name === "utf8") return decoder.decode(bytes);
    if (name === "hex") return bytes.toHex();
    if (name === "base64") return bytes.toBase64();
    if (name === "base64url") return bytes.toBase64({ alphabet: name, omitPadding: true });
    return toString.call(bytes, encoding);
  },
});

// The package's base64 takes either alphabet.
for (const [name, method] of Object.entries({ write, fill, indexOf, lastIndexOf })) {
  define(Buffer.prototype, {
    [name](/** @type {unknown} */ value, /** @type {unknown[]} */ ...rest) {
      return method.call(this, value, ...rest.map((arg) => (arg === "base64url" ? "base64" : arg)));
    },
  });
}

const { atob, btoa, Blob, File } = globalThis;
export { Blob, Buffer, File, atob, btoa };
