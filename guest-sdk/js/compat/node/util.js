// `node:util`: what libraries need in order to load.

import { setTimeout as sleep } from "./timers-promises.js";

export const { TextDecoder, TextEncoder } = globalThis;

/**
 * @param {Function} child
 * @param {Function} parent
 */
export function inherits(child, parent) {
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

/** @param {Function} original */
export function promisify(original) {
  /** @type {(this: unknown, ...args: unknown[]) => Promise<unknown>} */
  const promised = function (...args) {
    return new Promise((resolve, reject) => {
      /** @type {(error: unknown, value: unknown) => void} */
      const callback = (error, value) => (error ? reject(error) : resolve(value));
      original.call(this, ...args, callback);
    });
  };
  if (original === setTimeout) return sleep;
  return Reflect.get(original, promisify.custom) ?? promised;
}
promisify.custom = Symbol.for("nodejs.util.promisify.custom");
