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
export function record(init?: RecordInit & CellInit): KafkaRecord;
/**
 * @param {bigint} nowMs
 * @param {RecordInit & CellInit} init
 */
export function recordAt(nowMs: bigint, init: RecordInit & CellInit): KafkaRecord;
/** @param {TimerInit & CellInit} init */
export function timer(init: TimerInit & CellInit): Timer;
/** @param {Pick<RecordInit, "key" | "keyJson">} init */
export function keyOf(init: Pick<RecordInit, "key" | "keyJson">): Uint8Array<ArrayBuffer> | null;
/** @param {Partial<import("../record.js").Source>} init */
export function sourceOf({ topic, topicId, partition }: Partial<import("../record.js").Source>): {
    topic: string;
    topicId: [bigint, bigint];
    partition: number;
};
/** @param {number | bigint | Date} time */
export function toMs(time: number | bigint | Date): bigint;
export type RecordInit = {
    value?: import("../data.js").Data;
    /**
     * The value, to be written as JSON.
     */
    json?: unknown;
    key?: import("../data.js").Data;
    /**
     * The key, to be written as JSON.
     */
    keyJson?: unknown;
    headers?: import("../data.js").HeaderList | undefined;
    topic?: string | undefined;
    topicId?: [bigint, bigint] | undefined;
    partition?: number | undefined;
    offset?: number | bigint | undefined;
    timestampMs?: number | bigint | undefined;
    attempt?: number | undefined;
};
/**
 * A record with none of these is one of a processor without `state`.
 */
export type CellInit = {
    /**
     * `null` for a key that has none yet.
     */
    state?: import("../data.js").Data;
    /**
     * The state, to be written as JSON.
     */
    stateJson?: unknown;
    /**
     * Their times, by name.
     */
    timers?: Record<string, number | bigint | Date> | undefined;
};
export type TimerInit = {
    name: string;
    key?: string | Uint8Array<ArrayBufferLike> | undefined;
    /**
     * The key, to be written as JSON.
     */
    keyJson?: unknown;
    /**
     * Absent: now.
     */
    atMs?: number | bigint | Date | undefined;
    /**
     * The end of its idempotency key.
     */
    number?: number | bigint | undefined;
    topic?: string | undefined;
    topicId?: [bigint, bigint] | undefined;
    partition?: number | undefined;
    attempt?: number | undefined;
};
import { KafkaRecord } from "../record.js";
import { Timer } from "../timer.js";
