// What needs an operator, and what to do about it. Findings are made anew from each status, so one goes
// when its cause does.

import { count, duration, moment, names, plural, sentence, version } from "./format.js";
import { lagInTime } from "./lag.js";
import { address } from "./route.js";

/** @import {Fleet} from "./fleet.js" */
/** @import {Processor} from "./processor.js" */
/** @import {Canary, FleetHost, Pause, ProcessorStatus} from "./types.js" */
/**
 * @typedef {object} Finding
 * @property {"bad" | "warn"} tone
 * @property {string} word for the processor's tab
 * @property {string} title
 * @property {string | null} [detail] in the words of a host, a handler or an operator
 * @property {string} [advice]
 * @property {[label: string, address: string]} [link]
 * @property {string} [processor]
 */

/** Ignored messages are counted for good, but a finding has to go when its cause does. */
const IGNORED_SHOWN_MS = 600_000;

/** Lag that is younger than this is no trouble, even if it is not shrinking. */
const BEHIND_MS = 60_000;

/**
 * The worst come first.
 * @param {Fleet} fleet
 */
export function findings(fleet) {
  const running = [...fleet.processors.values()].filter((p) => !p.isRemoved);
  const all = running.flatMap((p) =>
    [...faults(p), ...slowdowns(p), ...holdups(p), ...differences(p, fleet.overview.hosts)].map(
      (finding) => /** @type {Finding} */ ({ ...finding, processor: p.name }),
    ),
  );
  all.push(...fleet.overview.hosts.flatMap((host) => [...hostFindings(host)]));
  return all.sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
}

/** @param {Canary} canary */
export function score({ failures, calls, current_failures, current_calls }) {
  const current = `${count(current_failures)} of ${count(current_calls)}`;
  return `It failed ${count(failures)} of ${count(calls)} calls; the current version ${current}.`;
}

/** @param {Pause} pause */
export function pausedBy({ by, at }) {
  return `Paused by ${by} on ${moment(at)}`;
}

/**
 * Each message once, with the hosts that give it.
 * @param {Processor} p
 * @param {(status: ProcessorStatus) => (string | false | null | undefined)[]} messagesOf
 */
function byMessage(p, messagesOf) {
  const all = p.shares.flatMap(({ host, status }) =>
    messagesOf(status).flatMap((message) => (message ? { host, message } : [])),
  );
  return [...Map.groupBy(all, ({ message }) => message)].map(([message, group]) => ({
    message,
    hosts: names(group.map(({ host }) => host)),
  }));
}

/**
 * @param {Processor} p
 * @returns {Generator<Finding>}
 */
function* faults(p) {
  const failures = byMessage(p, (it) => [it.state === "failed" && (it.error ?? "see its log")]);
  for (const { message, hosts } of failures) {
    const advice = "Remove the cause. A reload of the host then starts the processor again.";
    yield { tone: "bad", word: "failed", title: `Failed on ${hosts}`, detail: message, advice };
  }
  for (const { message, hosts } of byMessage(p, (it) => [it.state !== "failed" && it.error])) {
    const advice = "Repair what it names. This goes when the host gets through.";
    yield { tone: "bad", word: "error", title: `An error on ${hosts}`, detail: message, advice };
  }
  for (const { message, hosts } of byMessage(p, (it) => [it.fleet_error])) {
    const title = `The fleet's version cannot be taken up on ${hosts}`;
    yield { tone: "bad", word: "error", title, detail: message, link: versionsOf(p) };
  }
  for (const { message, hosts } of byMessage(p, (it) => [it.database?.trouble])) {
    const title = `Records wait for the database on ${hosts}`;
    const advice = "Repair what it names. The records then go on, with no attempt spent.";
    yield { tone: "bad", word: "database", title, detail: message, advice };
  }
}

/**
 * @param {Processor} p
 * @returns {Generator<Finding>}
 */
function* holdups(p) {
  /** @type {[string, string]} */
  const held = ["See held-up records", address(p.name, "held")];
  /** @type {[string, string]} */
  const partitions = ["See partitions", address(p.name, "partitions")];
  const example = (/** @type {typeof p.partitions} */ among) => {
    const at = among.find(({ key }) => key !== undefined) ?? among[0];
    return at && `${at.key ? `key ${at.key}` : at.id}: ${at.reason}`;
  };
  const blocked = p.total((it) => it.blocked);
  if (blocked > 0) {
    const hosts = names(p.hostsWhere((it) => it.blocked > 0));
    yield {
      tone: "bad",
      word: `${count(blocked)} blocked`,
      title: `${plural(blocked, "record")} blocked on ${hosts}`,
      detail: example(p.partitions.filter(({ word }) => word.endsWith("blocked"))),
      advice: "Later records of the same key wait. Retry, dead-letter or skip, or deploy a fix.",
      link: held,
    };
  }
  const stopped = p.partitions.filter(({ word }) => word === "stopped");
  if (stopped.length > 0) {
    const title = `${plural(stopped.length, "partition")} stopped`;
    yield { tone: "bad", word: "stopped", title, detail: example(stopped), link: partitions };
  }
  const stuck = p.partitions.filter(({ word }) => word === "retrying" || word === "waiting");
  if (stuck.length > 0) {
    const title = `${plural(stuck.length, "partition")} held up by a record that does not finish`;
    yield { tone: "warn", word: "held up", title, detail: example(stuck), link: held };
  }
  const owned = p.total((it) => it.partitions.length + it.stopped_partitions.length);
  const subscribed = Math.max(0, ...p.shares.map((it) => it.status.subscribed_partitions ?? 0));
  if (p.shares.length === 0) {
    yield { tone: "bad", word: "silent", title: "No host that runs it is heard" };
  } else if (owned < subscribed && p.hostsWhere((it) => it.state === "failed").length === 0) {
    yield {
      tone: "warn",
      word: "unowned",
      title: `${count(subscribed - owned)} of ${plural(subscribed, "partition")} on no host shown here`,
      advice:
        "A rebalance ends this. If it lasts, their owner is silent, or shares no [fleet] with this host.",
      link: partitions,
    };
  }
}

/**
 * @param {Processor} p
 * @param {FleetHost[]} hosts
 * @returns {Generator<Finding>}
 */
function* differences(p, hosts) {
  for (const { status, differences } of hosts.filter(({ silent }) => !silent)) {
    for (const { what } of differences.filter(({ processor }) => processor === p.name)) {
      // `faults` has told of that one.
      if (p.shares.some(({ status: it }) => it.fleet_error && what.endsWith(it.fleet_error)))
        continue;
      yield { tone: "warn", word: "differs", title: `Host ${status.host} ${what}` };
    }
  }
  for (const { message, hosts } of byMessage(p, (it) => it.warnings)) {
    yield { tone: "warn", word: "warning", title: `A warning on ${hosts}`, detail: message };
  }
  const last = p.canary("last_canary");
  if (!p.status.canary && last?.state === "failed") {
    const title = `The canary ${version(last.digest)} rolled itself back`;
    yield { tone: "warn", word: "canary failed", title, advice: score(last), link: versionsOf(p) };
  }
}

/**
 * @param {Processor} p
 * @returns {Generator<Finding>}
 */
function* slowdowns(p) {
  const paused = p.hostsWhere((it) => it.paused);
  if (paused.length > 0) {
    const pause = p.shares.find(({ status }) => status.pause)?.status.pause;
    const where = paused.length < p.shares.length ? `, on ${names(paused)} only` : "";
    const title = `${pause ? pausedBy(pause) : "Paused"}${where}`;
    const advice = "No call starts until it is resumed.";
    yield { tone: "warn", word: "paused", title, detail: pause?.reason, advice };
  }
  const cutOff = p.hostsWhere((it) => it.state === "paused" && !it.paused);
  if (cutOff.length > 0) {
    const advice = "No call starts there until the group answers. Check the way to its servers.";
    yield { tone: "bad", word: "cut off", title: `The lease ran out on ${names(cutOff)}`, advice };
  }
  const open = p.hostsWhere((it) => it.breaker === "open");
  if (open.length > 0) {
    yield {
      tone: "warn",
      word: "breaker open",
      title: `The breaker is open on ${names(open)}`,
      advice: "Calls fail across many keys, so only probes run. Check what the handler calls.",
      link: ["See held-up records", address(p.name, "held")],
    };
  }
  const isExplained = paused.length > 0 || p.partitions.some(({ tone }) => tone === "bad");
  if (!isExplained && p.lag.ms.value >= BEHIND_MS && p.outlook.isStalled) {
    yield {
      tone: "warn",
      word: "behind",
      title: `${lagInTime(p.lag)} behind, and not catching up`,
      advice:
        "Look for a hot key, a rate limit or slow calls. Else raise concurrency or add hosts.",
      link: ["See partitions", address(p.name, "partitions")],
    };
  }
}

/**
 * @param {FleetHost} host
 * @returns {Generator<Finding>}
 */
function* hostFindings({ status, silent, age_ms, differences }) {
  const [name, link] = [`Host ${status.host}`, status.fleet];
  const warning = /** @type {const} */ ({ tone: "warn", word: "host" });
  if (silent) {
    const advice = `It was last heard ${duration(age_ms / 1000)} ago, and is left out of every sum. Check that it runs and reaches Kafka.`;
    yield { ...warning, title: `${name} is silent`, advice };
    return;
  }
  for (const { what } of differences.filter(({ processor }) => processor === "")) {
    yield { ...warning, title: `${name} ${what}` };
  }
  if (link?.trouble) {
    const title = `${name} has trouble with the fleet's topics`;
    yield { tone: "bad", word: "host", title, detail: link.trouble };
  }
  if (link && (link.last_ignored_ms_ago ?? Infinity) < IGNORED_SHOWN_MS) {
    const title = `${name} has ignored ${plural(link.ignored_messages, "fleet message")}`;
    const advice = "They were forged, damaged, too large or replayed. The last is named here.";
    yield { ...warning, title, detail: link.last_ignored, advice };
  }
  if (status.reload_error) {
    const advice = "Its old settings stay. Correct the configuration, and reload.";
    yield { ...warning, title: `${name} refused a reload`, detail: status.reload_error, advice };
  }
  if (status.needs_restart.length > 0) {
    const advice = sentence(`new values wait for it: ${status.needs_restart.join(", ")}`);
    yield { ...warning, title: `${name} needs a restart`, advice };
  }
}

/**
 * @param {Processor} p
 * @returns {[string, string]}
 */
function versionsOf(p) {
  return ["See versions", address(p.name, "versions")];
}
