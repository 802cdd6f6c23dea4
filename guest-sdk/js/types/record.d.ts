/**
 * @param {Source} source
 * @param {bigint | string} place What tells the call from the others of its partition.
 */
export function idempotencyKey({ topicId, partition }: Source, place: bigint | string): string;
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
    constructor(source: Source, offset: bigint, timestampMs: bigint | null, key: Uint8Array<ArrayBuffer> | null, value: Uint8Array<ArrayBuffer> | null, headers: import("./data.js").Header[], attempt: number, cell?: import("./cell.js").Cell);
    topic: string;
    /** Changes when a topic is recreated. Zero where the broker has no topic ids. */
    topicId: [bigint, bigint];
    partition: number;
    offset: bigint;
    /** Milliseconds since the Unix epoch. */
    timestampMs: bigint | null;
    key: Uint8Array<ArrayBuffer> | null;
    value: Uint8Array<ArrayBuffer> | null;
    headers: import("./data.js").Header[];
    /** One more than the failed attempts so far. */
    attempt: number;
    /** The same for every delivery of this record, for a service that drops repeats. */
    get idempotencyKey(): string;
    /**
     * The key's state. Rejects a record with no key, or whose processor has no `state`.
     * @returns {State}
     */
    get state(): State;
    /**
     * The key's timers. Rejects a record with no key, or whose processor has no `state`.
     * @returns {Timers}
     */
    get timers(): Timers;
    /**
     * The processor's PostgreSQL database.
     * @returns {import("./db.js").Db}
     */
    get db(): import("./db.js").Db;
    /** The value's bytes. Rejects a record with no value. */
    bytes(): Uint8Array<ArrayBuffer>;
    /** The value as text. Rejects one that is absent or not UTF-8. */
    text(): string;
    /**
     * The value parsed as JSON. Rejects one that is absent or does not parse. `T` is not checked.
     * An integer that a number cannot hold is a `bigint`.
     * @template [T=unknown]
     * @returns {T}
     */
    json<T = unknown>(): T;
    /** The key as text. Rejects one that is absent or not UTF-8. */
    keyText(): string;
    /**
     * As `json`, for the key.
     * @template [T=unknown]
     * @returns {T}
     */
    keyJson<T = unknown>(): T;
    /**
     * The value of the last header with this name.
     * @param {string} name
     */
    header(name: string): Uint8Array<ArrayBuffer> | null;
    /**
     * `header` as text. Rejects one that is not UTF-8.
     * @param {string} name
     */
    headerText(name: string): string | null;
    [CELL]: import("./cell.js").Cell;
}
export type Source = {
    topic: string;
    topicId: [bigint, bigint];
    partition: number;
};
import { State } from "./state.js";
import { Timers } from "./timers.js";
import { CELL } from "./cell.js";
