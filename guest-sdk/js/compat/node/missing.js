import { unsupported } from "../unsupported.js";

/**
 * One of Node's modules, in which whatever the sandbox lacks can be imported but throws when used.
 * @param {string} module
 * @param {Record<string, any>} supplied
 * @param {string[]} names Everything that Node's module exports.
 * @param {string} fix
 */
export function withMissing(module, supplied, names, fix) {
  const whole =
    supplied.default ?? (Object.keys(supplied).length > 0 ? { ...supplied } : missing(module, fix));
  for (const name of names) {
    if (Object.hasOwn(whole, name)) continue;
    const value = missing(`${module}'s ${name}`, fix);
    // Libraries tell Node from other engines by what `process` has.
    if (module !== "node:process")
      Object.defineProperty(whole, name, { value, enumerable: true, writable: true });
  }
  return whole;
}

/**
 * A function, so that it can be extended. Its members are missing in the same way.
 * @param {string} what
 * @param {string} fix
 * @returns {Function}
 */
function missing(what, fix) {
  const fail = () => {
    throw unsupported(what, fix);
  };
  return new Proxy(function () {}, {
    apply: fail,
    construct: fail,
    get(target, name) {
      // Bundlers and `await` look for these on any value.
      if (Object.hasOwn(target, name) || name === "__esModule" || name === "then")
        return Reflect.get(target, name);
      if (typeof name === "symbol") return name === Symbol.toPrimitive ? fail : undefined;
      return name === "bind" ? target.bind : missing(what, fix);
    },
  });
}
