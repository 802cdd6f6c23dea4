import { afterTopLevel, building } from "../component/top-level.js";

const logged = new Set();
const MAX_LOGGED = 100;

/**
 * The error for what works under Node and not here. It is also logged, since a library may catch
 * it and carry on with another answer.
 * @param {string} what
 * @param {string} fix
 */
export function unsupported(what, fix) {
  const message = `the sandbox does not support ${what}; ${fix}`;
  if (!logged.has(message) && logged.size < MAX_LOGGED) {
    logged.add(message);
    // Nobody reads what top-level code prints during the build.
    if (building) afterTopLevel(() => console.warn(message));
    else console.warn(message);
  }
  return new Error(message);
}
