/** A timer that is due, as `onTimer` gets it. */
export class Timer {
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
    constructor(source: import("./record.js").Source, number: bigint, name: string, atMs: bigint, key: Uint8Array<ArrayBuffer>, attempt: number, cell?: import("./cell.js").Cell);
    topic: string;
    topicId: [bigint, bigint];
    partition: number;
    name: string;
    /** The time that it was set for, in milliseconds since the Unix epoch. */
    atMs: bigint;
    key: Uint8Array<ArrayBuffer>;
    /** One more than the failed attempts so far. */
    attempt: number;
    /** The same for every attempt of this timer, for a service that drops repeats. */
    get idempotencyKey(): string;
    /**
     * The key's state.
     * @returns {State}
     */
    get state(): State;
    /**
     * The key's timers. This one is no longer among them.
     * @returns {Timers}
     */
    get timers(): Timers;
    /**
     * The processor's PostgreSQL database.
     * @returns {import("./db.js").Db}
     */
    get db(): import("./db.js").Db;
    /** The key as text. Rejects one that is not UTF-8. */
    keyText(): string;
    /**
     * The key parsed as JSON. Rejects one that does not parse. `T` is not checked.
     * @template [T=unknown]
     * @returns {T}
     */
    keyJson<T = unknown>(): T;
    [CELL]: import("./cell.js").Cell | undefined;
    #private;
}
import { State } from "./state.js";
import { Timers } from "./timers.js";
import { CELL } from "./cell.js";
