// `\p{...}` in regular expressions, spelt out as ranges before the engine sees it. The build turns
// each literal that may have one into a call of `RegExp`.

import table from "penstock:table/properties";

import { define } from "./define.js";
import { unsupported } from "./unsupported.js";

const BuiltIn = RegExp;
const TOKEN = /\\[pP]\{[^}]*\}|\\.|[[\]]/gs;
const MAX_CACHED = 200;
/** @type {Map<string, RegExp>} A literal in a function is made again on each call. */
const cache = new Map();

/**
 * @param {string} source
 * @param {string} flags
 */
function spellOut(source, flags) {
  /** @type {Record<string, string | undefined>} */
  const properties = table();
  let inClass = false;
  return source.replace(TOKEN, (token) => {
    // Under `v` classes nest, so brackets are right anywhere.
    if (token.length === 1) inClass = token === "[" && !flags.includes("v");
    if (token.length <= 2) return token;
    const ranges = properties[token];
    if (ranges !== undefined) return inClass ? ranges : `[${ranges}]`;
    const fix = "name a property of single characters, written out whole in your code";
    throw unsupported(`${token} in a regular expression`, fix);
  });
}

/**
 * @param {unknown} pattern
 * @param {string} [flags]
 * @returns {RegExp}
 */
function NodeRegExp(pattern, flags) {
  const target = new.target ?? NodeRegExp;
  const source = pattern instanceof BuiltIn ? pattern.source : pattern;
  const all = flags ?? (pattern instanceof BuiltIn ? pattern.flags : "");
  if (typeof source !== "string" || !/[uv]/.test(all) || !/\\p\{/i.test(source)) {
    return Reflect.construct(BuiltIn, [pattern, flags], target);
  }
  const key = `${all}/${source}`;
  if (!cache.has(key)) {
    if (cache.size >= MAX_CACHED) cache.clear();
    cache.set(key, new BuiltIn(spellOut(source, all), all));
  }
  const made = Reflect.construct(BuiltIn, [cache.get(key)], target);
  return Object.defineProperty(made, "source", { value: source });
}

// For `RegExp.$1` and the other static members, which work only on the engine's own constructor.
for (const name of Object.getOwnPropertyNames(BuiltIn)) {
  if (name !== "prototype")
    Object.defineProperty(NodeRegExp, name, { get: () => Reflect.get(BuiltIn, name) });
}
Object.defineProperty(NodeRegExp, Symbol.species, {
  get() {
    // The engine can copy an expression that is already spelt out, and is quicker at it.
    return this === NodeRegExp ? BuiltIn : this;
  },
});
NodeRegExp.prototype = BuiltIn.prototype;
define(BuiltIn.prototype, { constructor: NodeRegExp });
define(globalThis, { RegExp: NodeRegExp });
