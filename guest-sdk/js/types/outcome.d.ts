/**
 * The record is done.
 * @param {...OutputInit} outputs
 * @returns {Outcome}
 */
export function ack(...outputs: OutputInit[]): Outcome;
/**
 * Try again after `afterMs`, or the configured backoff. Spends an attempt unless `throttled`.
 * @param {unknown} reason Text, or an error for its message.
 * @param {{ afterMs?: number, throttled?: boolean, outputs?: OutputInit[] }} [options]
 */
export function retry(reason: unknown, options?: {
    afterMs?: number;
    throttled?: boolean;
    outputs?: OutputInit[];
}): Outcome;
/**
 * No further attempt can succeed, so the host gives up at once.
 * @param {unknown} reason Text, or an error for its message.
 * @param {{ outputs?: OutputInit[] }} [options]
 */
export function reject(reason: unknown, { outputs }?: {
    outputs?: OutputInit[];
}): Outcome;
/** @typedef {import("./output.js").OutputInit} OutputInit */
/**
 * A verdict, which takes effect once the broker has confirmed every output.
 * Make one with `ack`, `retry` or `reject`.
 */
export class Outcome {
    /**
     * @param {"ack" | "retry" | "reject"} verdict
     * @param {unknown} reason
     * @param {{ afterMs?: number, throttled?: boolean, outputs?: OutputInit[] }} options
     */
    constructor(verdict: "ack" | "retry" | "reject", reason: unknown, { afterMs, throttled, outputs }: {
        afterMs?: number;
        throttled?: boolean;
        outputs?: OutputInit[];
    });
    /** @readonly */
    readonly verdict: "reject" | "ack" | "retry";
    /** @readonly */
    readonly reason: string;
    /** @readonly */
    readonly afterMs: number | undefined;
    /** @readonly */
    readonly throttled: boolean;
    /**
     * @readonly
     * @type {readonly Output[]}
     */
    readonly outputs: readonly Output[];
}
/** Most records end in it, so there is only one. */
export const BARE_ACK: Readonly<Outcome>;
export type OutputInit = import("./output.js").OutputInit;
import { Output } from "./output.js";
