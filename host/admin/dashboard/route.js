// The address says what is shown: `#/` for the fleet, or `#/PROCESSOR/SECTION?QUERY`. Only the
// operator changes it.

/** @typedef {{processor: string, section: string, query: URLSearchParams}} Route */

/** @returns {Route} */
export function currentRoute() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  // A processor's name has no character that an address would escape.
  const [processor, section = ""] = path.split("/");
  return { processor, section, query: new URLSearchParams(query) };
}

/**
 * @param {string} processor
 * @param {string} [section]
 * @param {Record<string, string>} [query]
 */
export function address(processor, section, query) {
  const search = query ? `?${new URLSearchParams(query)}` : "";
  return `#/${processor}${section ? `/${section}` : ""}${search}`;
}
