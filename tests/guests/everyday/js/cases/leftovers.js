// These run in order on one instance. Each that leaves something behind is followed by one that waits.

import { gives, sleep } from "./tools.js";

let failures = 0;
let shared;
let intervals;
let repeating = true;
const cache = new Map();
const fail = () => {
  failures++;
  throw new Error("left behind");
};
/** It acks, though what was left has failed by then. */
const after = (count) => ({ run: () => sleep(40).then(() => failures), expect: gives(`${count}`) });
const never = () => fetch(`${process.env.SERVER}/never`);

export const promised = {
  "leaves a timer": { run: () => void setTimeout(fail, 5) },
  "after a timer": after(1),
  "leaves a promise": { run: () => void sleep(5).then(fail) },
  "after a promise": after(2),
  "leaves a timer that is set after its turn's last event": {
    run() {
      let chain = Promise.resolve();
      for (let step = 0; step < 200; step++) chain = chain.then();
      chain.then(() => setTimeout(fail, 5));
    },
  },
  "after a late timer": after(3),
  "ends after its turn's last event": {
    run() {
      let chain = Promise.resolve("late");
      for (let step = 0; step < 200; step++) chain = chain.then();
      return chain;
    },
    expect: gives('"late"'),
  },
  "leaves a request that it repeats": {
    async run() {
      (async () => {
        while (repeating) await never().catch(() => {});
      })();
      await sleep(10);
    },
  },
  "after a request": { run: () => sleep(40).then(() => (repeating = false)) },
  "leaves 2,000 intervals": {
    run: () => void (intervals = Array.from({ length: 2000 }, () => setInterval(() => {}, 1))),
  },
  "after intervals": { run: () => sleep(40).then(() => intervals.forEach(clearInterval)) },
  "leaves a wait that the next call shares": {
    run: () => void (shared = sleep(300).then(() => "over")),
  },
  "waits for it": { run: () => shared, expect: gives('"over"') },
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
  "gets an error from it": {
    run: () => cache.get("token").catch(({ code }) => code),
    expect: gives('"HTTP-request-dropped"'),
  },
  "waits for nothing": { run: () => new Promise(() => {}), expect: { verdict: "retry" } },
  "its own timer throws": {
    run: () => new Promise(() => setTimeout(fail, 1)),
    expect: { verdict: "retry", reason: "cases/leftovers.js:12" },
  },
};
