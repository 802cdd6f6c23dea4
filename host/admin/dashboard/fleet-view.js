// The first screen: what needs attention, every processor and every host.

import { lines } from "./chart.js";
import { el, keyed } from "./dom.js";
import { compact, count, duration, plural, sum } from "./format.js";
import { lagInRecords, lagInTime } from "./lag.js";
import { readOnlyNote, stateBadges } from "./processor-page.js";
import { address } from "./route.js";
import { table } from "./table.js";
import { verdict } from "./verdict.js";
import { badge, card, link } from "./widgets.js";

/** @import {Finding} from "./findings.js" */
/** @import {Fleet} from "./fleet.js" */
/** @import {Processor} from "./processor.js" */
/** @import {Column} from "./table.js" */
/** @import {FleetHost} from "./types.js" */

/**
 * @param {Fleet} fleet
 * @param {Finding[]} found
 */
export function fleetView(fleet, found) {
  const { fleet: name, served_by, hosts } = fleet.overview;
  const processors = [...fleet.processors.values()].filter((p) => !p.isRemoved);
  const summary = `${plural(processors.length, "processor")} on ${plural(hosts.length, "host")}.`;
  const alone = "This host has no [fleet], so other hosts of its groups are not shown or changed.";
  const view = el(
    "div.stack",
    el("div.title", el("h2", name === null ? `Host ${served_by}` : `Fleet ${name}`)),
    readOnlyNote(fleet),
    verdict(fleet, found, summary, true),
    card(
      "Processors",
      [],
      table(PROCESSORS, processors, (p) => p.name),
    ),
    card(
      "Hosts",
      [],
      table(hostColumns(served_by), hosts, ({ status }) => status.host),
      name === null && el("p.quiet", alone),
    ),
  );
  return keyed("fleet", view);
}

/** @type {Column<Processor>[]} */
const PROCESSORS = [
  ["Processor", "rest", (p) => el("strong", link(address(p.name), p.name))],
  ["State", "medium", (p) => el("div.row", ...stateBadges(p))],
  ["Last two minutes", "medium", sparkline],
  ["Finished/s", "number", (p) => orDash(p.history.samples.at(-1)?.finished, compact)],
  ["Call p99", "number", (p) => orDash(p.history.samples.at(-1)?.call, duration)],
  ["Lag", "number", (p) => lagInRecords(p.lag)],
  ["Behind by", "number", (p) => lagInTime(p.lag)],
  ["Outlook", "long", (p) => p.outlook.words],
];

/** @param {Processor} p */
function sparkline(p) {
  return el(
    "div.spark",
    lines(p.history.samples, [{ field: "finished", label: "", tone: "blue" }]),
  );
}

/**
 * @param {number | null | undefined} value
 * @param {(value: number) => string} show
 */
function orDash(value, show) {
  return typeof value === "number" ? show(value) : "–";
}

/**
 * @param {string} serving
 * @returns {Column<FleetHost>[]}
 */
function hostColumns(serving) {
  /** @param {FleetHost} host */
  const name = ({ status }) =>
    el(
      "div",
      el("strong", status.host),
      status.host === serving && el("div.quiet", "serves this page"),
    );
  /** @param {FleetHost} host */
  const heard = ({ silent, age_ms }) =>
    silent ? badge("warn", `silent for ${duration(age_ms / 1000)}`) : badge("good", "heard");
  /** @param {FleetHost} host */
  const calls = ({ status, silent }) =>
    silent ? "–" : count(sum(status.processors, (p) => p.calls_in_flight));
  return [
    ["Host", "long", name],
    ["State", "medium", heard],
    ["Runs", "rest", work],
    ["Calls in flight", "number", calls],
    ["Penstock", "number", ({ status }) => status.version],
  ];
}

/** @param {FleetHost} host */
function work({ status, silent }) {
  if (silent) return el("span.quiet", "Unknown");
  const each = status.processors.map(({ name, state, partitions }) => {
    const owned = address(name, "partitions", { host: status.host });
    const share = link(owned, plural(partitions.length, "partition"));
    return keyed(name, el("div", `${name}: `, share, state !== "running" && `, ${state}`));
  });
  const dropped = status.log_lines_dropped;
  const note = dropped > 0 && el("div.warn", `It has dropped ${plural(dropped, "log line")}.`);
  return el("div", ...each, note);
}
