// Records and timers, as the host would hand them to a handler.

import { Cell } from "../cell.js";
import { toBytes, toHeaders } from "../data.js";
import { toJson } from "../json.js";
import { KafkaRecord } from "../record.js";
import { Timer } from "../timer.js";
import { MAX_KEY_BYTES } from "./limits.js";

/**
 * @typedef {object} RecordInit
 * @property {import("../data.js").Data} [value]
 * @property {unknown} [json] The value, to be written as JSON.
 * @property {import("../data.js").Data} [key]
 * @property {unknown} [keyJson] The key, to be written as JSON.
 * @property {import("../data.js").HeaderList} [headers]
 * @property {string} [topic]
 * @property {[bigint, bigint]} [topicId]
 * @property {number} [partition]
 * @property {number | bigint} [offset]
 * @property {number | bigint} [timestampMs]
 * @property {number} [attempt]
 */

/**
 * A record with none of these is one of a processor without `state`.
 * @typedef {object} CellInit
 * @property {import("../data.js").Data} [state] `null` for a key that has none yet.
 * @property {unknown} [stateJson] The state, to be written as JSON.
 * @property {Record<string, number | bigint | Date>} [timers] Their times, by name.
 */

/**
 * @typedef {object} TimerInit
 * @property {string} name
 * @property {Uint8Array | string} [key]
 * @property {unknown} [keyJson] The key, to be written as JSON.
 * @property {number | bigint | Date} [atMs] Absent: now.
 * @property {number | bigint} [number] The end of its idempotency key.
 * @property {string} [topic]
 * @property {[bigint, bigint]} [topicId]
 * @property {number} [partition]
 * @property {number} [attempt]
 */

/** @param {RecordInit & CellInit} [init] */
export function record(init = {}) {
  return recordAt(BigInt(Date.now()), init);
}

/**
 * @param {bigint} nowMs
 * @param {RecordInit & CellInit} init
 */
export function recordAt(nowMs, init) {
  const key = keyOf(init);
  const timestampMs = init.timestampMs === undefined ? null : BigInt(init.timestampMs);
  const stateful = "state" in init || "stateJson" in init || "timers" in init;
  const baseMs = timestampMs !== null && timestampMs < nowMs ? timestampMs : nowMs;
  return new KafkaRecord(
    sourceOf(init),
    BigInt(init.offset ?? 0),
    timestampMs,
    key,
    toBytes("the value", "json" in init ? toJson(init.json) : init.value),
    toHeaders(init.headers ?? []),
    init.attempt ?? 1,
    stateful && key !== null && key.length <= MAX_KEY_BYTES ? cell(init, baseMs) : undefined,
  );
}

/** @param {TimerInit & CellInit} init */
export function timer(init) {
  const { name, number = 0, attempt = 1 } = init;
  const key = keyOf(init);
  if (typeof name !== "string" || key === null)
    throw new TypeError("a timer needs a name and a key");
  const atMs = toMs(init.atMs ?? Date.now());
  return new Timer(sourceOf(init), BigInt(number), name, atMs, key, attempt, cell(init, atMs));
}

/** @param {Pick<RecordInit, "key" | "keyJson">} init */
export function keyOf(init) {
  return toBytes("the key", "keyJson" in init ? toJson(init.keyJson) : init.key);
}

/** @param {Partial<import("../record.js").Source>} init */
export function sourceOf({ topic = "test", topicId = [0n, 0n], partition = 0 }) {
  return { topic, topicId, partition };
}

/** @param {number | bigint | Date} time */
export function toMs(time) {
  return BigInt(time.valueOf());
}

/**
 * @param {CellInit} init
 * @param {bigint} baseMs
 */
function cell(init, baseMs) {
  const value = toBytes("the state", "stateJson" in init ? toJson(init.stateJson) : init.state);
  const times = new Map(Object.entries(init.timers ?? {}).map(([name, at]) => [name, toMs(at)]));
  return new Cell(value && new Uint8Array(value), baseMs, () => times);
}
