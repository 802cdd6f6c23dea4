// Small gaps in the engine's Web APIs.

import { parseJson } from "../src/json.js";
import { define } from "./define.js";
import { unsupported } from "./unsupported.js";

// Libraries tell these from plain objects by their tag.
for (const type of [URL, URLSearchParams, Headers, Request, Response, FormData, ReadableStream]) {
  define(type.prototype, { [Symbol.toStringTag]: type.name });
}

for (const { prototype } of [Request, Response]) {
  define(prototype, {
    // The engine's keeps a byte order mark, and throws on bytes that are not UTF-8.
    async text() {
      return new TextDecoder().decode(await this.arrayBuffer());
    },
    async json() {
      return parseJson(await this.text());
    },
    async bytes() {
      return new Uint8Array(await this.arrayBuffer());
    },
  });
}

for (const name of /** @type {const} */ (["atob", "btoa"])) {
  const builtIn = globalThis[name];
  globalThis[name] = (text) => {
    try {
      return builtIn(text);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      throw new DOMException("Invalid character", "InvalidCharacterError");
    }
  };
}

/** @this {ReadableStream} */
async function* values({ preventCancel = false } = {}) {
  const reader = this.getReader();
  try {
    for (let next; !(next = await reader.read()).done;) yield next.value;
  } finally {
    if (!preventCancel) await reader.cancel();
    reader.releaseLock();
  }
}
define(ReadableStream.prototype, { values, [Symbol.asyncIterator]: values });

class TextDecoderStream {
  /** @param {ConstructorParameters<typeof TextDecoder>} args */
  constructor(...args) {
    const decoder = new TextDecoder(...args);
    /** @type {(text: string, output: TransformStreamDefaultController) => void} */
    const emit = (text, output) => void (text && output.enqueue(text));
    const { readable, writable } = new TransformStream({
      transform: (bytes, output) => emit(decoder.decode(bytes, { stream: true }), output),
      flush: (output) => emit(decoder.decode(), output),
    });
    Object.assign(this, { readable, writable, encoding: decoder.encoding });
  }
}
define(globalThis, { TextDecoderStream });

for (const name of [
  "encrypt",
  "decrypt",
  "generateKey",
  "deriveKey",
  "deriveBits",
  "exportKey",
  "wrapKey",
  "unwrapKey",
]) {
  define(SubtleCrypto.prototype, {
    async [name]() {
      throw unsupported(
        `crypto.subtle.${name}`,
        "use a library in plain JavaScript, such as @noble/ciphers",
      );
    },
  });
}
