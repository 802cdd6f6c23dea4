import { toText } from "./data.js";
import { Reject, messageOf } from "./errors.js";
import { parseJson } from "./json.js";

/** @typedef {{ topic: string, topicId: [bigint, bigint], partition: number }} Source */

/** One delivery of one Kafka record. An absent key or value is `null`, unlike an empty one. */
export class KafkaRecord {
  /**
   * In a test, make one with `record` from `penstock-sdk/testing`.
   * @param {Source} source
   * @param {bigint} offset
   * @param {bigint | null} timestampMs
   * @param {Uint8Array<ArrayBuffer> | null} key
   * @param {Uint8Array<ArrayBuffer> | null} value
   * @param {import("./data.js").Header[]} headers
   * @param {number} attempt
   */
  constructor(source, offset, timestampMs, key, value, headers, attempt) {
    this.topic = source.topic;
    /** Changes when a topic is recreated. Zero where the broker has no topic ids. */
    this.topicId = source.topicId;
    this.partition = source.partition;
    this.offset = offset;
    /** Milliseconds since the Unix epoch. */
    this.timestampMs = timestampMs;
    this.key = key;
    this.value = value;
    this.headers = headers;
    /** One more than the failed attempts so far. */
    this.attempt = attempt;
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
    const text = toText("value", this.value);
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
    const { headers } = this;
    for (let index = headers.length - 1; index >= 0; index--) {
      if (headers[index].name === name) return headers[index].value;
    }
    return null;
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
