// The engine streams a Blob or a form from its own event loop, which a turn never enters.

import { define } from "./define.js";

const CHUNK_BYTES = 1 << 16;

define(Blob.prototype, {
  stream() {
    let at = 0;
    /** @param {ReadableStreamDefaultController} output */
    const pull = async (output) => {
      if (at >= this.size) return output.close();
      output.enqueue(new Uint8Array(await this.slice(at, (at += CHUNK_BYTES)).arrayBuffer()));
    };
    return new ReadableStream({ pull }, { highWaterMark: 0 });
  },
});

replaceConstructor(Response, (body, init) => {
  const blob = toBlob(body);
  return blob && withType(new Response(blob.stream(), init), blob);
});
replaceConstructor(Request, (input, init) => {
  const blob = toBlob(init?.body);
  return blob && withType(new Request(input, { ...init, body: blob.stream() }), blob);
});

/**
 * @param {typeof Request | typeof Response} type
 * @param {(first: any, init: any) => object | undefined} make Gives nothing to leave it to `type`.
 */
function replaceConstructor(type, make) {
  const replacement = new Proxy(type, {
    construct(_, args, target) {
      const made = make(args[0], args[1]);
      if (!made) return Reflect.construct(type, args, target);
      return Object.setPrototypeOf(made, target.prototype);
    },
  });
  define(type.prototype, { constructor: replacement });
  define(globalThis, { [type.name]: replacement });
}

/**
 * @param {Request | Response} message
 * @param {Blob} blob
 */
function withType(message, { type }) {
  if (type && !message.headers.has("content-type")) message.headers.set("content-type", type);
  return message;
}

/** @param {unknown} body */
function toBlob(body) {
  if (body instanceof FormData) return multipart(body);
  return body instanceof Blob ? body : undefined;
}

/** @param {FormData} form */
function multipart(form) {
  const boundary = `penstock-${crypto.randomUUID()}`;
  /** @type {(text: string) => string} */
  const withCrlf = (text) => text.replace(/\r\n?|\n/g, "\r\n");
  /** @type {(text: string) => string} */
  const quoted = (text) => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  /** @type {BlobPart[]} */
  const parts = [];
  for (const [name, value] of form) {
    parts.push(`--${boundary}\r\nContent-Disposition: form-data; name=${quoted(withCrlf(name))}`);
    if (typeof value === "string") {
      parts.push(`\r\n\r\n${withCrlf(value)}\r\n`);
    } else {
      const type = value.type || "application/octet-stream";
      parts.push(
        `; filename=${quoted(value.name)}\r\nContent-Type: ${type}\r\n\r\n`,
        value,
        "\r\n",
      );
    }
  }
  parts.push(`--${boundary}--\r\n`);
  return new Blob(parts, { type: `multipart/form-data; boundary=${boundary}` });
}
