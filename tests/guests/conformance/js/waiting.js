// Calls that share an instance. The record's value is a verb and its argument.

import { ack, env, reject } from "penstock-sdk";
import { exit } from "wasi:cli/exit@0.2.10";

let started = 0;
let inProgress = 0;
/** @type {Map<string, Promise<unknown>>} */
const tokens = new Map();
/** @type {Uint8Array[]} */
const hoard = [];

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {import("penstock-sdk").KafkaRecord} record */
export async function runTask(record) {
  const [verb, argument = ""] = record.text().split(" ");
  // Those in progress now, and all that start from here on.
  const gone = ++started - inProgress++;
  const others = () => started - gone;
  try {
    const text = await act(verb, argument, record.attempt, others);
    if (text === undefined) return reject(`unknown verb: ${verb}`);
    return ack({ topic: env.OUTPUT ?? "", key: record.key, value: `${record.attempt} ${text}` });
  } finally {
    inProgress--;
  }
}

/**
 * @param {string} verb
 * @param {string} argument
 * @param {number} attempt
 * @param {() => number} others How many other calls have overlapped this one.
 */
async function act(verb, argument, attempt, others) {
  if ((verb === "spin" || verb === "trap") && attempt > 1) {
    await sleep(200);
    return others();
  }
  switch (verb) {
    case "get":
      return (await fetch(argument)).status;
    case "sleep":
      await sleep(Number(argument));
      return "slept";
    case "compute":
      for (const until = performance.now() + Number(argument); performance.now() < until;);
      return "computed";
    case "spin":
      await fetch(argument);
      for (;;);
    case "trap":
      await fetch(argument);
      return exit({ tag: "err" });
    case "hog":
      await fetch(argument);
      return hog();
    case "token":
      return token(argument);
    case "token-briefly":
      return Promise.race([token(argument), sleep(100).then(() => "gave up")]);
    default:
      return undefined;
  }
}

function hog() {
  for (;;) hoard.push(new Uint8Array(1 << 20).fill(1));
}

/** @param {string} url */
async function token(url) {
  if (!tokens.has(url)) tokens.set(url, fetch(url));
  try {
    await tokens.get(url);
    return "got";
  } catch {
    return "error";
  }
}
