import { Buffer } from "./buffer.js";

/**
 * What Node's modules take as data, as bytes.
 * @param {unknown} data
 * @param {string} [encoding]
 * @returns {Uint8Array}
 */
export function bytesOf(data, encoding) {
  if (typeof data === "string") return Buffer.from(data, encoding);
  if (ArrayBuffer.isView(data))
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw new TypeError(`expected a string, a Buffer or a typed array, not ${typeof data}`);
}
