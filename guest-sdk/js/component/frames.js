import { fixForAbsent } from "../src/absent.js";

/**
 * For each line of the bundle, the index of its source file and its line there.
 * Lines of the SDK itself have none.
 * @typedef {{ files: string[], lines: ([number, number] | 0)[] }} LineTable
 */

export const BUNDLE = "bundle.js";
/** The file of a draft that holds its line table. */
export const LINES = "lines.json";

/**
 * The frames of the engine's stack that lie in the user's code, as `name (file:line)`.
 * @param {string} stack
 * @param {LineTable} table
 */
export function userFrames(stack, { files, lines }) {
  return stack.split("\n").flatMap((frame) => {
    const [, name, file, line] = /^\s*(?:async\*)?(.*?)@(.*):(\d+):\d+$/.exec(frame) ?? [];
    const place = file?.endsWith(BUNDLE) && lines[Number(line) - 1];
    return place ? `${name || "<anonymous>"} (${files[place[0]]}:${place[1]})` : [];
  });
}

/**
 * @param {string} headline
 * @param {string} stack
 * @param {LineTable} table
 */
export function topLevelFailure(headline, stack, table) {
  const frames = userFrames(stack, table).map((frame) => `  at ${frame}`);
  return [
    "the handler's top-level code threw",
    headline,
    ...fixForAbsent(headline),
    ...new Set(frames),
  ].join("\n");
}
