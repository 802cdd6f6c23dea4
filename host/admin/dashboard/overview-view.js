// A processor at a glance: its health, its charts, who owns what, and what holds it back.

import { chart, latest } from "./chart.js";
import { el, set } from "./dom.js";
import { compact, count, duration, names, plural, sum, version } from "./format.js";
import { lagInRecords, lagInTime } from "./lag.js";
import { quantile } from "./quantile.js";
import { address } from "./route.js";
import { table } from "./table.js";
import { verdict } from "./verdict.js";
import { badge, card, facts, figure, link } from "./widgets.js";

/** @import {Series} from "./chart.js" */
/** @import {Finding} from "./findings.js" */
/** @import {Fleet} from "./fleet.js" */
/** @import {Processor, Share} from "./processor.js" */
/** @import {Column} from "./table.js" */

/** A host's further partitions are a link away. Those in trouble come first. */
const CHIPS = 16;
const HOT_KEYS = 5;

export class OverviewView {
  /**
   * @param {Processor} p
   * @param {Fleet} fleet
   */
  constructor(p, fleet) {
    this.p = p;
    this.fleet = fleet;
  }

  /** @param {Finding[]} found */
  draw(found) {
    const p = this.p;
    const own = found.filter(({ processor }) => processor === undefined || processor === p.name);
    const summary = `${plural(p.partitions.length, "partition")}, and nothing is blocked.`;
    return [
      verdict(this.fleet, own, summary, false),
      el("div.columns", throughput(p), lag(p), latency(p)),
      owners(p),
      el("div.columns", flow(p), hotKeys(p), totals(p)),
      database(p),
    ];
  }
}

/** @param {Processor} p */
function throughput({ history: { samples } }) {
  /** @type {Series[]} */
  const series = [
    { field: "finished", label: "finished/s", tone: "blue" },
    { field: "failed", label: "retried or rejected/s", tone: "warn" },
  ];
  return card("Throughput", [], latest(samples, series, compact), chart(samples, series, compact));
}

/** @param {Processor} p */
function lag(p) {
  const { words, isStalled } = p.outlook;
  const slowest = p.status.broadcast ? "on the slowest host" : "records to go";
  return card(
    "Lag",
    [el(isStalled ? "span.warn" : "span.quiet", words)],
    el(
      "div.figures",
      figure(lagInRecords(p.lag), p.lag.isFromCommits ? "records, by commits" : slowest, "blue"),
      figure(lagInTime(p.lag), "age of the oldest"),
    ),
    chart(p.history.samples, [{ field: "lag", label: "lag", tone: "blue" }], compact),
  );
}

/** @param {Processor} p */
function latency({ history: { samples } }) {
  /** @type {Series[]} */
  const series = [
    { field: "call", label: "call", tone: "blue" },
    { field: "endToEnd", label: "end to end", tone: "violet" },
  ];
  return card(
    "Latency",
    [el("span.quiet", "99th percentile")],
    latest(samples, series, duration),
    chart(samples, series, duration),
  );
}

/** @param {Processor} p */
function owners(p) {
  /** @param {Share} share */
  const rate = (share) => {
    const finished = p.history.rateOf(share);
    return finished === null ? "–" : compact(finished);
  };
  /** @type {Column<Share>[]} */
  const columns = [
    ["Host", "medium", ({ host }) => el("strong", host)],
    ["State", "short", ({ status }) => status.state],
    ["Partitions", "rest", ({ host }) => chips(p, host)],
    ["Finished/s", "number", rate],
    ["Lag", "number", ({ status }) => (status.lag === null ? "unknown" : compact(status.lag))],
    ["Version", "medium", ({ status }) => el("code", version(status.handler) || "–")],
  ];
  return card(
    "Who owns what",
    [],
    table(columns, p.shares, ({ host }) => host),
  );
}

/**
 * @param {Processor} p
 * @param {string} host
 */
function chips(p, host) {
  const owned = p.partitions.filter((at) => at.host === host);
  if (owned.length === 0) return el("span.quiet", "This host has no partitions.");
  const some = owned.slice(0, CHIPS).map(({ tone, topic, partition, word }) => {
    // Under load a partition is caught up one second and not the next, which is no news.
    const chip = el(`span.chip.${tone === "good" ? "blue" : tone}`, String(partition));
    if (tone !== "good" && tone !== "blue") chip.append(` · ${word}`);
    return set(chip, { title: `${topic}/${partition}` });
  });
  const all = owned.length > CHIPS && `all ${count(owned.length)}`;
  return el("div.chips", ...some, all && link(address(p.name, "partitions", { host }), all));
}

/** @param {Processor} p */
function flow(p) {
  const { rate_limit, partition_rate_limit } = p.status;
  const limits = [
    rate_limit !== null && `${count(rate_limit)}/s for each host`,
    partition_rate_limit !== null && `${count(partition_rate_limit)}/s for each partition`,
  ].filter(Boolean);
  const [calls, room] = [p.total((it) => it.calls_in_flight), p.total((it) => it.concurrency)];
  return card(
    "Flow control",
    [],
    facts(
      ["Calls in flight", `${count(calls)} of ${count(room)}`],
      ["Breaker", breaker(p)],
      ["Times it opened", count(p.total((it) => it.totals.breaker_openings))],
      ["Rate limit", limits.join(", ") || "none"],
      limits.length > 0 && ["Waits for it", compact(p.total((it) => it.totals.rate_waits))],
      ["Over a key's quota", compact(p.total((it) => it.totals.over_quota))],
    ),
  );
}

/** @param {Processor} p */
function breaker(p) {
  for (const state of ["open", "ramping"]) {
    const hosts = p.hostsWhere((it) => it.breaker === state);
    if (hosts.length > 0) return el("span", badge("warn", state), ` on ${names(hosts)}`);
  }
  return p.status.breaker === null ? "off" : badge("good", "closed");
}

/** @param {Processor} p */
function hotKeys(p) {
  const hottest = p.shares
    .flatMap(({ host, status }) => status.hottest_keys.map((hot) => ({ host, ...hot })))
    .sort((a, b) => b.per_second - a.per_second)
    .slice(0, HOT_KEYS);
  const rows = hottest.map(({ key, host, per_second }) =>
    el(
      "div",
      el("dt", el("code.key", key), ` on ${host}`),
      el("dd.whole", `${compact(per_second)}/s`),
    ),
  );
  const none = el("p.quiet", "None just now. Keys are counted only if key_quota is set.");
  return card("Hot keys", [], rows.length > 0 ? el("dl.facts", ...rows) : none);
}

/** @param {Processor} p */
function totals(p) {
  const calls = p.shares.map(({ status }) => status.call_latency);
  const time = (/** @type {number} */ share) => {
    const seconds = quantile(share, calls);
    return seconds === null ? "–" : duration(seconds);
  };
  return card(
    "Since the hosts started",
    [],
    facts(
      ["Finished", count(p.total((it) => it.totals.finished))],
      ["Retried", count(p.total((it) => it.totals.retries))],
      ["Dead-lettered", count(p.total((it) => it.totals.dead_letters))],
      ["Skipped", count(p.total((it) => it.totals.skipped))],
      ["Median call", time(0.5)],
      ["99th percentile", time(0.99)],
    ),
  );
}

/** @param {Processor} p */
function database({ shares, history: { samples } }) {
  const pools = shares.flatMap(({ status }) => status.database ?? []);
  if (pools.length === 0) return null;
  /** @param {Exclude<keyof (typeof pools)[0], "trouble">} name */
  const total = (name) => count(sum(pools, (pool) => pool[name]));
  /** @type {Series[]} */
  const series = [{ field: "database", label: "mean query or transaction", tone: "blue" }];
  const counts = facts(
    ["Connections in use", `${total("in_use")} of ${total("pool_size")}`],
    ["Waiting for one", total("waiting")],
    ["Queries", total("queries")],
    ["Transactions", total("writes")],
    ["Errors", total("errors")],
  );
  const times = el(
    "div.stack",
    latest(samples, series, duration),
    chart(samples, series, duration),
  );
  return card("Database", [], el("div.columns.apart", counts, times));
}
