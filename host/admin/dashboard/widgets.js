// Small parts that every view is made of.

import { el, keyed, set } from "./dom.js";
import { moment } from "./format.js";
import { showResult } from "./result.js";

/** @import {Attributes, Child} from "./dom.js" */
/** @import {Data} from "./types.js" */
/** @typedef {"good" | "warn" | "bad" | "blue" | "violet" | "quiet"} Tone */

/** Longer text is folded, so that one record cannot fill the screen. */
const FOLD_AT = 200;

/**
 * @param {string} title
 * @param {Child[]} controls go beside the title
 * @param {Child[]} children
 */
export function card(title, controls, ...children) {
  const head = el("div.head", el("h3", title), el("div.row", ...controls));
  const section = el("section.card", head, ...children);
  return keyed(title, set(section, { "aria-label": title, tabindex: -1 }));
}

/**
 * @param {Tone} tone
 * @param {string} word
 */
export function badge(tone, word) {
  return el(`span.badge.${tone}`, word);
}

/**
 * @param {string} href
 * @param {Child[]} children
 */
export function link(href, ...children) {
  return keyed(href, set(el("a", ...children), { href }));
}

/**
 * @param {string} label
 * @param {() => unknown} press
 * @param {string | false} [whyNot] disables it. It keeps the focus, and says this when it is pressed.
 */
export function button(label, press, whyNot = false) {
  const element = set(el("button", label), {
    type: "button",
    "aria-disabled": Boolean(whyNot),
    title: whyNot,
  });
  element.onclick = () => void (whyNot ? showResult("quiet", whyNot) : press());
  return keyed(label, element);
}

/**
 * @param {string} value
 * @param {string} label
 * @param {Tone} [tone] of the line that a chart draws for it
 */
export function figure(value, label, tone) {
  const legend = tone && el(`span.swatch.${tone}`);
  return el("div.figure", el("strong", value), el("span.quiet", legend, label));
}

/** @param {([string, Child] | false)[]} pairs each a name and its value */
export function facts(...pairs) {
  return el(
    "dl.facts",
    ...pairs.map((pair) => pair && keyed(pair[0], el("div", el("dt", pair[0]), el("dd", pair[1])))),
  );
}

/** @param {string | number | null} at */
export function time(at) {
  return at === null ? "–" : set(el("time", moment(at)), { title: at });
}

/** @param {string} text from a record or a handler */
export function excerpt(text) {
  if (text.length <= FOLD_AT) return el("code", text);
  return el("details", el("summary", el("code", `${text.slice(0, FOLD_AT)}…`)), el("code", text));
}

/** @param {string | null} key */
export function recordKey(key) {
  return key === null ? el("span.quiet", "no key") : el("code.key", key);
}

/** @param {Data | null} bytes */
export function data(bytes) {
  if (bytes === null) return el("span.quiet", "none");
  if ("text" in bytes) return bytes.text ? el("pre", bytes.text) : el("span.quiet", "empty");
  return el("div", el("span.quiet", "Not text, so in base64:"), el("pre", bytes.base64));
}

/**
 * @param {string} label
 * @param {Attributes} attributes of the input. Its `value` is only the first one.
 */
export function field(label, attributes) {
  const input = set(el("input"), { autocomplete: "off", spellcheck: "false", ...attributes });
  return keyed(label, el("label.field", el("span", label), input));
}

/**
 * @param {string} label
 * @param {string} name
 */
export function checkbox(label, name) {
  return keyed(label, el("label.check", set(el("input"), { type: "checkbox", name }), label));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string[][]} options each a value, and its label if that differs
 * @param {string} [chosen]
 */
export function select(label, name, options, chosen) {
  const items = options.map(([value, text = value]) =>
    keyed(value, set(el("option", text), { value, selected: value === chosen })),
  );
  const list = set(el("select", ...items), { name, "aria-label": label });
  return keyed(label, el("label.field", el("span", label), list));
}

/**
 * @param {"submit" | "input"} when to call `take`: when it is sent, or at each change
 * @param {(values: Record<string, string>) => unknown} take
 * @param {Child[]} children
 */
export function form(when, take, ...children) {
  const element = el("form.controls", ...children);
  /** @param {Event} event */
  const handle = (event) => {
    if (event.type === "submit") event.preventDefault();
    take(valuesOf(/** @type {HTMLFormElement} */ (event.currentTarget)));
  };
  element.onsubmit = handle;
  if (when === "input") element.oninput = handle;
  return element;
}

/** @param {HTMLFormElement} element */
export function valuesOf(element) {
  return /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(element)));
}
