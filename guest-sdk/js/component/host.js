// The imports of `penstock:turns`.
//
// jco wraps each import in a function that builds two debug messages, which takes longer than
// parsing a record. The bare imports are variables of the bindings' realm, which that realm's
// `Function` can name.

import * as wrapped from "penstock:turns/host@1.0.0";

/** @param {string} name */
const binding = (name) => wrapped.next.constructor(`return ${name}`)();
/** @param {string} name */
const bare = (name) => binding(`$import_penstock_turns_host_1_0_0$${name}`);

/** The contract's 0xffffffff, since the bare imports take and give signed numbers. */
export const END = -1;

/** @type {(acked: number) => number} */
export const next = bare("next");
/** @type {(task: number, acked: number) => 0 | 1} */
export const enter = bare("enter");
/** @type {(micros: number) => void} */
export const wakeAfter = bare("wakeAfter");

const bareSay = bare("say");
const memory = binding("$memory");
/** The engine frees what this gives when the turn ends. */
const allocate = binding("$realloc");

/** @param {Uint8Array} messages */
export function say(messages) {
  const { length } = messages;
  const address = allocate(0, 0, 1, length);
  new Uint8Array(memory.buffer, address >>> 0, length).set(messages);
  bareSay(address, length);
}
