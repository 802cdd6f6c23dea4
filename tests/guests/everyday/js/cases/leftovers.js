// These run in order on one instance. Each that leaves something behind is followed by one that waits.

import { gives, sleep } from "./tools.js";

let touched = false;
let shared;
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
    run: () => void (shared = sleep(20).then(() => "over")),
  },
  "waits for it, and is not failed by the others": { run: () => shared, expect: gives('"over"') },
  "its own timer throws": {
    run: () => new Promise(() => setTimeout(fail, 1)),
    expect: { verdict: "retry", reason: "cases/leftovers.js:9" },
  },
  "after a trap": unaffected,
};
