// One call of a handler, and what the host then does with its changes.

import { call, callBatch } from "../call.js";
import { CELL } from "../cell.js";
import { CALL, PLACE } from "../db.js";
import { Outcome, reject } from "../outcome.js";
import { runtime } from "../runtime.js";
import { FakeDb, answeringFrom, copyParams, seen } from "./db.js";
import { pastLimit } from "./limits.js";
import { inside } from "./sandbox.js";
import { statementsProblem } from "./sql-limits.js";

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
export function run(handle, input, sandbox = {}) {
  return inside(sandbox, async () => {
    const [outcome] = await settled([input], sandbox, async () => [await call(handle, input)]);
    return outcome;
  });
}

/**
 * As `run`. An error on which the host would split the batch is thrown.
 * @param {import("../call.js").BatchHandler} handle
 * @param {KafkaRecord[]} records
 * @param {Sandbox} [sandbox]
 */
export function runBatch(handle, records, sandbox = {}) {
  return inside(sandbox, () => settled(records, sandbox, () => callBatch(handle, [...records])));
}

/**
 * Makes the call, and keeps the changes of each input that it acks within the limits.
 * @param {(KafkaRecord | Timer)[]} inputs
 * @param {Sandbox} sandbox
 * @param {() => Promise<Outcome[]>} work
 * @param {(index: number, cell: import("../cell.js").Cell) => void} [onKeep] Sees the changes first.
 */
export async function settled(inputs, { maxValueBytes, db = new FakeDb() }, work, onKeep) {
  /** @type {import("../db.js").Call} */
  const current = { id: 1 };
  inputs.forEach((input, index) => {
    // Hidden, so that a record still equals its like after a run.
    Object.defineProperty(input, CALL, { value: current, configurable: true });
    Object.defineProperty(input, PLACE, { value: index, configurable: true });
  });
  const cells = inputs.map((input) => input[CELL]);
  for (const cell of cells) {
    if (!cell) continue;
    // A test may have written to it, or have run it before.
    cell.keep();
    cell.ended = false;
  }
  const { query } = runtime;
  Object.assign(runtime, { query: answeringFrom(db), copyParams });
  try {
    const outcomes = await work();
    if (outcomes.length !== inputs.length) {
      const counts = `${outcomes.length} outcomes for ${inputs.length} records`;
      throw new Error(`the handler returned ${counts}`);
    }
    return outcomes.map((outcome, index) => {
      if (outcome.verdict !== "ack") return withStatements(outcome, []);
      const cell = cells[index]?.changed ? cells[index] : undefined;
      const statements = current.statements?.[index] ?? [];
      const problem = (cell && pastLimit(cell, maxValueBytes)) ?? statementsProblem(statements);
      if (problem) return withStatements(reject(problem), []);
      if (cell) {
        onKeep?.(index, cell);
        cell.keep();
      }
      return withStatements(outcome, statements);
    });
  } finally {
    current.id = 0;
    Object.assign(runtime, { query, copyParams: undefined });
    for (const cell of cells) {
      if (!cell) continue;
      cell.undo();
      cell.ended = true;
    }
  }
}

/**
 * A copy, since calls may share an outcome. It still equals what `ack` and its like give.
 * @param {Outcome} outcome
 * @param {import("../db.js").Statement[]} statements
 * @returns {Settled}
 */
function withStatements(outcome, statements) {
  const copy = Object.create(Outcome.prototype, { statements: { value: statements.map(seen) } });
  return Object.assign(copy, outcome);
}
