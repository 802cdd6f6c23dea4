import { CELL, cellOf } from "./cell.js";
import { toParsed, toText } from "./data.js";
import { dbOf } from "./db.js";
import { Reject } from "./errors.js";
import { State } from "./state.js";
import { Timers } from "./timers.js";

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
   * @param {import("./cell.js").Cell} [cell]
   */
  constructor(source, offset, timestampMs, key, value, headers, attempt, cell) {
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
    if (cell) this[CELL] = cell;
  }

  /** The same for every delivery of this record, for a service that drops repeats. */
  get idempotencyKey() {
    return idempotencyKey(this, this.offset);
  }

  /**
   * The key's state. Rejects a record with no key, or whose processor has no `state`.
   * @returns {State}
   */
  get state() {
    const cell = cellOf(this);
    return (cell.state ??= new State(cell));
  }

  /**
   * The key's timers. Rejects a record with no key, or whose processor has no `state`.
   * @returns {Timers}
   */
  get timers() {
    const cell = cellOf(this);
    return (cell.timers ??= new Timers(cell));
  }

  /**
   * The processor's PostgreSQL database.
   * @returns {import("./db.js").Db}
   */
  get db() {
    return dbOf(this);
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
    return toParsed("value", this.value);
  }

  /** The key as text. Rejects one that is absent or not UTF-8. */
  keyText() {
    return toText("key", this.key);
  }

  /**
   * As `json`, for the key.
   * @template [T=unknown]
   * @returns {T}
   */
  keyJson() {
    return toParsed("key", this.key);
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

/**
 * @param {Source} source
 * @param {bigint | string} place What tells the call from the others of its partition.
 */
export function idempotencyKey({ topicId, partition }, place) {
  const id = topicId.map((half) => half.toString(16).padStart(16, "0")).join("");
  return `${id}-${partition}-${place}`;
}
