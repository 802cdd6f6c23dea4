import { toBytes, toHeaders, toJsonText, toText } from "./data.js";
import { parseJson } from "./json.js";

/**
 * A record for the host to produce. With neither `value` nor `json`, it is a tombstone.
 * @typedef {object} OutputInit
 * @property {string} topic Must be in the processor's `outputs`.
 * @property {import("./data.js").Data} [key]
 * @property {unknown} [keyJson] The key, to be written as JSON.
 * @property {import("./data.js").Data} [value]
 * @property {unknown} [json] The value, to be written as JSON.
 * @property {import("./data.js").HeaderList} [headers]
 * @property {number | null} [partition] Absent: chosen from the key, as Kafka's Java producer would.
 * @property {number | bigint | null} [timestampMs] Absent: now.
 */

const FIELDS = new Set([
  "topic",
  "key",
  "keyJson",
  "value",
  "json",
  "headers",
  "partition",
  "timestampMs",
]);

/** A checked output. Packing it would garble a wrong type, and wrap a number that is too large. */
export class Output {
  /** @param {OutputInit} init */
  constructor(init) {
    if (typeof init?.topic !== "string") throw new TypeError("an output needs a topic");
    // A misspelt `value` would otherwise make a tombstone.
    const names = Object.keys(init);
    for (let index = 0; index < names.length; index++) {
      const name = names[index];
      if (!FIELDS.has(name)) throw new TypeError(`an output has no field named ${name}`);
    }
    const partition = signed("the partition", init.partition, 32);

    this.topic = init.topic.toWellFormed();
    this.key = toBytes("the key", Object.hasOwn(init, "keyJson") ? keyText(init) : init.key);
    this.value = toBytes("the value", Object.hasOwn(init, "json") ? jsonText(init) : init.value);
    this.headers = init.headers ? toHeaders(init.headers) : [];
    this.partition = partition === null ? null : Number(partition);
    this.timestampMs = signed("the timestamp", init.timestampMs, 64);
  }

  /** The value as text, for tests. */
  text() {
    return toText("value", this.value);
  }

  /**
   * The value parsed as JSON, for tests.
   * @returns {unknown}
   */
  json() {
    return parseJson(this.text());
  }

  /**
   * The key parsed as JSON, for tests.
   * @returns {unknown}
   */
  keyJson() {
    return parseJson(toText("key", this.key));
  }
}

/** @param {OutputInit} init */
function jsonText({ json, value }) {
  if (value !== undefined) throw new TypeError("give an output either value or json");
  return toJsonText("output", json);
}

/** @param {OutputInit} init */
function keyText({ keyJson, key }) {
  if (key !== undefined) throw new TypeError("give an output either key or keyJson");
  return toJsonText("output's key", keyJson);
}

/**
 * @param {string} what
 * @param {number | bigint | null | undefined} number
 * @param {number} bits
 */
function signed(what, number, bits) {
  if (number === undefined || number === null) return null;
  if (typeof number !== "bigint" && !Number.isSafeInteger(number)) {
    throw new TypeError(`${what} must be an integer`);
  }
  const exact = BigInt(number);
  if (BigInt.asIntN(bits, exact) !== exact) {
    throw new RangeError(`${what} does not fit in ${bits} bits`);
  }
  return exact;
}
