// Resolves imports of Node's own modules to compat/node.

import { builtinModules, createRequire, isBuiltin } from "node:module";
import { join, resolve } from "node:path";

const SUPPLIED = [
  "buffer",
  "crypto",
  "events",
  "process",
  "timers/promises",
  "url",
  "util",
  "zlib",
];
const NAMESPACE = "penstock-node";

/** @param {string} path */
export function isDependency(path) {
  return path.includes("node_modules/");
}

/**
 * The Node module that an error of esbuild's could not resolve, if any.
 * @param {import("esbuild").Message} error
 */
export function missingModule({ text }) {
  const name = /^Could not resolve "(.*)"/.exec(text)?.[1] ?? "";
  return name.startsWith("node:") || isBuiltin(name) ? name : undefined;
}

/**
 * The entry for `tolerated` that would mend this error, if there is one.
 * @param {import("esbuild").Message} error
 */
export function dependencyImport(error) {
  const [name, file = ""] = [missingModule(error), error.location?.file];
  return name && isDependency(file) ? [`${resolve(file)} ${name}`] : [];
}

/** @param {string} name With no `node:`. */
export function fixFor(name) {
  if (/^(?:https?|http2|net|tls|dgram|dns)\b/.test(name))
    return "use fetch, or a library that does";
  if (/^fs\b/.test(name)) return "a handler has no files, so import the data as JSON or a module";
  if (name === "crypto")
    return "use a library in plain JavaScript, such as @noble/ciphers or @noble/curves";
  return "use a Web API, or an npm package that also runs in browsers";
}

/**
 * @param {import("./main.js").Toolchain} toolchain
 * @param {Set<string>} tolerated Each `file specifier` of a dependency that cannot be bundled
 * without one of Node's modules that the sandbox lacks.
 * @returns {import("esbuild").Plugin}
 */
export function nodeModulesPlugin({ sdk, tools }, tolerated) {
  const compat = join(sdk, "compat");
  return {
    name: "node-modules",
    setup(build) {
      // The SDK's libraries are the compiler's copies, whatever versions the project has.
      build.onResolve(
        { filter: /^(?:(?:buffer|events|@noble\/hashes)\/|pako$)/ },
        ({ path, importer, kind }) =>
          importer.startsWith(compat)
            ? build.resolve(path, { kind, resolveDir: tools })
            : undefined,
      );

      const filter = new RegExp(`^(?:node:.*|${builtinModules.join("|")})$`);
      build.onResolve({ filter }, async ({ path, importer, resolveDir, kind, pluginData }) => {
        if (pluginData === NAMESPACE) return undefined;
        // An npm package of that name, or a dependency's stand-in for browsers, comes first.
        const usual = await build.resolve(path, {
          importer,
          resolveDir,
          kind,
          pluginData: NAMESPACE,
        });
        const name = path.replace(/^node:/, "");
        if (usual.errors.length === 0) return undefined;
        if (!SUPPLIED.includes(name) && !tolerated.has(`${resolve(importer)} ${path}`))
          return undefined;
        const isStrict = !isDependency(importer) && kind === "import-statement";
        return { path: name, namespace: NAMESPACE, suffix: isStrict ? "?strict" : "" };
      });

      build.onLoad({ filter: /./, namespace: NAMESPACE }, ({ path: name, suffix }) => {
        const file = JSON.stringify(`./node/${name.replace("/", "-")}.js`);
        // The project's own import of a name that is missing fails the build.
        const contents = suffix
          ? `export * from ${file}; export default require("node:${name}");`
          : `module.exports = require("./node/missing.js").withMissing(
              "node:${name}", ${SUPPLIED.includes(name) ? `require(${file})` : "{}"},
              ${JSON.stringify(exportsOf(name))}, ${JSON.stringify(fixFor(name))});`;
        return { contents, resolveDir: compat };
      });
    },
  };
}

/** @param {string} name */
function exportsOf(name) {
  try {
    return Object.keys(createRequire(import.meta.url)(`node:${name}`));
  } catch {
    return []; // A module of a later Node.
  }
}
