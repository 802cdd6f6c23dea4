import { BUNDLE, userFrames } from "../component/frames.js";

/**
 * Makes the compiler's message point at the user's files, if their top-level code threw.
 * @param {string} message
 * @param {import("../component/frames.js").LineTable} table
 */
export function readable(message, table) {
  const thrown = new RegExp(`^${BUNDLE}:\\d+:\\d+ (.*)`, "m").exec(message);
  if (!thrown) return message;
  const frames = userFrames(message, table).map((frame) => `  at ${frame}`);
  return ["the handler's top-level code threw", thrown[1], ...new Set(frames)].join("\n");
}
