// These run in order. Each that leaves something behind is followed by one that waits. That is mostly
// on the same instance, but must also pass on a fresh one, which the host takes if the first is busy.

import { gives, sleep } from "./tools.js";

let unfired = 0;
let shared;
const cache = new Map();
/** Gives a callback that throws. */
function failure() {
  unfired++;
  return () => {
    unfired--;
    throw new Error("left behind");
  };
}
const unaffected = { run: () => sleep(40).then(() => unfired), expect: gives("0") };
const never = () => fetch(`${process.env.SERVER}/never`);

export const promised = {
  "leaves a timer": { run: () => void setTimeout(failure(), 5) },
  "after a timer": unaffected,
  "leaves a promise": { run: () => void sleep(5).then(failure()) },
  "after a promise": unaffected,
  "leaves a timer that is set after its turn's last event": {
    run() {
      let chain = Promise.resolve();
      for (let step = 0; step < 200; step++) chain = chain.then();
      chain.then(() => setTimeout(failure(), 5));
    },
  },
  "after a late timer": unaffected,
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
        for (let round = 0; round < 3; round++) await never().catch(() => {});
      })();
      await sleep(10);
    },
  },
  "after a request": unaffected,
  "leaves 2,000 intervals": {
    run() {
      const intervals = Array.from({ length: 2000 }, () => setInterval(() => {}, 1));
      setTimeout(() => intervals.forEach(clearInterval), 20);
    },
  },
  "after intervals": unaffected,
  "leaves a wait that the next call shares": {
    run: () => void (shared = sleep(300).then(() => "over")),
  },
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
  "gets an error from it": {
    run: () => cache.get("token")?.catch(({ code }) => code === "HTTP-request-dropped") ?? true,
    expect: gives("true"),
  },
  "waits for nothing": { run: () => new Promise(() => {}), expect: { verdict: "retry" } },
  "its own timer throws": {
    run: () => new Promise(() => setTimeout(failure(), 1)),
    expect: { verdict: "retry", reason: "cases/leftovers.js:14" },
  },
};
