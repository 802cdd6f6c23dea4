import { BUNDLE, topLevelFailure } from "../component/frames.js";
import { fixFor, missingModule } from "./node-modules.js";

/**
 * Restates the compiler's message, if the user's top-level code is at fault.
 * @param {string} message
 * @param {import("../component/frames.js").LineTable} table
 */
export function readable(message, table) {
  const capability = /unknown imported function: '(wasi:[a-z]+)/.exec(message)?.[1];
  if (capability) {
    const problem = `top-level code, which runs during the build, uses ${capability}`;
    return `${problem}\n  fix: move that code, or the library call behind it, into the handler`;
  }
  const thrown = new RegExp(`^${BUNDLE}:\\d+:\\d+ (.*)`, "m").exec(message);
  return thrown ? topLevelFailure(thrown[1], message, table) : message;
}

/**
 * Restates an error of esbuild's, whose own advice names options that the user cannot set.
 * @param {import("esbuild").Message} error
 * @returns {import("esbuild").PartialMessage}
 */
export function withAdvice(error) {
  const [, partial, member] =
    /^No matching export in "penstock-node:(.*)\?strict" for import "(.*)"/.exec(error.text) ?? [];
  const name = partial ?? missingModule(error)?.replace(/^node:/, "");
  if (name) {
    const text = `the sandbox has no ${member ? `${member} in ` : ""}node:${name}`;
    return { ...error, text, notes: [{ text: `fix: ${fixFor(name)}` }] };
  }
  const advice = { text: "Check the name, or add it to package.json." };
  return {
    ...error,
    notes: error.notes.map((note) => (note.text.includes("as external") ? advice : note)),
  };
}
