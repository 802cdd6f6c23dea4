import EventEmitter, { once } from "node:events";
import { env } from "node:process";
import { setTimeout as wait } from "node:timers/promises";

import { attempt, seeded, sleep } from "./tools.js";

const COMPARATORS = [
  (a, b) => a.n - b.n,
  (a, b) => (a.n > b.n ? 1 : -1),
  (a, b) => (a.n < b.n ? -1 : 1),
  (a, b) => a.n > b.n,
  () => -1,
];
const awaitedAtTheTop = await Promise.resolve("loaded");

export const same = {
  "top-level await": () => awaitedAtTheTop,
  async "async iteration"() {
    const seen = [];
    async function* numbers() {
      try {
        yield* [1, sleep(1).then(() => 2), 3];
      } finally {
        seen.push(await "closed");
      }
    }
    for await (const number of numbers()) if (seen.push(number) === 2) break;
    for await (const item of [sleep(1).then(() => "a"), "b"]) seen.push(item);
    return [seen, numbers.constructor.name, (async () => await 1).constructor.name];
  },
  "strict mode": () => attempt(() => (Object.freeze({}).a = 1)),
  "process.env": () => [
    process.env.GREETING,
    env.GREETING,
    process.env.NODE_ENV,
    "GREETING" in process.env,
    { ...process.env }.GREETING,
  ],
  "sorting with ties": () =>
    [3, 10, 200].flatMap((length) => {
      const next = seeded();
      const items = Array.from({ length }, (_, id) => ({ id, n: next(4) }));
      return COMPARATORS.map((compare) => items.toSorted(compare).map(({ id }) => id));
    }),
  "default order": () => [
    [10, 9, undefined, "b", "B", null].sort(),
    [...Float64Array.of(10, -0, 0, 9).sort()],
    Object.keys({ b: 1, 2: 1, a: 1, 1: 1 }),
  ],
  structuredClone() {
    const value = {
      date: new Date(0),
      map: new Map([[1, 2n]]),
      pattern: /a/g,
      bytes: Uint8Array.of(1),
      error: new RangeError("x"),
    };
    const copy = structuredClone(Object.assign(value, { self: value }));
    return [
      copy.self === copy,
      copy.date instanceof Date,
      [...copy.map],
      String(copy.pattern),
      copy.bytes,
      String(copy.error),
      attempt(() => structuredClone(() => {})),
    ];
  },
  "deep recursion"() {
    const depth = (n) => (n === 0 ? 0 : 1 + depth(n - 1));
    const nested = JSON.parse("[".repeat(200) + "]".repeat(200));
    return [
      depth(5000),
      JSON.stringify(structuredClone(nested)).length,
      attempt(() => depth(-1)).endsWith("Error"),
    ];
  },
  "tags of Web classes": () =>
    [new URL("http://a"), new Headers(), new URLSearchParams(), new FormData(), new Response()].map(
      (value) => Object.prototype.toString.call(value),
    ),
  async "the order of timers"() {
    const seen = [];
    setTimeout((...args) => seen.push(args), 30, "late", 1);
    clearTimeout(setTimeout(() => seen.push("cleared"), 1));
    clearTimeout(Number(setTimeout(() => seen.push("cleared by number"), 1)));
    setTimeout(() => Promise.resolve().then(() => seen.push("first")), 1).unref();
    setTimeout(() => seen.push("second"), 1);
    process.nextTick(() => seen.push("tick"));
    await sleep(60);
    return seen;
  },
  "an interval": () =>
    new Promise((resolve) => {
      let count = 0;
      const timer = setInterval(() => ++count === 3 && resolve(clearInterval(timer) ?? count), 1);
    }),
  "2,000 timers at once": async () =>
    (await Promise.all(Array.from({ length: 2000 }, () => sleep(5)))).length,
  "a wait that is aborted": () =>
    Promise.all([
      wait(1, "done"),
      attempt(() => wait(9000, "", { signal: AbortSignal.timeout(5) })),
    ]),
  events() {
    const emitter = new EventEmitter();
    setImmediate(() => emitter.emit("paid", 5));
    return once(emitter, "paid");
  },
};
