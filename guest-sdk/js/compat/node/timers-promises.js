// `node:timers/promises`.

/**
 * @param {number} [ms]
 * @param {unknown} [value]
 * @param {{ signal?: AbortSignal }} [options]
 */
export function setTimeout(ms, value, { signal } = {}) {
  return new Promise((resolve, reject) => {
    const abort = () => {
      clearTimeout(timer);
      const error = new Error("The operation was aborted", { cause: signal?.reason });
      reject(Object.assign(error, { name: "AbortError", code: "ABORT_ERR" }));
    };
    const timer = globalThis.setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    }, ms);
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort);
  });
}

/** @param {unknown} [value] */
export function setImmediate(value) {
  return new Promise((resolve) => globalThis.setImmediate(resolve, value));
}
