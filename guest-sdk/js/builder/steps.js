// Progress, child processes, files and failure.

import { spawnSync } from "node:child_process";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

export class BuildError extends Error {
  /**
   * @param {string} problem
   * @param {string} [fix]
   */
  constructor(problem, fix) {
    super(fix ? `${problem}\n  fix: ${fix}` : problem);
  }
}

/** @param {string} step */
export function progress(step) {
  console.error(step);
}

/**
 * Shows the command's output only on failure.
 * @param {string} what
 * @param {string} program
 * @param {string[]} args
 */
export function run(what, program, args) {
  const done = spawnSync(program, args, {
    stdio: ["ignore", "pipe", "pipe"],
    encoding: "utf8",
    maxBuffer: 64 << 20,
    env: { ...process.env, NO_COLOR: "1", RUST_BACKTRACE: "0" },
  });
  if (done.error && "code" in done.error && done.error.code === "ENOENT") {
    const fix = `sudo apt-get install ${program}, or brew install node`;
    throw new BuildError(`cannot ${what}: ${program} is not installed`, fix);
  }
  if (done.status !== 0) {
    const output = `${done.stdout ?? ""}${done.stderr ?? ""}`.trim();
    throw new BuildError(`cannot ${what}\n${output || done.error?.message || done.signal}`);
  }
}

/**
 * Writes in two steps, so that nobody reads half a file.
 * @param {string} path
 * @param {string | Uint8Array} content
 */
export function writeWhole(path, content) {
  const partial = join(dirname(path), `.${basename(path)}.${process.pid}.partial`);
  try {
    writeFileSync(partial, content);
    renameSync(partial, path);
  } finally {
    rmSync(partial, { force: true });
  }
}
