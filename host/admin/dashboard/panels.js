// The parts of a processor's page.

import { chart } from "./chart.js";
import { count, duration, el, set } from "./dom.js";

/** @import {Canary, Database, Held, Partition, Processor} from "./api.js" */
/** @import {Sample} from "./history.js" */
/** @typedef {{select?: string, route?: string, body?: object, confirm?: string}} Command */

/** @type {Record<string, string>} */
const TONES = { running: "good", failed: "bad", blocked: "bad", stopped: "quiet" };

/**
 * @param {string} label
 * @param {Command} command
 * @param {string | false} [whyNot] disables it
 */
export function button(label, command, whyNot = false) {
  return set(el("button", label), {
    "data-command": JSON.stringify(command),
    disabled: whyNot && "",
    title: whyNot,
  });
}

/** @param {string} state */
function badge(state) {
  return el(`span.badge.${TONES[state] ?? "warn"}`, state);
}

/** @param {string} digest */
function short(digest) {
  return digest.slice("sha256:".length).slice(0, 12);
}

/**
 * @param {string[]} headings
 * @param {(Node | string)[][]} rows
 */
function table(headings, rows) {
  const body = rows.map((cells) => el("tr", ...cells.map((cell) => el("td", cell))));
  return el(
    "div.scroll",
    el(
      "table",
      el("thead", el("tr", ...headings.map((text) => el("th", text)))),
      el("tbody", ...body),
    ),
  );
}

/**
 * @param {Processor[]} all
 * @param {Processor} p
 */
export function overview(all, p) {
  const tabs = all.map(({ name, blocked, state }) => {
    const label = name + (blocked > 0 || state === "failed" ? " ⚠" : "");
    return set(button(label, { select: name }), { "aria-current": name === p.name });
  });
  const route = `processors/${p.name}/${p.paused ? "resume" : "pause"}`;
  return el(
    "nav.row",
    ...tabs,
    badge(p.state),
    el(
      "span.quiet",
      `group ${p.group} (${p.protocol}${p.exactly_once ? ", exactly once" : ""}) · ${count(p.calls_in_flight)} of ${count(p.concurrency)} calls in flight`,
    ),
    el("span.end", button(p.paused ? "Resume" : "Pause", { route, body: {} })),
  );
}

/** @param {Sample[]} samples */
export function charts(samples) {
  return el(
    "div.columns",
    chart(
      "Throughput",
      samples,
      [
        { field: "finished", label: "finished/s", colour: "blue" },
        { field: "failed", label: "retried or rejected/s", colour: "warn" },
      ],
      count,
    ),
    chart("Lag", samples, [{ field: "lag", label: "records to go", colour: "blue" }], count),
    chart(
      "Latency, 99th percentile",
      samples,
      [
        { field: "call", label: "call", colour: "blue" },
        { field: "endToEnd", label: "end to end", colour: "violet" },
      ],
      duration,
    ),
  );
}

/**
 * @param {Database} db
 * @param {Sample[]} samples
 */
export function database(db, samples) {
  const pool = `${count(db.in_use)} of ${count(db.pool_size)}`;
  return el(
    "div.columns",
    el(
      "section.card",
      el("h2", "Database"),
      table(
        ["Connections in use", "Waiting for one", "Queries", "Transactions", "Errors"],
        [[pool, ...[db.waiting, db.queries, db.writes, db.errors].map(count)]],
      ),
      db.trouble !== null && el("p.notice.bad", `Records wait for the database: ${db.trouble}`),
    ),
    chart(
      "Time in the database, mean",
      samples,
      [{ field: "database", label: "query or transaction", colour: "blue" }],
      duration,
    ),
  );
}

/** @param {Partition} at */
function cell(at) {
  const lag = at.lag === null ? "lag unknown" : `lag ${count(at.lag)}`;
  let [tone, word] = at.lag ? ["blue", lag] : ["good", at.lag === 0 ? "caught up" : lag];
  if (at.oldest?.state === "backoff") [tone, word] = ["warn", "retrying"];
  if (at.restoring) {
    const { read, total } = at.restoring;
    [tone, word] = ["violet", `restoring ${Math.floor((100 * read) / (total || 1))}%`];
  }
  if (at.draining) [tone, word] = ["violet", "draining"];
  if (at.blocked > 0) [tone, word] = ["bad", `${count(at.blocked)} blocked`];
  return set(el(`div.cell.${tone}`, el("b", String(at.partition)), word), {
    title: `${lag}, committed ${at.committed ?? "nothing"}`,
  });
}

/** @param {Processor} p */
export function partitions(p) {
  const all = [
    ...p.partitions.map((at) => ({ ...at, box: cell(at) })),
    ...p.stopped_partitions.map((at) => ({
      ...at,
      box: set(el("div.cell.bad", el("b", String(at.partition)), "stopped"), { title: at.reason }),
    })),
  ].sort((a, b) => a.topic.localeCompare(b.topic) || a.partition - b.partition);
  const topics = [...new Set(all.map((at) => at.topic))].flatMap((topic) => [
    el("code", topic),
    el("div.map.scroll", ...all.filter((at) => at.topic === topic).map((at) => at.box)),
  ]);
  const empty = el(
    "p.quiet",
    "This host has no partitions. Other hosts have them all, or the topics do not exist yet.",
  );
  return el("section.card", el("h2", "Partitions"), ...(topics.length > 0 ? topics : [empty]));
}

/**
 * @param {Processor} p
 * @param {object} body which records
 * @param {string} which the same in words
 * @param {string} [suffix] for the labels
 */
function actions(p, body, which, suffix = "") {
  const route = `processors/${p.name}/blocked`;
  return el(
    "div.row.end",
    button(`Retry${suffix}`, { route: `${route}/retry`, body }),
    button(
      `Dead-letter${suffix}`,
      { route: `${route}/dead-letter`, body, confirm: `Send ${which} to the dead-letter topic?` },
      !p.can_dead_letter && "This processor has no dead_letter_topic",
    ),
    button(`Skip${suffix}`, {
      route: `${route}/skip`,
      body,
      confirm: `Skip ${which}? It will not be handled, and no copy is kept.`,
    }),
  );
}

/**
 * @param {Processor} p
 * @param {Held[]} held
 */
export function blocked(p, held) {
  const rows = held.flatMap(({ topic, partition, records }) =>
    records.map(({ offset, key, value, state, failed_attempts, age_ms, behind, error, timer }) => [
      el(
        "div",
        el("code", topic),
        el("div.quiet", `partition ${partition}, ${timer ? `timer ${timer}` : `offset ${offset}`}`),
      ),
      el(
        "div.text",
        key === null ? el("span.quiet", "no key") : el("code", key),
        value === null ? "" : el("div.quiet", value),
      ),
      el(`span.badge.${state === "blocked" ? "bad" : "warn"}`, state),
      count(failed_attempts),
      duration(age_ms / 1000),
      count(behind),
      el("div.text", el("code", error ?? "–")),
      ["blocked", "backoff"].includes(state)
        ? actions(
            p,
            { topic, partition, offsets: [offset] },
            `${timer ? `timer ${timer}` : `offset ${offset}`} of ${topic}, partition ${partition}`,
          )
        : "",
    ]),
  );
  const unlisted = held.reduce((sum, at) => sum + at.unlisted, 0);
  return el(
    "section.card",
    el(
      "div.row",
      el("h2", "Held-up records"),
      p.blocked > 1 && actions(p, { all: true }, "every blocked record", " all"),
    ),
    rows.length > 0
      ? table(["Record", "Key", "State", "Attempts", "Age", "Behind it", "Last error", ""], rows)
      : el("p.quiet", "Nothing is held up."),
    unlisted > 0 && el("p.quiet", `and ${count(unlisted)} more`),
  );
}

/** @param {Canary} canary */
function score({ failures, calls, current_failures, current_calls }) {
  return `It failed ${count(failures)} of ${count(calls)} calls; the current version ${count(current_failures)} of ${count(current_calls)}.`;
}

/**
 * @param {Processor} p
 * @param {boolean} allowed whether the host takes deploys through the API
 */
export function versions(p, allowed) {
  const [{ canary, last_canary: last }, route] = [p, `processors/${p.name}`];
  const off = !allowed && "admin.api_deploys is off";
  const from = canary?.digest ?? p.handler;
  const rollBack = button(
    "Roll back",
    { route: `${route}/rollback`, body: { from }, confirm: `Leave version ${short(from)}?` },
    off || (!canary && p.versions.length < 2 && "There is no earlier version"),
  );
  const promote = button(
    "Promote",
    {
      route: `${route}/promote`,
      body: { digest: from },
      confirm: `Give ${short(from)} every key?`,
    },
    off,
  );
  const rows = [...p.versions]
    .reverse()
    .map(({ digest, source, deployed_at }, index) => [
      el("code", short(digest)),
      source === "config" ? "configuration" : "deploy",
      new Date(deployed_at).toLocaleString(),
      index === 0 ? badge("running") : "",
    ]);
  return el(
    "section.card",
    el("div.row", el("h2", "Versions"), el("div.row.end", canary && promote, rollBack)),
    canary &&
      el(
        "div",
        el(
          "p",
          "Canary ",
          el("code", short(canary.digest)),
          ` has ${canary.percent}% of the keys.`,
        ),
        set(el("progress"), {
          max: 100,
          value: canary.percent,
          "aria-label": "The canary's share of the keys",
        }),
        el("p.quiet", score(canary)),
      ),
    !canary &&
      last?.state === "failed" &&
      el("p.notice.warn", `The canary ${short(last.digest)} rolled itself back. ${score(last)}`),
    rows.length > 0
      ? table(["Digest", "From", "Since", ""], rows)
      : el("p.quiet", "No handler is loaded yet."),
  );
}
