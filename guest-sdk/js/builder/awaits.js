// Makes async functions keep their task across each `await`, with the functions of
// component/tasks.js. Turning them into generators would do that too, but the engine runs those
// several times slower, and libraries that look for an `AsyncFunction` would no longer find one.

import { createRequire } from "node:module";
import { join } from "node:path";

/** @typedef {import("acorn").AnyNode} Node */

/** The loop of component/turn.js, which belongs to no task. */
const EXEMPT = "penstockTurn";
const SUSPENDS = /\bawait\b|\byield\*/;

/**
 * Moves no line.
 * @param {import("./main.js").Toolchain} toolchain
 * @param {string} code Whole statements of the bundle.
 */
export function carryingTasks({ tools }, code) {
  if (!SUSPENDS.test(code)) return code;
  /** @type {typeof import("acorn")} */
  const acorn = createRequire(join(tools, "package.json"))("acorn");
  const program = acorn.parse(code, {
    ecmaVersion: "latest",
    allowAwaitOutsideFunction: true,
    allowImportExportEverywhere: true,
  });
  /** @type {[number, string][]} */
  const insertions = [];
  visit(program, true, insertions);
  let [result, copied] = ["", 0];
  for (const [at, text] of insertions.sort(([a], [b]) => a - b)) {
    result += code.slice(copied, at) + text;
    copied = at;
  }
  return result + code.slice(copied);
}

/**
 * Gives whether `node` can suspend the function that it is in.
 * @param {Node} node
 * @param {boolean} isAsync Whether that function is.
 * @param {[number, string][]} insertions
 * @returns {boolean}
 */
function visit(node, isAsync, insertions) {
  if (node.type === "FunctionDeclaration" && node.id?.name === EXEMPT) return false;
  const isFunction = "async" in node;
  let suspends = false;
  for (const child of Object.values(node).flat()) {
    if (typeof child?.type !== "string") continue;
    if (visit(child, isFunction ? node.async : isAsync, insertions)) suspends = true;
  }
  if (isFunction) return false;

  const delegates = node.type === "YieldExpression" && node.delegate && isAsync;
  if (node.type === "AwaitExpression" || delegates) {
    insertions.push([node.start, "penstockResume(penstockRunning, "], [node.end, ")"]);
    return true;
  }
  // An `await` that throws skips that call.
  if (node.type === "TryStatement" && suspends) {
    insertions.push([node.block.start + 1, " var penstockTrying = penstockRunning;"]);
    for (const block of [node.handler?.body, node.finalizer]) {
      if (block) insertions.push([block.start + 1, " penstockSwitch(penstockTrying);"]);
    }
  }
  return suspends;
}
