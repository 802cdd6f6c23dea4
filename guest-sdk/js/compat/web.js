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

/** @type {(...args: ConstructorParameters<typeof URL>) => URL | null} */
function parse(url, base) {
  try {
    return base === undefined ? new URL(url) : new URL(url, base);
  } catch {
    return null;
  }
}
/** @type {typeof URL.canParse} */
const canParse = (url, base) => parse(url, base) !== null;
define(URL, { parse, canParse });

define(Response, {
  error: () =>
    Object.defineProperties(new Response(), {
      type: { value: "error" },
      status: { value: 0 },
      ok: { value: false },
    }),
});
define(Response.prototype, {
  clone() {
    const { body, status, statusText, headers } = this;
    const [kept, copy] = (body?.tee() ?? [null, null]).map(
      (stream) => new Response(stream, { status, statusText, headers }),
    );
    // The engine's body cannot be replaced, so from here on this one reads its half of the stream.
    for (const name of /** @type {const} */ (["body", "bodyUsed"])) {
      Object.defineProperty(this, name, { get: () => kept[name], configurable: true });
    }
    for (const name of /** @type {const} */ (["arrayBuffer", "blob", "formData"])) {
      define(this, { [name]: () => kept[name]() });
    }
    return copy;
  },
});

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
define(ReadableStream, {
  /** @param {Iterable<unknown> | AsyncIterable<unknown>} source */
  from(source) {
    const items = (async function* () {
      yield* source;
    })();
    /** @param {ReadableStreamDefaultController} output */
    async function pull(output) {
      const { done, value } = await items.next();
      if (done) output.close();
      else output.enqueue(value);
    }
    return new ReadableStream({ pull, cancel: () => items.return().then() }, { highWaterMark: 0 });
  },
});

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

class TextEncoderStream {
  constructor() {
    const encoder = new TextEncoder();
    /** @type {(text: string, output: TransformStreamDefaultController) => void} */
    const emit = (text, output) => void (text && output.enqueue(encoder.encode(text)));
    // The first half of a surrogate pair waits for the next chunk.
    let half = "";
    const { readable, writable } = new TransformStream({
      transform(chunk, output) {
        const text = `${half}${chunk}`;
        half = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        emit(half ? text.slice(0, -1) : text, output);
      },
      flush: (output) => emit(half, output),
    });
    Object.assign(this, { readable, writable, encoding: "utf-8" });
  }
}
define(globalThis, { TextDecoderStream, TextEncoderStream });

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
