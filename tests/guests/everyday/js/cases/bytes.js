import { Buffer as Imported } from "node:buffer";
import nodeCrypto, {
  createHash,
  createHmac,
  randomBytes,
  randomInt,
  timingSafeEqual,
} from "node:crypto";
import { promisify } from "node:util";
import zlib from "node:zlib";

import { ack } from "penstock-sdk";

import { attempt, strings } from "./tools.js";

const ENCODINGS = ["utf8", "UTF-8", "hex", "base64", "base64url", "latin1", "ascii", "utf16le"];
const TEXT = "Zoë pays 5 € 😀?>~";
const UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;
const hex = (buffer) => Buffer.from(buffer).toString("hex");
const through = (bytes, stream) => new Response(new Blob([bytes]).stream().pipeThrough(stream));
const PACKERS = {
  gzip: zlib.gzipSync,
  deflate: zlib.deflateSync,
  "deflate-raw": zlib.deflateRawSync,
};

export const same = {
  "Buffer to text": () =>
    [Buffer.from(TEXT), Buffer.of(0xef, 0xbb, 0xbf, 0xe2, 0x82, 0xff, 0)].flatMap((bytes) =>
      ENCODINGS.map((name) => [bytes.toString(name), bytes.toString(name, 1, 4)]),
    ),
  "Buffer from text": () =>
    [
      "",
      TEXT.slice(0, 10),
      "YQ",
      "YQ==YQ==",
      "-_+/ a\nb",
      "abc",
      "0aFfz1",
      ...strings("aQ0f-/ ", 20, 9),
    ].map((text) => [text, ...ENCODINGS.map((name) => hex(Buffer.from(text, name)))]),
  "Buffer as bytes"() {
    const bytes = Buffer.alloc(16, 1);
    bytes.writeBigInt64BE(-2n, 1);
    bytes.writeFloatLE(1.5, 9);
    bytes.write("-_8", 13, "base64url");
    const part = bytes.subarray(1, 5);
    return [
      [
        bytes,
        part.readInt32BE(),
        Buffer.isBuffer(part),
        `${part}`,
        Buffer.concat([part, Uint8Array.of(7)]),
        Buffer.from(bytes.buffer, bytes.byteOffset, 2),
      ],
      [
        Buffer.byteLength(TEXT),
        Buffer.from(TEXT).indexOf("€"),
        part.equals(part),
        Buffer.compare(part, bytes),
        Imported === Buffer,
      ],
      [
        attempt(() => bytes.readInt32BE(14)),
        attempt(() => Buffer.from("a", "klingon")),
        attempt(() => Buffer.from(1)),
      ],
    ];
  },
  "a Buffer as an output": () => ack({ topic: "out", value: Buffer.from("abcd").subarray(1, 3) }),
  "atob and btoa": () =>
    ["YQ", "YQ=", "Y Q==", "-_-_", "é", "€"].map((text) => [
      attempt(() => atob(text)),
      attempt(() => btoa(text)),
    ]),
  TextDecoder: () => [
    ...["utf-8", "utf-16le", "iso-8859-2", "koi8-r", "shift_jis"].map((name) =>
      new TextDecoder(name).decode(Uint8Array.of(0xe2, 0xa2, 0xac, 0x41)),
    ),
    new TextDecoder().decode(Uint8Array.of(0xef, 0xbb, 0xbf, 0x41, 0xff, 0xe2, 0x82)),
    attempt(() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xff))),
    hex(new TextEncoder().encode("\ud83d")),
  ],
  "a body's text": () =>
    Promise.all([new Response("\ufeffa").text(), new Response(Uint8Array.of(65, 255)).text()]),
  hashes: () =>
    ["md5", "sha1", "SHA256", "sha-256", "sha384", "sha512", "sha3-256"].map((name) => [
      createHash(name).update(TEXT).update("ff", "hex").digest("base64url"),
      createHmac(name, "key").update(Buffer.from(TEXT)).digest("hex"),
      nodeCrypto.createHash(name).copy().digest(),
    ]),
  "comparing secrets": () =>
    ["ab", "ac", "a"].map((text) =>
      attempt(() => timingSafeEqual(Buffer.from("ab"), Buffer.from(text))),
    ),
  async "crypto.subtle"() {
    const bytes = Buffer.from(TEXT);
    const key = await crypto.subtle.importKey(
      "raw",
      bytes,
      { name: "HMAC", hash: "SHA-256" },
      false,
      ["sign", "verify"],
    );
    const signature = await crypto.subtle.sign("HMAC", key, bytes);
    const digests = ["SHA-1", "SHA-256", "SHA-512"].map(async (name) =>
      hex(await crypto.subtle.digest(name, bytes.subarray(2))),
    );
    const checks = [32, 4, 0].map((length) =>
      crypto.subtle.verify("HMAC", key, signature.slice(0, length), bytes),
    );
    return Promise.all([hex(signature), ...digests, ...checks]);
  },
  randomness: () => [
    [
      UUID.test(crypto.randomUUID()),
      UUID.test(nodeCrypto.randomUUID()),
      Math.random() !== Math.random(),
    ],
    [randomBytes(70000).subarray(-32).some(Boolean), randomInt(5, 6), randomInt(2 ** 40) < 2 ** 40],
  ],
  zlib: async () => [
    `${zlib.gunzipSync(Buffer.from("H4sIAAAAAAAAA0tMSgYAwkEkNQMAAAA=", "base64"))}`,
    `${zlib.gunzipSync(Buffer.concat([zlib.gzipSync("a"), zlib.gzipSync("b", { level: 1 })]))}`,
    `${await promisify(zlib.inflate)(await promisify(zlib.deflate)(TEXT))}`,
    attempt(() => zlib.gunzipSync(zlib.gzipSync(TEXT).subarray(0, -3))),
    attempt(() => zlib.gunzipSync(Buffer.alloc(0))),
  ],
  "compression streams": () =>
    Promise.all(
      Object.keys(PACKERS).map(async (format) => {
        const packed = await through(TEXT.repeat(99), new CompressionStream(format)).arrayBuffer();
        return through(packed, new DecompressionStream(format)).text();
      }),
    ),
  "a compressed stream that was cut short": () =>
    Promise.all(
      Object.entries(PACKERS).map(([format, pack]) =>
        through(pack(TEXT).subarray(0, -3), new DecompressionStream(format))
          .text()
          .catch(() => "fails"),
      ),
    ),
  async "reading a stream"() {
    let text = "";
    for await (const piece of new Blob([TEXT]).stream().pipeThrough(new TextDecoderStream()))
      text += piece;
    return text;
  },
};

export const refused = {
  "a cipher": {
    run: () => void nodeCrypto.createCipheriv("aes-128-cbc", Buffer.alloc(16), Buffer.alloc(16)),
    reason: "createCipheriv; use",
  },
  "a rare hash": { run: () => createHash("sm3").digest("hex"), reason: "the hash sm3" },
  "making a key": {
    run: () => crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, false, ["encrypt"]),
    reason: "@noble/ciphers",
  },
  Brotli: { run: () => zlib.brotliCompressSync("a"), reason: "brotliCompressSync" },
};
