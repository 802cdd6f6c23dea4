// Bundles a handler and runs it as a draft does, in a realm of its own, on a fake of the turn contract.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { createContext, runInContext } from "node:vm";

import * as esbuild from "esbuild";

import { bundle } from "../builder/bundle.js";
import { asFunctionBody } from "../builder/draft.js";
import { ALARM, SOURCE, packAnswer, packCancel, packStart, unpackMessage } from "./layout.js";

const sdk = fileURLToPath(new URL("..", import.meta.url));
const project = mkdtempSync(join(tmpdir(), "penstock-"));
process.chdir(project);
after(() => rmSync(project, { recursive: true }));

// Node 20 lacks it.
ArrayBuffer.prototype.transfer ??= function (size) {
  const bytes = new Uint8Array(size);
  bytes.set(new Uint8Array(structuredClone(this, { transfer: [this] })).subarray(0, size));
  return bytes.buffer;
};

export function bundled(source) {
  writeFileSync("handler.ts", source);
  return bundle({ esbuild, sdk, tools: sdk, cache: join(project, "cache") }, "handler.ts");
}

export class FakeHost {
  /** For each task that has ended, its outcomes. */
  outcomes = new Map();
  /** The `http`, `query` and `abort` messages. */
  messages = [];
  /** Each line, after the task that was running. */
  logs = [];
  /** Each `log` message: the running task, the level, the message and the fields. */
  levelled = [];
  /** Each `metric`: the running task, the type, the name, the value, the bounds and the labels. */
  metrics = [];
  /** The tasks that had no outcome at the `next` after their start. */
  suspended = [];
  /** The tasks for which `enter` gives false. */
  cancelled = new Set();
  /** The task that was running when the guest exited. */
  exitedIn;
  now = 0;
  alarm;

  #guest;
  #lastTask = 0;
  #live = new Set();
  #running = 0;
  #events = [];
  #current;
  #memory = new ArrayBuffer(1 << 20);

  static async load(source) {
    const host = new FakeHost();
    const { code } = await bundled(source);
    host.globals = createContext(host.#engineGlobals());
    // Stacks in the form that the engine gives them.
    const frame = '(frame) => "@bundle.js:" + frame.getLineNumber() + ":1"';
    const evaluate = (text) => runInContext(text, host.globals, "bundle.js");
    evaluate(`Error.prepareStackTrace = (_, frames) => frames.map(${frame}).join("\\n")`);
    host.#guest = await evaluate(`(async (penstockModules) => { ${asFunctionBody(code)} })`)({
      "penstock:turns/host@1.0.0": { next: evaluate("() => {}") },
      "wasi:cli/environment@0.2.10": { getEnvironment: () => [] },
      "wasi:cli/exit@0.2.10": { exit: () => (host.exitedIn ??= host.#running) },
    });
    return host;
  }

  /** One turn, with a task for each value. An array of values is a batch. Tasks count from 1. */
  start(...values) {
    return this.turn(values.map((value) => packStart(++this.#lastTask, [value].flat())));
  }

  answer(request, answer) {
    return this.turn([packAnswer(request, answer)]);
  }

  cancel(task) {
    this.cancelled.add(task);
    return this.turn([packCancel(task)]);
  }

  /** Lets time pass, and rings the alarm whenever it is due. */
  async wait(ms) {
    const until = this.now + ms;
    while (this.alarm <= until) {
      this.now = Math.max(this.now, this.alarm) + 0.001;
      this.alarm = undefined;
      await this.turn([ALARM]);
    }
    this.now = Math.max(this.now, until);
  }

  async turn(events) {
    let at = SOURCE.length;
    this.#events = events.map((event) => [(at += event.length) - event.length, event]);
    await this.#guest.turn(new Uint8Array(Buffer.concat([SOURCE, ...events])));
    // The engine runs every microtask before the turn returns.
    await new Promise(setImmediate);
  }

  /** The verdict of a task of one record, and its reason. */
  verdict(task) {
    const [{ verdict, reason } = {}] = this.outcomes.get(task) ?? [];
    return reason ? `${verdict} ${reason}` : verdict;
  }

  #next(acked) {
    if (acked) this.#end(acked, [{ verdict: "ack" }]);
    if (this.#live.has(this.#current?.started)) this.suspended.push(this.#current.started);
    this.#live.delete(this.#current?.cancelled);
    const [at = -1, event] = this.#events.shift() ?? [];
    this.#current = event;
    this.#running = event?.readInt32LE(4) ?? 0;
    if (event?.started) this.#live.add(event.started);
    return at;
  }

  #enter(task, acked) {
    if (acked) this.#end(acked, [{ verdict: "ack" }]);
    this.#checkNamed(task);
    this.#running = task;
    return Number(!this.cancelled.has(task));
  }

  #say(address, length) {
    const message = unpackMessage(Buffer.from(this.#memory, address, length));
    if (message.outcomes) return this.#end(message.task, message.outcomes);
    if (message.metric) return void this.metrics.push([this.#running, ...message.metric]);
    if (message.log) {
      this.levelled.push([this.#running, ...message.log]);
      return void this.logs.push([this.#running, message.log[1]]);
    }
    this.#checkNamed(message.task ?? 0);
    this.messages.push(message);
  }

  #end(task, outcomes) {
    this.#check(this.#live.delete(task), `an outcome for task ${task}`);
    this.outcomes.set(task, outcomes);
  }

  #checkNamed(task) {
    this.#check(task === 0 || this.#live.has(task), `the unknown task ${task}`);
  }

  /** Fails the test, and not the guest, which might catch it. */
  #check(holds, what) {
    if (!holds) queueMicrotask(() => assert.fail(`a malformed turn: ${what}`));
  }

  #engineGlobals() {
    const log = (line) => this.logs.push([this.#running, line]);
    const globals = {
      ...{ ArrayBuffer, Uint8Array, TextDecoder, TextEncoder, DOMException, AbortController },
      console: { log, warn: log, error: log },
      crypto: { randomUUID: () => crypto.randomUUID() },
      performance: { now: () => this.now },
      AbortSignal: class {},
      SubtleCrypto: class {},
      $memory: { buffer: this.#memory },
      $realloc: () => 8,
    };
    // The SDK changes these, so it gets subclasses.
    for (const name of "Blob FormData Headers ReadableStream Request Response URL URLSearchParams".split(
      " ",
    )) {
      globals[name] = { [name]: class extends globalThis[name] {} }[name];
    }
    const imports = {
      next: (acked) => this.#next(acked),
      enter: (task, acked) => this.#enter(task, acked),
      say: (address, length) => this.#say(address, length),
      wakeAfter: (micros) => (this.alarm = micros === -1 ? undefined : this.now + micros / 1000),
    };
    for (const [name, bare] of Object.entries(imports)) {
      globals[`$import_penstock_turns_host_1_0_0$${name}`] = bare;
    }
    return globals;
  }
}
