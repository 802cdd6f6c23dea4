/** A processor with `state`, in memory and with a clock that the test moves. */
export class Harness {
    /**
     * @param {Exports} exports
     * @param {import("./sandbox.js").Sandbox & { nowMs?: number | bigint | Date }} [options]
     */
    constructor(exports: Exports, { nowMs, ...sandbox }?: import("./sandbox.js").Sandbox & {
        nowMs?: number | bigint | Date;
    });
    /** The clock, in milliseconds since the Unix epoch. */
    get nowMs(): bigint;
    /**
     * Calls the handler once with a record. It neither repeats a retry nor fires a timer.
     * @param {RecordInit} [init]
     */
    send(init?: RecordInit): Promise<import("./run.js").Settled>;
    /**
     * As `send`, with one call of `handleBatch`, or else a call of `handle` for each record.
     * @param {RecordInit[]} inits
     * @returns {Promise<Settled[]>}
     */
    sendBatch(inits: RecordInit[]): Promise<Settled[]>;
    /**
     * Moves the clock, fires the timers that are due by then in time order, and gives their outcomes.
     * One that retries stays for the next `advance`, and its key's other timers wait behind it.
     * @param {number | bigint} ms
     * @returns {Promise<Settled[]>}
     */
    advance(ms: number | bigint): Promise<Settled[]>;
    /**
     * A key's state as it is now, to read.
     * @param {Uint8Array | string} key
     * @param {Partial<Source>} [source]
     */
    state(key: Uint8Array | string, source?: Partial<Source>): State;
    /**
     * A key's timers as they are now, to read.
     * @param {Uint8Array | string} key
     * @param {Partial<Source>} [source]
     */
    timers(key: Uint8Array | string, source?: Partial<Source>): Timers;
    #private;
}
export type Outcome = import("../outcome.js").Outcome;
export type Source = import("../record.js").Source;
export type RecordInit = import("./inputs.js").RecordInit;
export type Settled = import("./run.js").Settled;
/**
 * A handler's module, or some of its functions.
 */
export type Exports = {
    handle?: import("../call.js").Handler | undefined;
    handleBatch?: import("../call.js").BatchHandler | undefined;
    onTimer?: import("../call.js").TimerHandler | undefined;
};
export type Pending = {
    name: string;
    atMs: bigint;
    number: number;
    attempt: number;
};
export type Stored = {
    source: Source;
    key: Uint8Array;
    value: Uint8Array<ArrayBuffer> | null;
    timers: Map<string, Pending>;
};
import { State } from "../state.js";
import { Timers } from "../timers.js";
