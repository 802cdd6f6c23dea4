// Dead letters, by reason and one by one. They are read from Kafka, so only when the operator asks.

import { get } from "./api.js";
import { el, keyed } from "./dom.js";
import { Fetched } from "./fetched.js";
import { count, plural } from "./format.js";
import { redrive, redriveOne, redrivenBadge } from "./redrive.js";
import { address } from "./route.js";
import { PagedTable } from "./table.js";
import { button, card, excerpt, field, form, link, recordKey, select, time } from "./widgets.js";

/** @import {Fleet} from "./fleet.js" */
/** @import {Processor} from "./processor.js" */
/** @import {Column} from "./table.js" */
/** @import {Counts, LetterSummary, LetterWindow, ReasonCount} from "./types.js" */

const LISTED = 500;
const REDRIVEN = [
  ["", "Either"],
  ["false", "Not yet"],
  ["true", "Already"],
];

export class LettersView {
  /** @type {LetterWindow} What was searched for. A redrive goes by this, not by what was typed since. */
  #filter = {};
  /** A new one makes a new form, whose fields start from the filter. */
  #formVersion = 0;
  /** @type {Fetched<Counts>} */
  #counts = new Fetched();
  /** @type {Fetched<LetterSummary[]>} */
  #letters = new Fetched();
  /** @type {PagedTable<ReasonCount>} */
  #reasonTable = new PagedTable(8, ({ kind, pattern }) => `${kind} ${pattern}`);
  /** @type {PagedTable<LetterSummary>} */
  #letterTable = new PagedTable(25, ({ partition, offset }) => `${partition} ${offset}`);

  /**
   * @param {Processor} p
   * @param {Fleet} fleet
   */
  constructor(p, fleet) {
    this.p = p;
    this.fleet = fleet;
  }

  open() {
    this.#load();
  }

  #load() {
    const [{ route }, filter] = [this.p, this.#filter];
    this.#counts.load(() => get(`${route}/dlq/counts`, filter));
    this.#letters.load(() => get(`${route}/dlq`, { ...filter, newest: true, limit: LISTED }));
  }

  /** @param {LetterWindow} filter */
  #search(filter) {
    this.#filter = filter;
    this.#counts.forget();
    this.#letters.forget();
    this.#load();
    this.#reasonTable.turnTo(0);
    this.#letterTable.turnTo(0);
  }

  /** @param {LetterWindow} filter */
  #replaceFilter(filter) {
    this.#formVersion++;
    this.#search(filter);
  }

  /** @param {Promise<void>} redriving */
  async #reloadAfter(redriving) {
    await redriving;
    this.#load();
  }

  draw() {
    const [counts, letters] = [this.#counts.value, this.#letters.value];
    this.#reasonTable.arrange(counts?.reasons ?? []);
    this.#letterTable.arrange(letters ?? []);
    const redriveAll = this.fleet.control(
      "Redrive all that match",
      () => this.#reloadAfter(redrive(this.p, this.#filter)),
      letters?.length === 0 && "No dead letter matches.",
    );
    const none = el("p.empty", "No dead letter matches.");
    const cut = `These are the newest ${count(LISTED)}. Set Until to see older ones.`;
    return [
      card("Find dead letters", [], this.#form()),
      card(
        "By reason",
        [counts && el("span.quiet", plural(counts.letters, "letter")), redriveAll],
        this.#counts.placeholder() || this.#reasonTable.draw(this.#reasonColumns()) || none,
        !!counts?.other && el("p.quiet", `And ${count(counts.other)} with other reasons.`),
      ),
      letters?.length !== 0 &&
        card(
          "Letters",
          [el("span.quiet", "Newest first")],
          this.#letters.placeholder() || this.#letterTable.draw(this.#letterColumns()),
          letters?.length === LISTED && el("p.quiet", cut),
        ),
    ];
  }

  #form() {
    const { since, until, key, kind, reason, pattern, redriven } = this.#filter;
    const counted = this.#counts.value?.reasons.map((it) => it.kind) ?? [];
    const kinds = new Set([...Object.keys(this.p.status.totals.failures), ...counted, kind ?? ""]);
    const placeholder = "2h, or RFC 3339";
    const element = form(
      "submit",
      (values) =>
        this.#search({
          since: values.since.trim() || undefined,
          until: values.until.trim() || undefined,
          key: values.key || undefined,
          kind: values.kind || undefined,
          reason: values.reason || undefined,
          redriven: values.redriven ? values.redriven === "true" : undefined,
          pattern,
        }),
      field("Since", { name: "since", value: since, placeholder }),
      field("Until", { name: "until", value: until, placeholder: "now" }),
      field("Key", { name: "key", value: key, placeholder: "The whole key" }),
      field("Reason contains", { name: "reason", value: reason }),
      select(
        "Kind",
        "kind",
        [...kinds.add("")].sort().map((it) => [it, it || "Any"]),
        kind ?? "",
      ),
      select("Redriven", "redriven", REDRIVEN, String(redriven ?? "")),
      el(
        "div.row",
        el("button.primary", "Search"),
        button("Clear", () => this.#replaceFilter({})),
      ),
      pattern !== undefined && el("p.full", "Only reasons like ", el("code", pattern)),
    );
    return keyed(String(this.#formVersion), element);
  }

  /** @returns {Column<ReasonCount>[]} */
  #reasonColumns() {
    /** @param {ReasonCount} reason */
    const buttons = ({ kind, pattern }) => {
      const filter = { ...this.#filter, kind, pattern };
      return el(
        "div.row",
        button("List", () => this.#replaceFilter(filter)),
        this.fleet.control("Redrive", () => this.#reloadAfter(redrive(this.p, filter))),
      );
    };
    return [
      ["Reason", "rest", ({ pattern }) => excerpt(pattern)],
      ["Kind", "short", ({ kind }) => kind],
      ["Last", "medium", ({ last }) => time(last)],
      ["Letters", "number", ({ letters }) => count(letters)],
      ["Redriven", "number", ({ redriven }) => (redriven === null ? "unknown" : count(redriven))],
      ["Actions", "actions", buttons],
    ];
  }

  /** @returns {Column<LetterSummary>[]} */
  #letterColumns() {
    /** @param {LetterSummary} letter */
    const buttons = (letter) => {
      const query = { partition: String(letter.partition), offset: String(letter.offset) };
      const open = link(address(this.p.name, "letter", query), "Open");
      open.className = "button";
      const press = () => this.#reloadAfter(redriveOne(this.p, letter));
      return el("div.row", open, this.fleet.control("Redrive", press));
    };
    /** @param {LetterSummary} letter */
    const redriven = (letter) =>
      this.#letterTable.isGone(letter) ? "no longer listed" : redrivenBadge(letter);
    return [
      ["When", "medium", ({ at }) => time(at)],
      ["Key", "long", ({ key_preview }) => recordKey(key_preview)],
      ["Reason", "rest", ({ message }) => excerpt(message)],
      ["Kind", "short", ({ failure }) => failure],
      ["Redriven", "short", redriven],
      ["Actions", "actions", buttons],
    ];
  }
}
