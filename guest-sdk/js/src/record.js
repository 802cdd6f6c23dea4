import { toText } from "./data.js";
import { Reject, messageOf } from "./errors.js";
import { parseJson } from "./json.js";

/**
 * The WIT's `event`.
 * @typedef {object} Event
 * @property {string} topic
 * @property {[bigint, bigint]} topicId
 * @property {number} partition
 * @property {bigint} offset
 * @property {bigint | null} [timestampMs]
 * @property {Uint8Array<ArrayBuffer> | null} [key]
 * @property {Uint8Array<ArrayBuffer> | null} [value]
 * @property {{ name: string, value?: Uint8Array<ArrayBuffer> | null }[]} headers
 * @property {number} attempt
 */

/** One delivery of one Kafka record. An absent key or value is `null`, unlike an empty one. */
export class KafkaRecord {
  /** @param {Event} event */
  constructor(event) {
    this.topic = event.topic;
    /** Changes when a topic is recreated. Zero where the broker has no topic ids. */
    this.topicId = event.topicId;
    this.partition = event.partition;
    this.offset = event.offset;
    /** Milliseconds since the Unix epoch. */
    this.timestampMs = event.timestampMs ?? null;
    /** @type {Uint8Array<ArrayBuffer> | null} */
    this.key = event.key ?? null;
    /** @type {Uint8Array<ArrayBuffer> | null} */
    this.value = event.value ?? null;
    /** @type {import("./data.js").Header[]} */
    this.headers = event.headers.map(({ name, value }) => ({ name, value: value ?? null }));
    /** One more than the failed attempts so far. */
    this.attempt = event.attempt;
  }

  /** The same for every delivery of this record, for a service that drops repeats. */
  get idempotencyKey() {
    const id = this.topicId.map((half) => half.toString(16).padStart(16, "0")).join("");
    return `${id}-${this.partition}-${this.offset}`;
  }

  /** The value's bytes. Rejects a record with no value. */
  bytes() {
    if (this.value === null) throw new Reject("the record has no value");
    return this.value;
  }

  /** The value as text. Rejects one that is absent or not UTF-8. */
  text() {
    return toText("value", this.value);
  }

  /**
   * The value parsed as JSON. Rejects one that is absent or does not parse. `T` is not checked.
   * An integer that a number cannot hold is a `bigint`.
   * @template [T=unknown]
   * @returns {T}
   */
  json() {
    const text = this.text();
    try {
      return parseJson(text);
    } catch (error) {
      throw new Reject(`the value is not the expected JSON: ${messageOf(error)}`);
    }
  }

  /** The key as text. Rejects one that is absent or not UTF-8. */
  keyText() {
    return toText("key", this.key);
  }

  /**
   * The value of the last header with this name.
   * @param {string} name
   */
  header(name) {
    return this.headers.findLast((header) => header.name === name)?.value ?? null;
  }

  /**
   * `header` as text. Rejects one that is not UTF-8.
   * @param {string} name
   */
  headerText(name) {
    const value = this.header(name);
    return value && toText(`header ${name}`, value);
  }
}
