// From a project to a component.

import { cpSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { BUNDLE } from "../component/frames.js";
import { messageOf } from "../src/errors.js";
import { bundle, findEntry } from "./bundle.js";
import { readable } from "./messages.js";
import { BuildError, progress, run } from "./steps.js";
import { installCompiler, installDependencies } from "./tools.js";

const SDK = dirname(dirname(fileURLToPath(import.meta.url)));
const STATE = ".penstock";
const TOOLS = join(STATE, "tools");

/** @param {string[]} args */
export async function main(args) {
  try {
    if (args.length !== 1) throw new BuildError("usage: node .penstock/sdk/build.mjs OUT.wasm");
    await build(resolve(args[0]));
  } catch (error) {
    console.error(`error: ${messageOf(error)}`);
    process.exitCode = 1;
  }
}

/** @param {string} out */
async function build(out) {
  const entry = findEntry();
  installCompiler(TOOLS);
  installDependencies();

  progress(`Bundling ${entry}`);
  const esbuild = createRequire(resolve(TOOLS, "package.json"))("esbuild");
  const { kind, code, table } = await bundle(esbuild, SDK, entry);

  progress(`Compiling ${entry}${kind === "batch" ? " as a batch handler" : ""}`);
  mkdirSync(dirname(out), { recursive: true });
  const partial = join(dirname(out), `.${basename(out)}.${process.pid}.partial`);
  const work = mkdtempSync(resolve(STATE, "build-"));
  try {
    const wit = join(work, "wit");
    cpSync(join(SDK, "wit"), wit, { recursive: true });
    cpSync(join(STATE, "wit", "handler.wit"), join(wit, "deps", "handler.wit"));
    writeFileSync(join(work, BUNDLE), code);
    run("compile the handler", process.execPath, [
      resolve(TOOLS, "node_modules", ".bin", "jco"),
      ...["componentize", join(work, BUNDLE), "--out", partial],
      ...["--wit", wit, "--world-name", `${kind}-guest`, "--disable", "fetch-event"],
    ]);
    renameSync(partial, out);
  } catch (error) {
    throw error instanceof BuildError ? new BuildError(readable(error.message, table)) : error;
  } finally {
    rmSync(work, { recursive: true, force: true });
    rmSync(partial, { force: true });
  }
}
