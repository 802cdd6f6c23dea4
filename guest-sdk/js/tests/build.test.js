import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { fileSection } from "../builder/draft.js";
import { readable } from "../builder/messages.js";
import { installDependencies } from "../builder/tools.js";
import { FakeHost, bundled } from "./fake-host.js";

function dependency(name, source) {
  mkdirSync(`node_modules/${name}`, { recursive: true });
  writeFileSync(`node_modules/${name}/index.js`, source);
}

/** Runs top-level code, and gives its globals. */
const loaded = async (source) =>
  (await FakeHost.load(`${source}\nexport function handle() {}`)).globals;

test("the exports choose the world", async () => {
  assert.equal((await bundled("export function handle() {} // handleBatch")).kind, "single");
  const both = "export function handle() {}\nexport { handle as handleBatch };";
  assert.equal((await bundled(both)).kind, "batch");
  await assert.rejects(bundled("export default () => {};"), /exports neither/);
});

test("an import of Node's modules is explained", async () => {
  const source = 'export { readFile as handle } from "node:fs";';
  await assert.rejects(bundled(source), /has no node:fs\n.*handler\.ts:1:.*fix: .*no files/s);
});

test("an import of what a supplied module lacks is explained", async () => {
  const source =
    '\nimport { createCipheriv } from "crypto";\nexport const handle = createCipheriv;';
  await assert.rejects(
    bundled(source),
    /no createCipheriv in node:crypto\n.*handler\.ts:2:.*fix: /s,
  );
});

test("a missing Intl class fails the build, with its line", async () => {
  const source = "export function handle() {\n  return new Intl.PluralRules().select(1);\n}";
  await assert.rejects(
    bundled(source),
    /handler\.ts:2: .*no Intl.PluralRules\n {2}fix: import @formatjs/,
  );
});

test("a dependency that mentions what is missing loads, and throws when it gets there", async () => {
  dependency(
    "mentions",
    `import { readFileSync } from "fs";
    import net from "node:net";
    class Socket extends net.Socket {}
    const words = Intl.Segmenter && new Intl.Segmenter();
    export const uses = [() => readFileSync("a"), () => new Socket(), () => words.segment("a")];`,
  );
  const { uses } = await loaded('import { uses } from "mentions"; globalThis.uses = uses;');
  assert.throws(uses[0], /node:fs's readFileSync; a handler has no files/);
  assert.throws(uses[1], /node:net's Socket; use fetch/);
  assert.throws(uses[2], /Intl.Segmenter; import @formatjs/);
});

test("a dependency that tries for a missing module takes its own fallback", async () => {
  dependency("tries", 'try { require("fs"); exports.has = true; } catch { exports.has = false; }');
  assert.equal((await loaded('globalThis.has = require("tries").has;')).has, false);
});

test("a module that a dependency fails to load is logged by the first call", async () => {
  dependency(
    "late",
    `const load = require;
    try { load("./plugin"); } catch {}
    exports.tried = import(["a", "b"].join("")).catch(() => {});`,
  );
  const host = await FakeHost.load('await require("late").tried; export function handle() {}');
  assert.deepEqual(host.logs, []);
  await host.start("");
  const warnings = host.logs.map(([, line]) => line);
  assert.match(warnings[0], /loading "\.\/plugin" at run time; .*import it at the top/);
  assert.match(warnings[1], /loading "ab"/);
});

test("a require of a file in a folder finds it with no extension", async () => {
  dependency("words", 'exports.inLanguage = (name) => require("./in/" + name);');
  mkdirSync("node_modules/words/in");
  writeFileSync("node_modules/words/in/de.js", 'module.exports = "ja";');
  const { inLanguage } = await loaded('globalThis.inLanguage = require("words").inLanguage;');
  assert.equal(inLanguage("de"), "ja");
  assert.throws(() => inLanguage("fr"), /loading "\.\/in\/fr" at run time/);
});

test("only a dependency may read process.env as it loads", async () => {
  dependency("reads", "export const mode = String(process.env.NODE_ENV);");
  const { mode } = await loaded('import { mode } from "reads"; globalThis.mode = mode;');
  assert.equal(mode, "undefined");
  await assert.rejects(
    loaded("globalThis.mode = process.env.NODE_ENV;"),
    /process.env is used by top-level code/,
  );
});

test("top-level code gets no timer, and no randomness even if it catches the error", async () => {
  await assert.rejects(loaded("setTimeout(() => {});"), /a timer is used by top-level code/);
  const caught = "try { globalThis.seed = Math.random(); } catch {}";
  await assert.rejects(loaded(caught), /randomness is used by top-level code/);
});

test("a handler gets only the supplements that it mentions", async () => {
  const { code } = await bundled("export function handle() {}");
  assert.doesNotMatch(code, /compat\/(?:intl|buffer|normalize|regexp|decompression)/);
  assert.match((await bundled("export const handle = () => Buffer.of(1);")).code, /compat\/buffer/);
});

test("a draft's file is a custom section", () => {
  const content = "é".repeat(20_000);
  const module = new WebAssembly.Module(
    Buffer.concat([Buffer.from("\0asm\x01\0\0\0"), fileSection("a.js", content)]),
  );
  const [found] = WebAssembly.Module.customSections(module, "penstock:file@1/a.js");
  assert.equal(Buffer.from(found).toString(), content);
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
