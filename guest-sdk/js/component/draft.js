// A draft's engine. It holds none of the project's code, so that it is compiled only once: each
// instance evaluates the bundle on its first call.

import * as instance from "penstock:sandbox/instance@1.0.0";
import * as environment from "wasi:cli/environment@0.2.10";
import * as clock from "wasi:clocks/monotonic-clock@0.2.10";
import { getDirectories } from "wasi:filesystem/preopens@0.2.10";
import * as outgoingHandler from "wasi:http/outgoing-handler@0.2.10";
import * as httpTypes from "wasi:http/types@0.2.10";
import * as poll from "wasi:io/poll@0.2.10";

import { BUNDLE, LINES, topLevelFailure } from "./frames.js";

/** @typedef {import("../src/record.js").Event} Event */

/** The bundle is not a module, so it is handed what it would import. */
const MODULES = {
  "penstock:sandbox/instance@1.0.0": instance,
  "wasi:cli/environment@0.2.10": environment,
  "wasi:clocks/monotonic-clock@0.2.10": clock,
  "wasi:http/outgoing-handler@0.2.10": outgoingHandler,
  "wasi:http/types@0.2.10": httpTypes,
  "wasi:io/poll@0.2.10": poll,
};
const READ_BYTES = 1n << 20n;

/** @type {{ handle(input: Event | Event[]): unknown } | undefined} */
let guest;
/** @type {string | undefined} */
let failure;

export const single = {
  /** @param {Event} event */
  async handle(event) {
    await load();
    return guest && !isProbe(event) ? guest.handle(event) : loadOutcome(event);
  },
};

export const batch = {
  /** @param {Event[]} events */
  async handle(events) {
    await load();
    return guest && !isProbe(events[0]) ? guest.handle(events) : Array.from(events, loadOutcome);
  },
};

/**
 * The host asks whether the top-level code runs with a record that has no topic.
 * @param {Event} event
 */
function isProbe(event) {
  return event.topic === "";
}

/** @param {Event} event */
function loadOutcome(event) {
  if (failure === undefined) return { verdict: { tag: "ack" }, outputs: [] };
  if (isProbe(event)) return { verdict: { tag: "reject", val: failure }, outputs: [] };
  return { verdict: { tag: "retry", val: { reason: failure, throttled: false } }, outputs: [] };
}

async function load() {
  if (guest || failure !== undefined) return;
  // On the bundle's first line, so that no line moves.
  const source = `(async function (penstockModules) { "use strict"; ${read(BUNDLE)}\n})`;
  try {
    guest = await (0, eval)(`${source}\n//# sourceURL=${BUNDLE}`)(MODULES);
  } catch (error) {
    const { stack = "", fileName, lineNumber } = Object(error);
    // A syntax error's place is not in its stack.
    const frames = error instanceof SyntaxError ? `@${fileName}:${lineNumber}:1\n${stack}` : stack;
    failure = topLevelFailure(String(error), frames, JSON.parse(read(LINES))).toWellFormed();
  }
}

/** @param {string} name */
function read(name) {
  using root = getDirectories()[0][0];
  using file = root.openAt({}, name, {}, { read: true });
  const decoder = new TextDecoder();
  let text = "";
  for (let offset = 0n; ;) {
    const [bytes, ended] = file.read(READ_BYTES, offset);
    text += decoder.decode(new Uint8Array(bytes), { stream: !ended });
    if (ended) return text;
    offset += BigInt(bytes.length);
  }
}
