// Builds elements. Strings only ever become text nodes and attribute values.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean>} Attributes */

/**
 * @param {Element} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @param {string} selector a tag and its classes, such as `p.quiet`
 * @param {Child[]} children
 */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), { class: classes.join(" ") }, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Element} element
 * @param {Attributes} attributes
 */
export function set(element, attributes) {
  return fill(element, attributes, []);
}

/**
 * Changes only what differs, so that a refresh keeps the focus, the selection and the scrolling.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
export function patch(parent, wanted) {
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) {
      parent.append(node);
    } else if (old instanceof Element && node instanceof Element && isSameKind(old, node)) {
      for (const name of old.getAttributeNames()) {
        if (!node.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) old.setAttribute(name, value);
      patch(old, [...node.childNodes]);
    } else if (!old.isEqualNode(node)) {
      old.replaceWith(node);
    }
  });
}

/**
 * A button that stands for another record is a new button, so a click in progress cannot reach it.
 * @param {Element} old
 * @param {Element} node
 */
function isSameKind(old, node) {
  return (
    old.tagName === node.tagName &&
    old.getAttribute("data-command") === node.getAttribute("data-command")
  );
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en", {
    notation: value >= 1e5 ? "compact" : "standard",
    maximumFractionDigits: value < 10 || value >= 1e5 ? 1 : 0,
  });
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 1e-3) return `${count(seconds * 1e6)} µs`;
  if (seconds < 1) return `${count(seconds * 1e3)} ms`;
  if (seconds < 120) return `${count(seconds)} s`;
  return seconds < 7200 ? `${count(seconds / 60)} min` : `${count(seconds / 3600)} h`;
}
