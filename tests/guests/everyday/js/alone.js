// A build records what the whole bundle mentions, so one library can hide what another lacks.

import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";

import { bundle } from "./.penstock/sdk/builder/bundle.js";
import { draft } from "./.penstock/sdk/builder/draft.js";

const [sdk, tools, cache] = ["sdk", "tools", "tools/cache"].map((name) =>
  resolve(".penstock", name),
);
const esbuild = createRequire(`${tools}/`)("esbuild");
const toolchain = { esbuild, sdk, tools, cache };

/** Writes a draft with one library's cases and nothing else, and gives its path. */
export async function draftAlone(name) {
  const file = name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  writeFileSync(
    "alone.entry.js",
    `import * as ${name} from "./cases/libraries/${file}.js";
    import { runCase } from "./run-case.js";
    export const handle = (record) => runCase({ ${name} }, record);`,
  );
  writeFileSync("alone.wasm", await draft(toolchain, await bundle(toolchain, "alone.entry.js")));
  return "alone.wasm";
}
