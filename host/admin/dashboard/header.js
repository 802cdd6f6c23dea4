// The bar at the top: a tab for the fleet and one for each processor, and who is signed in.

import { el, keyed, set } from "./dom.js";
import { address } from "./route.js";
import { operatorName, signOut } from "./session.js";
import { badge, button, link } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/** @import {Finding} from "./findings.js" */
/** @import {Fleet} from "./fleet.js" */

/**
 * @param {string} href
 * @param {boolean} isCurrent
 * @param {Child[]} children
 */
export function tab(href, isCurrent, ...children) {
  return set(link(href, ...children), { "aria-current": isCurrent && "page" });
}

/**
 * @param {Fleet} fleet
 * @param {Finding[]} found
 * @param {string} current
 */
export function processorTabs(fleet, found, current) {
  /** @param {string | undefined} name */
  const worst = (name) => found.find(({ processor }) => processor === name);
  const tabs = [...fleet.processors.values()].map(({ name, isRemoved }) => {
    const finding = worst(name);
    const mark = isRemoved
      ? badge("quiet", "removed")
      : finding && badge(finding.tone, finding.word);
    return tab(address(name), name === current, name, mark && " ", mark);
  });
  const ofHosts = worst(undefined);
  const home = tab(
    address(""),
    current === "",
    fleet.overview.fleet === null ? "Host" : "Fleet",
    ofHosts && " ",
    ofHosts && badge(ofHosts.tone, "trouble"),
  );
  return set(el("nav.pills", home, ...tabs), { "aria-label": "Processors" });
}

/** @param {Fleet} fleet */
export function sessionBar(fleet) {
  const connection = fleet.outage ? badge("bad", "disconnected") : badge("good", "live");
  return [
    keyed("connection", set(el("span", connection), { role: "status" })),
    !fleet.overview.can_change && badge("violet", "read-only"),
    el("span.quiet.operator", operatorName()),
    button("Sign out", signOut),
  ];
}
