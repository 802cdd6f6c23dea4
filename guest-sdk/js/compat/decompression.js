// The engine's DecompressionStream takes a stream that was cut short for a whole one.

import { Inflate } from "pako";

import { define } from "./define.js";

const WINDOW_BITS = new Map([
  ["gzip", 31],
  ["deflate", 15],
  ["deflate-raw", -15],
]);

class DecompressionStream {
  /** @param {string} format */
  constructor(format) {
    const windowBits = WINDOW_BITS.get(format);
    if (!windowBits) throw new TypeError(`${format} is not gzip, deflate or deflate-raw`);
    const inflate = new Inflate({ windowBits });
    /** @type {(bytes: Uint8Array, isLast: boolean) => void} */
    const push = (bytes, isLast) => {
      if (!inflate.ended) inflate.push(bytes, isLast);
      else if (bytes.length > 0) throw new TypeError("cannot decompress: data follows the end");
      if (inflate.err) throw new TypeError(`cannot decompress: ${inflate.msg}`);
    };
    const { readable, writable } = new TransformStream({
      start: (output) => void (inflate.onData = (bytes) => output.enqueue(bytes)),
      transform(chunk) {
        const { buffer, byteOffset, byteLength } = ArrayBuffer.isView(chunk)
          ? chunk
          : new DataView(chunk);
        push(new Uint8Array(buffer, byteOffset, byteLength), false);
      },
      flush: () => push(new Uint8Array(), true),
    });
    Object.assign(this, { readable, writable });
  }
}

define(globalThis, { DecompressionStream });
