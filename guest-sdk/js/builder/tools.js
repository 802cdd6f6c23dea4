// Installs the compiler under .penstock/, and the project's dependencies in node_modules/.

import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { messageOf } from "../src/errors.js";
import { BuildError, progress, run } from "./steps.js";

export const TOOLS = {
  "@bytecodealliance/jco": "1.42.0",
  // The engine. jco asks only for a range, and wit/worlds.wit must match its WASI version.
  // component/host.js relies on the names in the bindings that it writes.
  "@bytecodealliance/componentize-js": "0.23.0",
  esbuild: "0.28.2",
  // Finds each `await` in the bundle.
  acorn: "8.19.2",
  // What compat/ bundles into a handler that needs it.
  "@noble/hashes": "2.5.1",
  buffer: "6.0.3",
  events: "3.3.0",
  pako: "3.0.3",
  // Tells the build which time zones to ask Node about.
  "moment-timezone": "0.6.6",
};
const INSTALL = ["install", "--no-audit", "--no-fund", "--loglevel=error"];

/** @param {string} folder */
export function installCompiler(folder) {
  const manifest = JSON.stringify({ private: true, dependencies: TOOLS });
  const wanted = `${process.platform} ${process.arch} ${manifest}`;
  const stamp = join(folder, "node_modules", ".penstock-installed");
  if (contents(stamp) === wanted) return;
  progress(`Installing jco ${TOOLS["@bytecodealliance/jco"]} and esbuild in ${folder}`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), manifest);
  run("install the compiler", "npm", [...INSTALL, "--ignore-scripts", "--prefix", folder]);
  // Written last, so that an interrupted install starts again.
  writeFileSync(stamp, wanted);
}

export function installDependencies() {
  const dependencies = declaredDependencies();
  if (Object.keys(dependencies).length === 0) return;
  const sdk = dependencies["penstock-sdk"];
  if (sdk !== undefined && !String(sdk).startsWith("file:")) {
    const fix = 'in package.json, write "penstock-sdk": "file:.penstock/sdk"';
    throw new BuildError("the SDK is in no registry", fix);
  }
  const wanted = () => `${contents("package.json")}${contents("package-lock.json")}`;
  const stamp = join("node_modules", ".penstock-installed");
  if (contents(stamp) === wanted()) return;
  progress("Installing the dependencies in package.json");
  run("install the dependencies", "npm", INSTALL);
  mkdirSync("node_modules", { recursive: true });
  writeFileSync(stamp, wanted());
}

/** @returns {Record<string, unknown>} */
function declaredDependencies() {
  try {
    const manifest = JSON.parse(readFileSync("package.json", "utf8"));
    return {
      ...manifest.devDependencies,
      ...manifest.optionalDependencies,
      ...manifest.dependencies,
    };
  } catch (error) {
    throw new BuildError(`cannot read package.json: ${messageOf(error)}`);
  }
}

/** @param {string} path */
function contents(path) {
  return existsSync(path) ? readFileSync(path, "utf8") : "";
}
