// From a project to a component.

import { mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { messageOf } from "../src/errors.js";
import { bundle, findEntry } from "./bundle.js";
import { compile } from "./compile.js";
import { draft } from "./draft.js";
import { readable } from "./messages.js";
import { BuildError, progress, writeWhole } from "./steps.js";
import { installCompiler, installDependencies } from "./tools.js";

/**
 * @typedef {object} Toolchain
 * @property {typeof import("esbuild")} esbuild
 * @property {string} sdk The SDK's folder.
 * @property {string} tools The folder whose `node_modules` has the compiler and its libraries.
 * @property {string} cache A folder for what is slow to make, and does not change with each edit.
 */

const SDK = dirname(dirname(fileURLToPath(import.meta.url)));
const TOOLS = join(".penstock", "tools");

/** @param {string[]} args */
export async function main(args) {
  try {
    const isDraft = args[0] === "--draft";
    if (args.length !== (isDraft ? 2 : 1)) {
      throw new BuildError("usage: node .penstock/sdk/build.mjs [--draft] OUT.wasm");
    }
    const out = resolve(args[args.length - 1]);
    const component = await build(isDraft);
    mkdirSync(dirname(out), { recursive: true });
    writeWhole(out, component);
  } catch (error) {
    console.error(`error: ${messageOf(error)}`);
    process.exitCode = 1;
  }
}

/** @param {boolean} isDraft */
async function build(isDraft) {
  const entry = findEntry();
  installCompiler(TOOLS);
  installDependencies();
  const tools = resolve(TOOLS);
  const esbuild = createRequire(join(tools, "package.json"))("esbuild");
  // Inside the tools' folder, so that it is emptied when their versions change.
  const toolchain = { esbuild, sdk: SDK, tools, cache: join(tools, "cache") };

  progress(`Bundling ${entry}`);
  const bundled = await bundle(toolchain, entry);
  if (isDraft) return draft(toolchain, bundled);

  const { kind, code, table } = bundled;
  progress(`Compiling ${entry}${kind === "batch" ? " as a batch handler" : ""}`);
  try {
    return compile(toolchain, code, `penstock:js/${kind}-full`);
  } catch (error) {
    throw error instanceof BuildError ? new BuildError(readable(error.message, table)) : error;
  }
}
