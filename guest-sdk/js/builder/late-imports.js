// Modules whose names are put together at run time. Libraries often catch the failure to load one,
// and carry on with another answer than Node's.

import { readFileSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";

const MOMENT_LOADS =
  /try \{(?=\s*oldLocale = globalLocale\._abbr;)([^}]*?aliasedRequire = )require;([^}]*?'\.\/locale\/' \+ (\w+))/;

/**
 * Sends the failures of esbuild's helpers to compat/require.js, and moves no line.
 * @param {string} code
 */
export function reportingFailedLoads(code) {
  return code
    .replace(
      /throw Error\('Dynamic require of "' \+ (\w+) \+ '" is not supported'\);/,
      "penstockCannotLoad($1);",
    )
    .replace(
      // esbuild bundles each file that `require("./a/" + name)` may mean, but tries no extension.
      /var (\w+) = (\w+)\[(\w+)\];(\s*if \(\1\) return \1\(\);\s*)throw new Error\("Module not found in bundle: " \+ \3\);/,
      'var $1 = $2[$3] ?? $2[$3 + ".js"] ?? $2[$3 + ".json"] ?? $2[$3 + "/index.js"];$4penstockCannotLoad($3);',
    );
}

/**
 * Gives moment each of its locales that the code writes as a string. It loads them on first use, as
 * under Node, since loading one also makes it the default. Asking for any other of them throws.
 * @param {string} code
 * @returns {import("esbuild").Plugin}
 */
export function momentPlugin(code) {
  return {
    name: "moment",
    setup(build) {
      build.onLoad({ filter: /node_modules[\\/]moment[\\/]moment\.js$/ }, ({ path }) => {
        const mentioned = namesIn(code);
        const names = readdirSync(join(dirname(path), "locale")).map((file) => file.slice(0, -3));
        const absent = JSON.stringify(names.filter((name) => !mentioned.has(name)));
        const loaders = names
          .filter((name) => mentioned.has(name))
          .map((name) => `"./locale/${name}": () => require("./locale/${name}.js")`);
        const contents = readFileSync(path, "utf8").replace(
          MOMENT_LOADS,
          (_, before, after, name) =>
            `if (${absent}.includes(${name})) penstockCannotLoad("moment/locale/" + ${name}, ` +
            `'write the locale in your code as the string "' + ${name} + '", so that the build includes it'); ` +
            `try {${before}(path) => ({ ${loaders} })[path]();${after}`,
        );
        return { contents };
      });
    },
  };
}

/**
 * Each string that could be a locale, spelled as moment's files are, and what moment falls back on.
 * @param {string} code
 */
function namesIn(code) {
  const names = new Set();
  for (const [, text] of code.matchAll(/["'`]([a-z]{1,3}(?:[-_][a-z\d]+)*)(?=["'`])/gi)) {
    const parts = text.toLowerCase().split(/[-_]/);
    for (; parts.length > 0; parts.pop()) names.add(parts.join("-"));
  }
  return names;
}
