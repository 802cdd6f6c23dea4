// These run in order on one instance. Each that leaves something behind is followed by one that waits.

import { gives, sleep } from "./tools.js";

let touched = false;
let shared;
const cache = new Map();
const fail = () => {
  touched = true;
  throw new Error("left behind");
};
const unaffected = { run: () => sleep(40).then(() => touched), expect: gives("false") };
const never = () => fetch(`${process.env.SERVER}/never`);

export const promised = {
  "leaves a timer": { run: () => void setTimeout(fail, 5) },
  "after a timer": unaffected,
  "leaves a promise": { run: () => void sleep(5).then(fail) },
  "after a promise": unaffected,
  "leaves a timer that is set after it returns": {
    run() {
      let chain = Promise.resolve();
      for (let step = 0; step < 50; step++) chain = chain.then();
      chain.then(() => setTimeout(fail, 5));
    },
  },
  "after a late timer": unaffected,
  "leaves a request that it repeats for ever": {
    async run() {
      (async () => {
        for (;;) await never().catch(() => {});
      })();
      await sleep(10);
    },
  },
  "after a request": unaffected,
  "leaves 2,000 intervals": {
    run: () => Array.from({ length: 2000 }, () => setInterval(fail, 1)).length,
  },
  "after intervals": unaffected,
  "leaves a wait that the next call shares": {
    run: () => void (shared = sleep(300).then(() => "over")),
  },
  // On a busy machine the wait may be over already, and the instance a new one.
  "waits for it": { run: () => shared ?? "over", expect: gives('"over"') },
  "leaves a timer that expires a cache": {
    run() {
      cache.set("rate", "stale");
      setTimeout(() => cache.delete("rate"), 0);
      for (const until = Date.now() + 5; Date.now() < until;);
    },
  },
  "finds it expired": { run: () => cache.has("rate"), expect: gives("false") },
  "leaves a request in a cache": {
    async run() {
      cache.set("token", never());
      await sleep(10);
    },
  },
  "does not get the aborted request": { run: () => cache.get("token") ?? 1, expect: gives("1") },
  "leaves a timer that never ends": {
    run() {
      setTimeout(() => {
        for (;;);
      }, 5);
    },
  },
  "after an endless timer": unaffected,
  "its own timer throws": {
    run: () => new Promise(() => setTimeout(fail, 1)),
    expect: { verdict: "retry", reason: "cases/leftovers.js:10" },
  },
  "after a trap": unaffected,
};
