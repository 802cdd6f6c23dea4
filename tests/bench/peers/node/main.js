// Obeys the driver's commands, one run at a time, in a process that stays warm.

import process from "node:process";
import { createInterface } from "node:readline";
import manifest from "./package.json" with { type: "json" };
import { emit } from "./protocol.js";
import { run } from "./run.js";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

/**
 * The next command, or null at the end of stdin.
 * @param {string} expected
 */
async function nextCommand(expected) {
  const { done, value } = await lines.next();
  if (done) return null;
  const message = JSON.parse(value);
  if (message.command !== expected) throw new Error(`unexpected command: ${value}`);
  return message;
}

const packages = Object.entries(manifest.dependencies).map((entry) => entry.join(" "));
emit("ready", { version: [`Node ${process.versions.node}`, ...packages].join(", ") });
for (let start; (start = await nextCommand("start"));) {
  const stop = new AbortController();
  await Promise.all([run(start, stop.signal), nextCommand("stop").then(() => stop.abort())]);
}
