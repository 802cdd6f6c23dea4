import { CELL, cellOf } from "./cell.js";
import { toParsed, toText } from "./data.js";
import { dbOf } from "./db.js";
import { idempotencyKey } from "./record.js";
import { State } from "./state.js";
import { Timers } from "./timers.js";

/** A timer that is due, as `onTimer` gets it. */
export class Timer {
  #number;

  /**
   * In a test, make one with `timer` from `penstock-sdk/testing`.
   * @param {import("./record.js").Source} source
   * @param {bigint} number
   * @param {string} name
   * @param {bigint} atMs
   * @param {Uint8Array<ArrayBuffer>} key
   * @param {number} attempt
   * @param {import("./cell.js").Cell} [cell]
   */
  constructor(source, number, name, atMs, key, attempt, cell) {
    this.topic = source.topic;
    this.topicId = source.topicId;
    this.partition = source.partition;
    this.#number = number;
    this.name = name;
    /** The time that it was set for, in milliseconds since the Unix epoch. */
    this.atMs = atMs;
    this.key = key;
    /** One more than the failed attempts so far. */
    this.attempt = attempt;
    this[CELL] = cell;
  }

  /** The same for every attempt of this timer, for a service that drops repeats. */
  get idempotencyKey() {
    return idempotencyKey(this, `t${this.#number}`);
  }

  /**
   * The key's state.
   * @returns {State}
   */
  get state() {
    const cell = cellOf(this);
    return (cell.state ??= new State(cell));
  }

  /**
   * The key's timers. This one is no longer among them.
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

  /** The key as text. Rejects one that is not UTF-8. */
  keyText() {
    return toText("key", this.key);
  }

  /**
   * The key parsed as JSON. Rejects one that does not parse. `T` is not checked.
   * @template [T=unknown]
   * @returns {T}
   */
  keyJson() {
    return toParsed("key", this.key);
  }
}
