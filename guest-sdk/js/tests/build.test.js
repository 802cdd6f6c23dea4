import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import * as esbuild from "esbuild";

import { bundle } from "../builder/bundle.js";
import { readable } from "../builder/messages.js";
import { installDependencies } from "../builder/tools.js";

const sdk = fileURLToPath(new URL("..", import.meta.url));
const project = mkdtempSync(join(tmpdir(), "penstock-"));
process.chdir(project);
after(() => rmSync(project, { recursive: true }));

function bundled(source) {
  writeFileSync("handler.ts", source);
  return bundle(esbuild, sdk, "handler.ts");
}

test("the exports choose the world", async () => {
  assert.equal((await bundled("export function handle() {} // handleBatch")).kind, "single");
  const both = "export function handle() {}\nexport { handle as handleBatch };";
  assert.equal((await bundled(both)).kind, "batch");
  await assert.rejects(bundled("export default () => {};"), /exports neither/);
});

test("an import of Node's modules is explained", async () => {
  const source = 'export { readFile as handle } from "node:fs";';
  await assert.rejects(bundled(source), /handler\.ts:1:.*not Node's modules/s);
});

test("a stack points at the source, not the bundle", async () => {
  const source = "type A = 1;\n\nexport function handle() {\n  throw new Error('marker');\n}";
  const { code, table } = await bundled(source);
  const line = code.split("\n").findIndex((text) => text.includes("marker")) + 1;
  const message = `bundle.js:${line}:3 Error: marker\nStack:\n  handle@bundle.js:${line}:3\n  sdk@bundle.js:2:1`;
  assert.match(readable(message, table), /\nError: marker\n {2}at handle \(handler\.ts:4\)$/);
});

test("the SDK is never fetched by name", () => {
  writeFileSync("package.json", JSON.stringify({ dependencies: { "penstock-sdk": "link:." } }));
  assert.throws(installDependencies, /in no registry/);
});

test("randomness at the top level is explained", () => {
  const message =
    "1: Error: attempted to call an unknown imported function: 'wasi:random/random@0.2.10'";
  assert.match(readable(message, { files: [], lines: [] }), /^top-level code.* wasi:random\n/);
});
