// `node:crypto`: hashes, HMACs and randomness.

import { hmac } from "@noble/hashes/hmac.js";
import { md5, ripemd160, sha1 } from "@noble/hashes/legacy.js";
import { sha224, sha256, sha384, sha512 } from "@noble/hashes/sha2.js";
import { sha3_256, sha3_512 } from "@noble/hashes/sha3.js";

import { unsupported } from "../unsupported.js";
import { Buffer } from "./buffer.js";
import { bytesOf } from "./bytes.js";

const HASHES = new Map(
  Object.entries({
    md5,
    ripemd160,
    sha1,
    sha224,
    sha256,
    sha384,
    sha512,
    "sha3-256": sha3_256,
    "sha3-512": sha3_512,
  }),
);
/** The most that `getRandomValues` fills at once. */
const RANDOM_BYTES = 65536;

export const webcrypto = crypto;
export const subtle = crypto.subtle;
export const randomUUID = () => crypto.randomUUID();
/** @type {typeof crypto.getRandomValues} */
export const getRandomValues = (array) => crypto.getRandomValues(array);

class Hash {
  #state;

  /** @param {{ update(bytes: Uint8Array): unknown, digest(): Uint8Array, clone(): any }} state */
  constructor(state) {
    this.#state = state;
  }

  /**
   * @param {unknown} data
   * @param {string} [encoding]
   */
  update(data, encoding) {
    this.#state.update(bytesOf(data, encoding));
    return this;
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    const digest = Buffer.from(this.#state.digest());
    return encoding && Buffer.isEncoding(encoding) ? digest.toString(encoding) : digest;
  }

  /** @returns {Hash} */
  copy() {
    return new Hash(this.#state.clone());
  }
}

/** @param {string} name */
function hashNamed(name) {
  const found = HASHES.get(name.toLowerCase().replace(/^rsa-/, "").replace("sha-", "sha"));
  if (found) return found;
  throw unsupported(
    `the hash ${name}`,
    `use @noble/hashes, or one of ${[...HASHES.keys()].join(", ")}`,
  );
}

/** @param {string} algorithm */
export function createHash(algorithm) {
  return new Hash(hashNamed(algorithm).create());
}

/**
 * @param {string} algorithm
 * @param {unknown} key
 * @param {{ encoding?: string }} [options]
 */
export function createHmac(algorithm, key, options) {
  return new Hash(hmac.create(hashNamed(algorithm), bytesOf(key, options?.encoding)));
}

/**
 * @param {string} algorithm
 * @param {unknown} data
 */
export function hash(algorithm, data, encoding = "hex") {
  return createHash(algorithm).update(data).digest(encoding);
}

/**
 * @param {ArrayBufferView} first
 * @param {ArrayBufferView} second
 */
export function timingSafeEqual(first, second) {
  if (typeof first === "string" || typeof second === "string") {
    throw new TypeError("timingSafeEqual compares Buffers, not strings");
  }
  const [a, b] = [bytesOf(first), bytesOf(second)];
  if (a.length !== b.length) throw new RangeError("Input buffers must have the same byte length");
  return a.reduce((difference, byte, index) => difference | (byte ^ b[index]), 0) === 0;
}

/**
 * @param {number} size
 * @param {(error: null, bytes: Uint8Array) => void} [callback]
 */
export function randomBytes(size, callback) {
  const bytes = Buffer.alloc(size);
  for (let at = 0; at < size; at += RANDOM_BYTES) {
    crypto.getRandomValues(bytes.subarray(at, at + RANDOM_BYTES));
  }
  return callback ? queueMicrotask(() => callback(null, bytes)) : bytes;
}

/** @param {number[]} bounds The end, or the start and the end. */
export function randomInt(...bounds) {
  if (bounds.some((bound) => typeof bound === "function")) {
    throw unsupported("a callback for randomInt", "use the number that it returns");
  }
  const [min, max] = bounds.length === 1 ? [0, bounds[0]] : bounds;
  const [range, draws] = [max - min, 2 ** 48];
  if (![min, max].every(Number.isSafeInteger) || range <= 0 || range >= draws) {
    throw new RangeError("randomInt needs integers that are 1 to 2^48 - 1 apart");
  }
  for (;;) {
    const draw = randomBytes(6).readUIntBE(0, 6);
    // The last, partial run of the range would favour low numbers.
    if (draw < draws - (draws % range)) return min + (draw % range);
  }
}
