import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

import { BUNDLE } from "../component/frames.js";
import { run } from "./steps.js";

/** @param {string} sdk */
export function witFiles(sdk) {
  return {
    "builds.wit": join(sdk, "wit", "builds.wit"),
    "deps/worlds.wit": join(sdk, "wit", "worlds.wit"),
    "deps/turns.wit": join(".penstock", "wit", "turns", "turns.wit"),
  };
}

/**
 * Runs a module's top-level code in the engine, and gives the result as a component.
 * @param {import("./main.js").Toolchain} toolchain
 * @param {string} code
 * @param {string} world
 */
export function compile({ sdk, tools }, code, world) {
  const work = mkdtempSync(resolve(".penstock", "build-"));
  try {
    const [wit, out] = [join(work, "wit"), join(work, "out.wasm")];
    for (const [name, path] of Object.entries(witFiles(sdk))) cpSync(path, join(wit, name));
    writeFileSync(join(work, BUNDLE), code);
    run("compile the handler", process.execPath, [
      join(tools, "node_modules", ".bin", "jco"),
      ...["componentize", join(work, BUNDLE), "--out", out],
      ...["--wit", wit, "--world-name", world, "--disable", "fetch-event"],
    ]);
    return readFileSync(out);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
