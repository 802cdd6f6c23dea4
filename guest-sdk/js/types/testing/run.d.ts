/** @typedef {import("../record.js").KafkaRecord} KafkaRecord */
/** @typedef {import("../timer.js").Timer} Timer */
/** @typedef {import("./sandbox.js").Sandbox} Sandbox */
/**
 * An outcome, with the statements that the host would run for it.
 * @typedef {Outcome & { readonly statements: import("./db.js").SeenStatement[] }} Settled
 */
/**
 * Calls `handle` with a record, or `onTimer` with a timer. What it throws comes back as a verdict.
 * Afterwards the input's `state` and `timers` show what the host would keep.
 * @template {KafkaRecord | Timer} Input
 * @param {(input: Input) => ReturnType<import("../call.js").Handler>} handle
 * @param {Input} input
 * @param {Sandbox} [sandbox]
 */
export function run<Input extends KafkaRecord | Timer>(handle: (input: Input) => ReturnType<import("../call.js").Handler>, input: Input, sandbox?: Sandbox): Promise<Settled>;
/**
 * As `run`. An error on which the host would split the batch is thrown.
 * @param {import("../call.js").BatchHandler} handle
 * @param {KafkaRecord[]} records
 * @param {Sandbox} [sandbox]
 */
export function runBatch(handle: import("../call.js").BatchHandler, records: KafkaRecord[], sandbox?: Sandbox): Promise<Settled[]>;
/**
 * Makes the call, and keeps the changes of each input that it acks within the limits.
 * @param {(KafkaRecord | Timer)[]} inputs
 * @param {Sandbox} sandbox
 * @param {() => Promise<Outcome[]>} work
 * @param {(index: number, cell: import("../cell.js").Cell) => void} [onKeep] Sees the changes first.
 */
export function settled(inputs: (KafkaRecord | Timer)[], { maxValueBytes, db }: Sandbox, work: () => Promise<Outcome[]>, onKeep?: (index: number, cell: import("../cell.js").Cell) => void): Promise<Settled[]>;
export type KafkaRecord = import("../record.js").KafkaRecord;
export type Timer = import("../timer.js").Timer;
export type Sandbox = import("./sandbox.js").Sandbox;
/**
 * An outcome, with the statements that the host would run for it.
 */
export type Settled = Outcome & {
    readonly statements: import("./db.js").SeenStatement[];
};
import { Outcome } from "../outcome.js";
