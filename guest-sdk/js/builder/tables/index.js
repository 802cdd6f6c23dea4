// The data that the engine lacks, recorded from the Node that runs the build. A polyfill's own data
// would be of another age than that Node's, and give other answers than the project's unit tests.

import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";

import { cached } from "../cache.js";
import { progress } from "../steps.js";
import { collation } from "./collation.js";
import { dates } from "./dates.js";
import { importedLocales, localesIn, shapesIn } from "./mentions.js";
import { numbers } from "./numbers.js";
import { normalization, rangesOf } from "./unicode.js";
import { zoneNames } from "./zone-names.js";
import { ONLY_UTC, zones } from "./zones.js";

/**
 * Serves the imports of `penstock:table/NAME`, each with only what the source may ask for.
 * @param {import("../main.js").Toolchain} toolchain
 * @param {import("./mentions.js").Source} source
 * @returns {import("esbuild").Plugin}
 */
export function tablesPlugin(toolchain, source) {
  const tables = tablesFor(toolchain, source);
  return {
    name: "tables",
    setup(build) {
      build.onResolve({ filter: /^penstock:table\// }, ({ path }) => ({
        path: path.split("/")[1],
        namespace: "penstock-table",
      }));
      build.onLoad({ filter: /./, namespace: "penstock-table" }, ({ path }) => {
        const text = JSON.stringify(JSON.stringify(tables[path]()));
        return { contents: `let parsed; export default () => (parsed ??= JSON.parse(${text}));` };
      });
    },
  };
}

/**
 * @param {import("../main.js").Toolchain} toolchain
 * @param {import("./mentions.js").Source} source
 * @returns {Record<string, () => unknown>}
 */
function tablesFor({ sdk, tools, cache }, source) {
  const folder = join(sdk, "builder", "tables");
  const recorders = [
    ...readdirSync(folder).map((name) => join(folder, name)),
    join(sdk, "compat", "intl", "shape.js"),
  ];
  const version = [process.versions, ...recorders.map((path) => readFileSync(path, "utf8"))];
  let announced = false;
  /** @type {<A extends unknown[], T>(record: (...args: A) => T, ...args: A) => T} */
  const recorded = (record, ...args) => {
    const json = cached(cache, [version, record.name, args], () => {
      if (!announced)
        progress("Recording Node's Unicode and locale data, which later builds reuse");
      announced = true;
      return JSON.stringify(record(...args) ?? null);
    });
    return JSON.parse(json.toString()) ?? undefined;
  };
  const mentions = (/** @type {RegExp} */ pattern) => pattern.test(source.all);
  const perLocale = (/** @type {(locale: string) => unknown} */ record) =>
    Object.fromEntries(localesIn(source).map((locale) => [locale, record(locale)]));
  const zonesInUse = () => (mentions(/\btimeZone\b/) ? recorded(zones, tools) : ONLY_UTC);
  const namesOfZones = (
    /** @type {string} */ locale,
    /** @type {string} */ style,
    /** @type {boolean} */ all,
  ) => zoneNames(locale, style, all ? zonesInUse() : ONLY_UTC);

  return {
    casing: () => ({
      cased: recorded(rangesOf, "\\p{Cased}"),
      ignorable: recorded(rangesOf, "\\p{Case_Ignorable}"),
    }),
    properties() {
      const escapes = new Set(source.all.match(/\\[pP]\{[\w=]+\}/g));
      return Object.fromEntries([...escapes].map((escape) => [escape, recorded(rangesOf, escape)]));
    },
    normalization: () => recorded(normalization),
    collation: () => recorded(collation),
    zones: zonesInUse,
    numbers() {
      if (!mentions(/NumberFormat|toLocaleString/)) return {};
      const named = (/** @type {string[]} */ ...words) =>
        words.filter((word) => source.all.includes(`"${word}"`));
      const displays = mentions(/\bcurrency\b/)
        ? ["symbol", ...(mentions(/currencyDisplay/) ? named("code", "narrowSymbol") : [])]
        : [];
      return perLocale((locale) =>
        recorded(numbers, locale, displays, ["standard", ...named("accounting")]),
      );
    },
    dates() {
      if (!mentions(/DateTimeFormat|toLocale(?!Upper|Lower)/)) return {};
      const shapes = shapesIn(source.all);
      const forLibraries = ["en-us", ...importedLocales(source)];
      return perLocale((locale) => {
        const table = recorded(dates, locale, shapes);
        // Names are slow to record, so those that only a library mentions are kept to its locales.
        const asking = forLibraries.includes(locale) ? shapes : shapesIn(source.own);
        const styles = asking.flatMap(
          ({ timeZoneName, timeStyle }) =>
            timeZoneName ?? { full: "long", long: "short" }[String(timeStyle)] ?? [],
        );
        const valid = [...new Set(styles.map(String))].filter((style) =>
          /^(?:short|long)(?:Offset)?$/.test(style),
        );
        const names = valid.map((style) => [
          style,
          recorded(namesOfZones, locale, style, mentions(/\btimeZone\b/)),
        ]);
        return { ...table, zoneNames: Object.fromEntries(names) };
      });
    },
  };
}
