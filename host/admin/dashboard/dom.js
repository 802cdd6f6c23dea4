// Builds elements, and updates the page in place. A string only ever becomes text or the value of an
// attribute.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

const HANDLERS = /** @type {const} */ (["onclick", "oninput", "onsubmit"]);

/**
 * @param {string} selector a tag and its classes, such as `p.quiet`
 * @param {Child[]} children
 */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  element.append(...present(children));
  return element;
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  element.append(...present(children));
  return set(element, attributes);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes those that are false or undefined are left out
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  return element;
}

/**
 * Says what an element stands for. An update keeps it for that, and never uses it for anything else.
 * @param {string} key
 * @param {HTMLElement} element
 */
export function keyed(key, element) {
  return set(element, { "data-key": key });
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Changes only what differs, so the focus, the selection, the scrolling and what was typed all stay.
 * If the focused element goes, the focus moves to the card around it, not to the top of the page.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  /** @type {HTMLElement[]} */
  const focusable = [];
  for (let at = document.activeElement; at instanceof HTMLElement; at = at.parentElement) {
    if (at === document.activeElement || at.hasAttribute("tabindex")) focusable.push(at);
  }
  patchChildren(parent, present(children));
  if (focusable[0] !== document.activeElement) {
    focusable.find((element) => element.isConnected)?.focus({ preventScroll: true });
  }
}

/** @param {Child[]} children */
function present(children) {
  return children.flatMap((child) => {
    if (!child) return [];
    return typeof child === "string" ? new Text(child) : child;
  });
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function patchChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((node) => {
    const old = unused.get(identity(node))?.shift();
    if (old) patch(old, node);
    return old ?? node;
  });
  for (const rest of unused.values()) rest.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.getAttribute("data-key") ?? node.getAttribute("class")}`;
}

/**
 * @param {Node} old
 * @param {Node} wanted
 */
function patch(old, wanted) {
  if (!(old instanceof Element && wanted instanceof Element)) {
    if (old.nodeValue !== wanted.nodeValue) old.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    // The reader opens and closes a <details>.
    if (name !== "open" && !wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old instanceof HTMLElement && wanted instanceof HTMLElement) {
    for (const name of HANDLERS) {
      if (old[name] !== wanted[name]) Object.assign(old, { [name]: wanted[name] });
    }
  }
  patchChildren(old, [...wanted.childNodes]);
}
