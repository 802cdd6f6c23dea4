// Joins the handler, its imports and the SDK into the one module that jco takes.

import { existsSync } from "node:fs";
import { SourceMap } from "node:module";
import { join, relative, resolve, sep } from "node:path";

import { BUNDLE } from "../component/frames.js";
import { BuildError } from "./steps.js";

/** @typedef {typeof import("esbuild")} Esbuild */

const ENTRIES = ["", "src/"].flatMap((folder) =>
  ["ts", "js", "mts", "mjs"].map((extension) => `${folder}handler.${extension}`),
);

export function findEntry() {
  const entry = ENTRIES.find((path) => existsSync(path));
  if (entry) return entry;
  const problem = "there is no handler.js or handler.ts, here or in src/";
  throw new BuildError(problem, "write one that exports handle(record)");
}

/**
 * @param {Esbuild} esbuild
 * @param {string} sdk
 * @param {string} entry
 */
export async function bundle(esbuild, sdk, entry) {
  const { metafile } = await build(esbuild, sdk, { entryPoints: [entry] });
  const names = metafile.outputs[BUNDLE].exports;
  // A batch handler often applies a function named handle to each record.
  const [kind, name] = names.includes("handleBatch")
    ? ["batch", "handleBatch"]
    : ["single", "handle"];
  if (!names.includes(name)) {
    const fix = "write `export function handle(record) { ... }`";
    throw new BuildError(`${entry} exports neither handle nor handleBatch`, fix);
  }

  const contents = `
    import { ${kind} as wrap } from "./component/exports.js";
    import { ${name} } from ${JSON.stringify(resolve(entry))};
    export const ${kind} = wrap(${name});`;
  const stdin = { contents, resolveDir: sdk, sourcefile: "entry.js" };
  const { outputFiles } = await build(esbuild, sdk, { stdin });
  const [map, code] = outputFiles.map((file) => file.text);
  const table = lineTable(code, map, sdk);
  // Appended, so that no line moves. It stays text until an error needs it.
  const tail = `globalThis.penstockLines = ${JSON.stringify(JSON.stringify(table))};\n`;
  return { kind, code: code + tail, table };
}

/**
 * @param {Esbuild} esbuild
 * @param {string} sdk
 * @param {Pick<import("esbuild").BuildOptions, "entryPoints" | "stdin">} input
 */
async function build(esbuild, sdk, input) {
  try {
    return await esbuild.build({
      ...input,
      absWorkingDir: process.cwd(),
      outfile: BUNDLE,
      write: false,
      bundle: true,
      metafile: true,
      sourcemap: "external",
      sourcesContent: false,
      format: "esm",
      target: "es2023",
      platform: "browser",
      conditions: ["worker", "module"],
      external: ["wasi:*"],
      // One copy, or `instanceof` would not know the handler's outcomes.
      alias: { "penstock-sdk": join(sdk, "src", "index.js") },
      logLevel: "silent",
    });
  } catch (error) {
    const { errors } = /** @type {Partial<import("esbuild").BuildFailure>} */ (error);
    if (!errors) throw error;
    for (const note of errors.flatMap(({ notes }) => notes)) {
      // esbuild's advice names options that the user cannot set.
      if (note.text.includes("built into node"))
        note.text = "A handler has Web APIs, not Node's modules.";
      if (note.text.includes("as external"))
        note.text = "Check the name, or add it to package.json.";
    }
    const messages = await esbuild.formatMessages(errors, { kind: "error" });
    throw new BuildError(`cannot bundle the handler\n${messages.join("").trim()}`);
  }
}

/**
 * @param {string} code
 * @param {string} json The source map.
 * @param {string} sdk
 * @returns {import("../component/frames.js").LineTable}
 */
function lineTable(code, json, sdk) {
  const map = new SourceMap(JSON.parse(json));
  /** @type {string[]} */
  const files = JSON.parse(json).sources;
  const own = relative(process.cwd(), sdk) + sep;
  const lines = code.split("\n").map((text, line) => {
    const entry = map.findEntry(line, text.length);
    if (!("originalSource" in entry) || entry.generatedLine !== line) return 0;
    if (entry.originalSource.startsWith(own)) return 0;
    return /** @type {[number, number]} */ ([
      files.indexOf(entry.originalSource),
      entry.originalLine + 1,
    ]);
  });
  return { files: files.map((file) => (file.startsWith(own) ? "" : file)), lines };
}
