// `node:zlib`: gzip and deflate of whole buffers.

import * as pako from "pako";

import { unsupported } from "../unsupported.js";
import { Buffer } from "./buffer.js";
import { bytesOf } from "./bytes.js";

const OPTIONS = ["level", "memLevel", "strategy", "chunkSize", "dictionary"];

/**
 * @param {(bytes: Uint8Array, options: object) => Uint8Array} convert
 * @param {number} windowBits Also picks the format, as in zlib.
 */
function sync(convert, windowBits) {
  return (/** @type {unknown} */ data, options = {}) => {
    const other = Object.keys(options).find((name) => !OPTIONS.includes(name));
    if (other) throw unsupported(`the zlib option ${other}`, "leave it out");
    return Buffer.from(convert(bytesOf(data), { ...options, windowBits }));
  };
}

/** @param {ReturnType<typeof sync>} convert */
function withCallback(convert) {
  return (/** @type {unknown} */ data, /** @type {any[]} */ ...rest) => {
    const callback = rest.pop();
    const result = new Promise((resolve) => resolve(convert(data, rest[0])));
    result.then((bytes) => callback(null, bytes), callback);
  };
}

export const gzipSync = sync(pako.deflate, 31);
export const gunzipSync = sync(pako.inflate, 31);
export const deflateSync = sync(pako.deflate, 15);
export const inflateSync = sync(pako.inflate, 15);
export const deflateRawSync = sync(pako.deflate, -15);
export const inflateRawSync = sync(pako.inflate, -15);
export const unzipSync = sync(pako.inflate, 47);

export const gzip = withCallback(gzipSync);
export const gunzip = withCallback(gunzipSync);
export const deflate = withCallback(deflateSync);
export const inflate = withCallback(inflateSync);
export const deflateRaw = withCallback(deflateRawSync);
export const inflateRaw = withCallback(inflateRawSync);
export const unzip = withCallback(unzipSync);
