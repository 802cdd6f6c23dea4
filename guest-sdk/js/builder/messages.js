import { BUNDLE, userFrames } from "../component/frames.js";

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
  if (!thrown) return message;
  const frames = userFrames(message, table).map((frame) => `  at ${frame}`);
  return ["the handler's top-level code threw", thrown[1], ...new Set(frames)].join("\n");
}
