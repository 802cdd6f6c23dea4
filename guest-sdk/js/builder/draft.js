// A draft is an engine that is compiled once, followed by the bundle as a file. An edit changes
// only the file, so neither jco nor the host compiles anything.

import { readFileSync } from "node:fs";

import { BUNDLE, LINES } from "../component/frames.js";
import { cached } from "./cache.js";
import { compile, witFiles } from "./compile.js";
import { progress } from "./steps.js";

/**
 * @param {import("./main.js").Toolchain} toolchain
 * @param {Awaited<ReturnType<typeof import("./bundle.js").bundle>>} bundled
 */
export async function draft(toolchain, { kind, code, table }) {
  return Buffer.concat([
    await engine(toolchain, kind),
    fileSection(BUNDLE, asFunctionBody(code)),
    fileSection(LINES, JSON.stringify(table)),
    fileSection(".draft", ""),
  ]);
}

/**
 * @param {import("./main.js").Toolchain} toolchain
 * @param {string} kind
 */
async function engine(toolchain, kind) {
  const { esbuild, sdk, cache } = toolchain;
  const { outputFiles } = await esbuild.build({
    stdin: { contents: `export { ${kind} } from "./component/draft.js";`, resolveDir: sdk },
    absWorkingDir: sdk,
    write: false,
    bundle: true,
    format: "esm",
    target: "es2023",
    external: ["wasi:*", "penstock:*"],
  });
  const code = outputFiles[0].text;
  const wit = Object.values(witFiles(sdk)).map((path) => readFileSync(path, "utf8"));
  return cached(cache, [code, wit], () => {
    progress("Compiling the engine, which later edits reuse");
    return compile(toolchain, code, `penstock:js/${kind}-draft`);
  });
}

/**
 * Rewrites the bundle's imports from the host and its one export, and moves no line.
 * @param {string} code
 */
export function asFunctionBody(code) {
  return code
    .replace(
      /^import (?:\* as (\w+)|(\{[^{}]*\})) from ("(?:wasi|penstock):[^"]+");$/gm,
      (_, all, some, from) => {
        return `const ${all ?? some.replaceAll(" as ", ": ")} = penstockModules[${from}];`;
      },
    )
    .replace(/^export \{\s*(\w+)(?: as \w+)?\s*\};\s*(?![^])/m, "return $1;");
}

/**
 * A custom section, which the host serves to the component as a file.
 * @param {string} name
 * @param {string} content
 */
export function fileSection(name, content) {
  const label = Buffer.from(`penstock:file@1/${name}`);
  const body = Buffer.concat([leb128(label.length), label, Buffer.from(content)]);
  return Buffer.concat([Buffer.of(0), leb128(body.length), body]);
}

/** @param {number} number */
function leb128(number) {
  const bytes = [];
  for (; number > 0x7f; number >>>= 7) bytes.push((number & 0x7f) | 0x80);
  return Buffer.of(...bytes, number);
}
