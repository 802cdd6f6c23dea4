import { building } from "../../component/top-level.js";
import { runtime } from "../../src/runtime.js";
import { unsupported } from "../unsupported.js";
import { firstLocale } from "./arguments.js";

/** @typedef {string | readonly string[] | undefined} Locales */

/** The processor's `env`, which is empty for top-level code. */
export function settings() {
  return building ? {} : runtime.environment();
}

/**
 * The first locale that was asked for, in lower case, or the one that Node would take from `env`.
 * @param {Locales} locales
 */
export function tagOf(locales) {
  const first = firstLocale(locales);
  if (first === undefined || first === "default") {
    const { LC_ALL, LC_MESSAGES, LANG } = settings();
    const name = (LC_ALL ?? LC_MESSAGES ?? LANG ?? "").split(/[.@]/)[0];
    return ["", "C", "POSIX"].includes(name) ? "en-us" : name.replace("_", "-").toLowerCase();
  }
  return first;
}

/**
 * @template T
 * @param {Record<string, T>} table
 * @param {Locales} locales
 */
export function forLocale(table, locales) {
  const tag = tagOf(locales);
  if (Object.hasOwn(table, tag)) return table[tag];
  const fix =
    'write it in your code as a string with a region, such as "de-DE", so that the build includes it';
  throw unsupported(`the locale ${tag}`, fix);
}

/**
 * The options that have a value, which Node also finds on a prototype.
 * @param {any} options
 * @param {string[]} names
 * @returns {Record<string, any>}
 */
export function pick(options, names) {
  /** @type {Record<string, any>} */
  const picked = {};
  for (const name of names) if (options?.[name] !== undefined) picked[name] = options[name];
  return picked;
}

/**
 * Node lets these classes be called with no `new`.
 * @template {new (...args: any[]) => object} T
 * @param {T} type
 */
export function callable(type) {
  return new Proxy(type, { apply: (_, __, args) => new type(...args) });
}
