// One dead letter, whole, and what a handler makes of it now.

import { get, post } from "./api.js";
import { el } from "./dom.js";
import { Fetched } from "./fetched.js";
import { count, duration, version } from "./format.js";
import { redriveOne, redrivenBadge } from "./redrive.js";
import { address } from "./route.js";
import { redraw } from "./signals.js";
import { table } from "./table.js";
import { badge, card, checkbox, data, facts, form, link, select, time } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/** @import {Fleet} from "./fleet.js" */
/** @import {Processor} from "./processor.js" */
/** @import {Column} from "./table.js" */
/** @import {Letter, Replay} from "./types.js" */

export class LetterView {
  #place = { partition: 0, offset: 0 };
  /** @type {Fetched<Letter>} */
  #letter = new Fetched();
  /** @type {Fetched<Replay>} */
  #replay = new Fetched();

  /**
   * @param {Processor} p
   * @param {Fleet} fleet
   */
  constructor(p, fleet) {
    this.p = p;
    this.fleet = fleet;
  }

  /** @param {URLSearchParams} query */
  open(query) {
    this.#place = {
      partition: Number(query.get("partition")),
      offset: Number(query.get("offset")),
    };
    this.#letter.forget();
    this.#replay.forget();
    this.#load();
  }

  #load() {
    this.#letter.load(() => get(`${this.p.route}/dlq/letter`, this.#place));
  }

  draw() {
    const letter = this.#letter.value;
    const redrive = async (/** @type {Letter} */ it) => {
      await redriveOne(this.p, it);
      this.#load();
    };
    return [
      card(
        "Dead letter",
        [
          link(address(this.p.name, "letters"), "Back to the list"),
          letter && this.fleet.control("Redrive", () => redrive(letter)),
        ],
        letter ? whole(letter) : this.#letter.placeholder(),
      ),
      letter && this.fleet.overview.can_change && this.#replayCard(),
    ];
  }

  #replayCard() {
    const { canary, handler, versions } = this.p.status;
    const earlier = new Set(versions.map(({ digest }) => digest).reverse());
    earlier.delete(handler);
    const choices = [
      ["", `${version(handler)} (running)`],
      ...(canary ? [[canary.digest, `${version(canary.digest)} (canary)`]] : []),
      ...[...earlier].map((digest) => [digest, version(digest)]),
    ];
    const controls = form(
      "submit",
      ({ digest, http }) => {
        // With HTTP allowed, a second press would make the requests twice.
        if (this.#replay.loading) return;
        const request = { ...this.#place, digest: digest || undefined, allow_http: http === "on" };
        this.#replay.forget();
        this.#replay.load(() => post(`${this.p.route}/dlq/replay`, request));
        redraw();
      },
      select("Version", "digest", choices),
      checkbox("Allow HTTP: the requests are real", "http"),
      el("button.primary", "Replay"),
    );
    const { value, loading, error } = this.#replay;
    const result = value ? outcome(value) : (loading || error) && this.#replay.placeholder();
    const about = "Runs the letter through a handler. Nothing is produced or written.";
    const live = el("div", result);
    live.role = "status";
    return card("Replay", [], el("p.quiet", about), controls, live);
  }
}

/** @param {Letter} letter */
function whole(letter) {
  const headers = letter.headers.map(([name, value]) => el("div", el("code", name), data(value)));
  return el(
    "div.listing",
    facts(
      ["Reason", el("pre", letter.message)],
      ["Kind", `${letter.failure}, after ${count(letter.failed_attempts)} failed`],
      ["Dead-lettered", time(letter.at)],
      ["Kept at", `partition ${letter.partition}, offset ${letter.offset}`],
      ["From", `${letter.source_topic}/${letter.source_partition}@${letter.source_offset}`],
      ["Its timestamp", time(letter.source_timestamp_ms)],
      ["Version", el("code", version(letter.handler))],
      ["Redriven", redrivenBadge(letter)],
      ["Key", data(letter.key)],
      letter.undecoded !== null && ["Not decoded", letter.undecoded],
      ["Value", data(letter.value)],
      ["Headers", headers.length > 0 ? el("div.stack", ...headers) : data(null)],
    ),
  );
}

/** @param {Replay} replay */
function outcome({ verdict, failure, reason, outputs, statements, trace }) {
  /**
   * @template Row
   * @param {string} title
   * @param {Row[]} rows
   * @param {Column<Row>[]} columns
   * @returns {Child}
   */
  const part = (title, rows, columns) =>
    rows.length > 0 &&
    el(
      "div",
      el("h4", title),
      table(columns, rows, (_, index) => String(index)),
    );
  /** @param {Replay["trace"][0]} span */
  const details = ({ attributes, error }) =>
    el(
      "div",
      el("code", attributes.map(([name, value]) => `${name}=${value}`).join(" ")),
      error !== null && el("div.bad", error),
    );
  return el(
    "div.stack",
    el(
      "p",
      "Verdict: ",
      badge(verdict === "ack" ? "good" : "bad", verdict),
      failure !== null && failure !== verdict && ` (${failure})`,
    ),
    reason !== null && el("pre", reason),
    part("Outputs, not produced", outputs, [
      ["Topic", "long", ({ topic }) => el("code", topic)],
      ["Key", "long", ({ key }) => data(key)],
      ["Value", "rest", ({ value }) => data(value)],
    ]),
    part("Statements, not run", statements, [
      ["SQL", "rest", ({ sql }) => el("pre", sql)],
      ["Parameters", "rest", ({ params }) => el("pre", params)],
    ]),
    part("Trace", trace, [
      ["Span", "long", ({ name }) => name],
      ["Details", "rest", details],
      ["Time", "number", ({ seconds }) => duration(seconds)],
    ]),
  );
}
