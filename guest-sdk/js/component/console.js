// Takes `log`, `console.error` and `console.warn` to the host with their levels.

import { describe } from "../src/call.js";
import { log } from "../src/log.js";
import { lineOf, runtime } from "../src/runtime.js";
import { anyJson, anyText } from "../src/shown.js";
import { sayLog } from "./messages.js";
import { building } from "./top-level.js";

/** The engine's own. The host puts the end of stderr in the reason for a trap. */
export const writeToStderr = console.error.bind(console);

export function giveLinesLevels() {
  runtime.log = (level, message, fields) => {
    if (building) writeToStderr(lineOf(message, fields));
    else sayLog(level, message, fields);
  };
  console.error = (...values) => log.error(values.map(shown).join(" "));
  console.warn = (...values) => log.warn(values.map(shown).join(" "));
}

/** @param {unknown} value */
function shown(value) {
  try {
    if (value instanceof Error) return describe(value);
    if (typeof value !== "object") return anyText(value);
    const json = anyJson(value);
    // An object with no fields of its own, such as a RegExp, says more as text.
    return json === "{}" && value?.constructor !== Object ? anyText(value) : json;
  } catch {
    return anyText(value);
  }
}
