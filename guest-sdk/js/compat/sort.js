// Node asks a comparator whether the later item goes first, and this engine whether the earlier one
// goes last. For one that never answers 0, such as `a > b ? 1 : -1`, ties would end up reversed.

import { define } from "./define.js";

for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
  for (const name of ["sort", "toSorted"]) {
    const builtIn = prototype[name];
    define(prototype, {
      /** @param {(a: unknown, b: unknown) => number} [compare] */
      [name](compare) {
        /** @type {typeof compare} */
        const turned = typeof compare === "function" ? (a, b) => -compare(b, a) : compare;
        return builtIn.call(this, turned);
      },
    });
  }
}
