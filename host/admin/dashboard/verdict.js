// The top of a first screen: whether all is well, and what to do if not.

import { el, keyed, set } from "./dom.js";
import { plural } from "./format.js";
import { address } from "./route.js";
import { excerpt, link } from "./widgets.js";

/** @import {Finding} from "./findings.js" */
/** @import {Fleet} from "./fleet.js" */

/** Any more are folded away, so that the figures stay in reach. */
const SHOWN = 6;

/**
 * @param {Fleet} fleet
 * @param {Finding[]} found
 * @param {string} summary for when there is nothing
 * @param {boolean} namesProcessors
 */
export function verdict(fleet, found, summary, namesProcessors) {
  const list = (/** @type {Finding[]} */ some) =>
    el("ul.findings", ...some.map((finding) => item(finding, namesProcessors)));
  let [tone, title] = ["good", "All is well"];
  if (found.length > 0) {
    const verb = found.length === 1 ? "needs" : "need";
    [tone, title] = [found[0].tone, `${plural(found.length, "thing")} ${verb} attention`];
  }
  if (fleet.outage) [tone, title] = ["quiet", "The present state is unknown"];
  const isWell = found.length === 0 && !fleet.outage;
  const rest = found.slice(SHOWN);
  const section = el(
    `section.card.verdict.is-${tone}`,
    el("div.row", el(`h3.${tone}`, title), isWell && el("span.quiet", summary)),
    found.length > 0 && list(found.slice(0, SHOWN)),
    rest.length > 0 && el("details", el("summary", `${rest.length} more`), list(rest)),
  );
  return keyed("verdict", set(section, { "aria-label": "Health", tabindex: -1 }));
}

/**
 * @param {Finding} finding
 * @param {boolean} namesProcessor
 */
function item({ tone, title, detail, advice, link: next, processor }, namesProcessor) {
  const owner =
    namesProcessor && processor && el("span", link(address(processor), processor), ": ");
  const text = el(
    "div",
    el("strong", owner, title),
    detail && el("div", excerpt(detail)),
    advice && el("div.quiet", advice),
  );
  const action = next && set(link(next[1], next[0]), { class: "button" });
  // A count in the title may change without making it another finding.
  const key = `${processor} ${title.replace(/[\d,.]+/g, "")}`;
  return keyed(key, el("li", el(`span.dot.${tone}`), text, action));
}
