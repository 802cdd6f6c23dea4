export const TIME = 1710000000000;
export const ZONES = ["America/New_York", "Asia/Kolkata", "Australia/Sydney"];

/** What `run` gives, or the name of what it throws. */
export function attempt(run) {
  try {
    const result = run();
    return result instanceof Promise ? result.catch(({ name }) => name) : result;
  } catch ({ name }) {
    return name;
  }
}

/** Gives numbers below a bound, the same ones on every run. */
export function seeded() {
  let state = 1;
  return (bound) => (state = (state * 48271) % 2147483647) % bound;
}

/** `count` strings of up to `length` items of `alphabet`. */
export function strings(alphabet, count, length) {
  const [next, items] = [seeded(), [...alphabet]];
  const one = () =>
    Array.from({ length: 1 + next(length) }, () => items[next(items.length)]).join("");
  return Array.from({ length: count }, one);
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The expectation of an ack with these outputs. */
export const gives = (...values) => ({
  verdict: "ack",
  outputs: values.map((value) => ({ value })),
});
