// The two ways to handle records: in place, or on workers in key order.

import { setTimeout as sleep } from "node:timers/promises";

/** @import { Tally } from "./protocol.js" */
/** @import { Work } from "./works.js" */
/** @typedef {{ partition: number, offset: bigint, key?: Buffer, value?: Buffer }} KafkaRecord */
/** @typedef {{ id: string, records: KafkaRecord[], next: Lane | null }} Lane */

export const BUFFER = 20_000;
const RESUME_AT = BUFFER - 500;

/** Work that never waits is in order as it is, and a promise would only add to its cost. */
export class Parser {
  #tally;

  /** @param {Tally} tally */
  constructor(tally) {
    this.#tally = tally;
  }

  /** @param {KafkaRecord} record */
  add(record) {
    JSON.parse(record.value?.toString() ?? "");
    this.#tally.succeeded(record.offset);
  }

  /** @returns {Map<number, bigint>} */
  oldestUnfinished() {
    return new Map();
  }

  async stop() {}
}

/** A queue for each key that has work, served by at most `concurrency` workers. */
export class Lanes {
  /**
   * A record stays first in its lane until it is finished.
   * @type {Map<string, Lane>}
   */
  #lanes = new Map();
  /**
   * The lanes without a worker are linked, since shifting a long array copies it.
   * @type {Lane | null}
   */
  #firstUnserved = null;
  /** @type {Lane | null} */
  #lastUnserved = null;
  #running = 0;
  #unfinished = 0;
  #stopped = false;
  #work;
  #concurrency;
  #source;
  #tally;

  /**
   * @param {Work} work
   * @param {number} concurrency
   * @param {{ pause(): unknown, resume(): unknown }} source Is paused while the buffer is full.
   * @param {Tally} tally
   */
  constructor(work, concurrency, source, tally) {
    this.#work = work;
    this.#concurrency = concurrency;
    this.#source = source;
    this.#tally = tally;
  }

  /** @param {KafkaRecord} record */
  add(record) {
    if (++this.#unfinished >= BUFFER) this.#source.pause();
    const id = `${record.partition} ${record.key?.toString("latin1")}`;
    const known = this.#lanes.get(id);
    if (known) {
      known.records.push(record);
      return;
    }
    const lane = { id, records: [record], next: null };
    this.#lanes.set(id, lane);
    if (this.#firstUnserved && this.#lastUnserved) this.#lastUnserved.next = lane;
    else this.#firstUnserved = lane;
    this.#lastUnserved = lane;
    if (this.#running < this.#concurrency) this.#serve();
  }

  /** The offset for each partition that has one. */
  oldestUnfinished() {
    /** @type {Map<number, bigint>} */
    const oldest = new Map();
    for (const { records } of this.#lanes.values()) {
      const { partition, offset } = records[0];
      if (offset <= (oldest.get(partition) ?? offset)) oldest.set(partition, offset);
    }
    return oldest;
  }

  /** Starts no more calls, and waits for those in flight. */
  async stop() {
    this.#stopped = true;
    while (this.#running > 0) await sleep(2);
    await this.#work.close();
  }

  /** Nobody awaits this, so a failed call ends the process. */
  async #serve() {
    this.#running++;
    while (this.#firstUnserved && !this.#stopped) {
      const lane = this.#firstUnserved;
      this.#firstUnserved = lane.next;
      lane.next = null;
      const { id, records } = lane;
      // A busy key keeps its worker, since it would fall behind if it queued for each record.
      while (records.length > 0 && !this.#stopped) {
        await this.#work.call();
        this.#tally.succeeded(records[0].offset);
        records.shift();
        if (--this.#unfinished === RESUME_AT && !this.#stopped) this.#source.resume();
      }
      if (records.length === 0) this.#lanes.delete(id);
    }
    this.#running--;
  }
}
