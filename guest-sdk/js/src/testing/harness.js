// Keeps cells over several calls, and fires their timers, by the host's rules.

import { call, callBatch } from "../call.js";
import { CELL, Cell } from "../cell.js";
import { toBytes } from "../data.js";
import { State } from "../state.js";
import { Timers } from "../timers.js";
import { keyOf, recordAt, sourceOf, timer, toMs } from "./inputs.js";
import { settled } from "./run.js";
import { inside } from "./sandbox.js";

/** @typedef {import("../outcome.js").Outcome} Outcome */
/** @typedef {import("../record.js").Source} Source */
/** @typedef {import("./inputs.js").RecordInit} RecordInit */
/** @typedef {import("./run.js").Settled} Settled */

/**
 * A handler's module, or some of its functions.
 * @typedef {object} Exports
 * @property {import("../call.js").Handler} [handle]
 * @property {import("../call.js").BatchHandler} [handleBatch]
 * @property {import("../call.js").TimerHandler} [onTimer]
 */

/** @typedef {{ name: string, atMs: bigint, number: number, attempt: number }} Pending */

/**
 * @typedef {object} Stored
 * @property {Source} source
 * @property {Uint8Array} key
 * @property {Uint8Array<ArrayBuffer> | null} value
 * @property {Map<string, Pending>} timers
 */

/** How often one key's timers may fire in an `advance` without their time moving on. */
const MAX_STALLED_CALLS = 1000;

/** A processor with `state`, in memory and with a clock that the test moves. */
export class Harness {
  #exports;
  #sandbox;
  #nowMs;
  /** @type {Map<string, Stored>} */
  #cells = new Map();
  #offset = 0;
  #lastNumber = 0;

  /**
   * @param {Exports} exports
   * @param {import("./sandbox.js").Sandbox & { nowMs?: number | bigint | Date }} [options]
   */
  constructor(exports, { nowMs = Date.now(), ...sandbox } = {}) {
    if (!exports?.handle && !exports?.handleBatch) {
      throw new TypeError("give the harness the handler's module, or { handle, onTimer }");
    }
    this.#exports = exports;
    this.#sandbox = sandbox;
    this.#nowMs = toMs(nowMs);
  }

  /** The clock, in milliseconds since the Unix epoch. */
  get nowMs() {
    return this.#nowMs;
  }

  /**
   * Calls the handler once with a record. It neither repeats a retry nor fires a timer.
   * @param {RecordInit} [init]
   */
  async send(init = {}) {
    return (await this.sendBatch([init]))[0];
  }

  /**
   * As `send`, with one call of `handleBatch`, or else a call of `handle` for each record.
   * @param {RecordInit[]} inits
   * @returns {Promise<Settled[]>}
   */
  sendBatch(inits) {
    const { handle, handleBatch } = this.#exports;
    return this.#inside(async () => {
      if (handleBatch) return this.#deliver(inits, (records) => callBatch(handleBatch, records));
      const single = /** @type {import("../call.js").Handler} */ (handle);
      const outcomes = [];
      for (const init of inits) {
        outcomes.push(...(await this.#deliver([init], async ([one]) => [await call(single, one)])));
      }
      return outcomes;
    });
  }

  /**
   * Moves the clock, fires the timers that are due by then in time order, and gives their outcomes.
   * One that retries stays for the next `advance`, and its key's other timers wait behind it.
   * @param {number | bigint} ms
   * @returns {Promise<Settled[]>}
   */
  advance(ms) {
    return this.#inside(async () => {
      if (!(ms >= 0 && ms < Infinity)) throw new RangeError(`cannot advance the clock by ${ms} ms`);
      this.#nowMs += BigInt(Math.round(Number(ms)));
      const outcomes = [];
      /** @type {Set<Stored>} */
      const retrying = new Set();
      /** @type {Map<Stored, { atMs: bigint, calls: number }>} */
      const latest = new Map();
      for (let due; (due = this.#firstDue(retrying));) {
        const { stored, pending } = due;
        const last = latest.get(stored);
        if (!last || pending.atMs > last.atMs) latest.set(stored, { atMs: pending.atMs, calls: 1 });
        else if (++last.calls > MAX_STALLED_CALLS) {
          throw new Error(`the timer "${pending.name}" keeps being set for a time that has come`);
        }
        const outcome = await this.#fire(stored, pending);
        if (outcome.verdict === "retry") retrying.add(stored);
        outcomes.push(outcome);
      }
      return outcomes;
    });
  }

  /**
   * A key's state as it is now, to read.
   * @param {Uint8Array | string} key
   * @param {Partial<Source>} [source]
   */
  state(key, source = {}) {
    return new State(this.#snapshot(key, source));
  }

  /**
   * A key's timers as they are now, to read.
   * @param {Uint8Array | string} key
   * @param {Partial<Source>} [source]
   */
  timers(key, source = {}) {
    return new Timers(this.#snapshot(key, source));
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  #inside(work) {
    return inside(this.#sandbox, work, this.#exports.onTimer !== undefined);
  }

  /**
   * @param {RecordInit[]} inits
   * @param {(records: import("../record.js").KafkaRecord[]) => Promise<Outcome[]>} work
   */
  #deliver(inits, work) {
    const cells = inits.map((init) => this.#stored(keyOf(init), init));
    const records = inits.map((init, index) => {
      if (["state", "stateJson", "timers"].some((name) => Object.hasOwn(init, name))) {
        throw new TypeError("a harness keeps the state and timers; send records that set them");
      }
      const fields = { offset: this.#offset++, ...init, ...contents(cells[index]) };
      const record = recordAt(this.#nowMs, fields);
      if (record[CELL] && cells.indexOf(cells[index]) !== index) {
        throw new Error("with state, a batch has at most one record of a key");
      }
      return record;
    });
    return settled(
      records,
      this.#sandbox,
      () => work([...records]),
      (index, cell) => this.#keep(/** @type {Stored} */ (cells[index]), cell),
    );
  }

  /**
   * @param {Stored} stored
   * @param {Pending} pending
   */
  async #fire(stored, pending) {
    // Without it, no timer could have been set.
    const onTimer = /** @type {import("../call.js").TimerHandler} */ (this.#exports.onTimer);
    stored.timers.delete(pending.name);
    const key = new Uint8Array(stored.key);
    const input = timer({ ...stored.source, ...pending, key, ...contents(stored) });
    const [outcome] = await settled(
      [input],
      this.#sandbox,
      async () => [await call(onTimer, input)],
      (_, cell) => this.#keep(stored, cell),
    );
    if (outcome.verdict === "retry") {
      if (!outcome.throttled) pending.attempt++;
      stored.timers.set(pending.name, pending);
    }
    return outcome;
  }

  /**
   * @param {Stored} stored
   * @param {Cell} cell
   */
  #keep(stored, cell) {
    stored.value = cell.value;
    for (const [name, atMs] of cell.newTimes ?? []) {
      if (atMs === null) stored.timers.delete(name);
      else stored.timers.set(name, { name, atMs, number: ++this.#lastNumber, attempt: 1 });
    }
  }

  /** @param {Set<Stored>} skipped */
  #firstDue(skipped) {
    let first;
    for (const stored of this.#cells.values()) {
      if (skipped.has(stored)) continue;
      for (const pending of stored.timers.values()) {
        if (pending.atMs > this.#nowMs) continue;
        if (!first || isBefore(pending, first.pending)) first = { stored, pending };
      }
    }
    return first;
  }

  /**
   * @param {import("../data.js").Data} data
   * @param {Partial<Source>} place
   */
  #stored(data, place) {
    const key = toBytes("the key", data);
    if (key === null) return undefined;
    const source = sourceOf(place);
    const id = `${source.topic} ${source.partition} ${key.join()}`;
    if (!this.#cells.has(id)) {
      this.#cells.set(id, { source, key: new Uint8Array(key), value: null, timers: new Map() });
    }
    return this.#cells.get(id);
  }

  /**
   * @param {Uint8Array | string} key
   * @param {Partial<Source>} source
   */
  #snapshot(key, source) {
    const { state, timers } = contents(this.#stored(key, source));
    const cell = new Cell(state, this.#nowMs, () => new Map(Object.entries(timers)));
    cell.ended = true;
    return cell;
  }
}

/** @param {Stored | undefined} stored */
function contents(stored) {
  const timers = [...(stored?.timers.values() ?? [])];
  return {
    state: stored?.value ?? null,
    timers: Object.fromEntries(timers.map(({ name, atMs }) => [name, atMs])),
  };
}

/**
 * @param {Pending} a
 * @param {Pending} b
 */
function isBefore(a, b) {
  return a.atMs === b.atMs ? a.number < b.number : a.atMs < b.atMs;
}
