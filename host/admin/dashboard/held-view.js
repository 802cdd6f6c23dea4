// The records that hold partitions up, on whichever host.

import { POLL_PATIENCE_MS, get } from "./api.js";
import { el } from "./dom.js";
import { Fetched } from "./fetched.js";
import { count, duration, plural, sum } from "./format.js";
import { FORGOTTEN } from "./partitions.js";
import { DEAD_LETTER, RETRY, SKIP, place, remedy } from "./remedies.js";
import { PagedTable } from "./table.js";
import { badge, card, excerpt, field, form, recordKey } from "./widgets.js";

/** @import {Fleet} from "./fleet.js" */
/** @import {Processor} from "./processor.js" */
/** @import {Held, Remedy} from "./remedies.js" */
/** @import {Column} from "./table.js" */
/** @import {HeldPartition} from "./types.js" */

/** In a fleet every host is asked, so this is polled less often than the status. */
const INTERVAL_MS = 1500;

export class HeldView {
  /** @type {Fetched<HeldPartition[]>} */
  #held = new Fetched();
  /** @type {PagedTable<Held>} */
  #table = new PagedTable(50, ({ at, record }) =>
    [at.host, at.topic, at.partition, record.offset].join(" "),
  );
  #filter = "";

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
    this.#filter = query.get("filter") ?? "";
    this.#held.forget();
    this.#held.load(this.#request);
  }

  poll() {
    this.#held.keepFresh(INTERVAL_MS, this.#request);
  }

  #request = () => get(`${this.p.route}/blocked`, {}, POLL_PATIENCE_MS);

  draw() {
    const partitions = this.#held.value ?? [];
    const all = partitions.flatMap((at) => at.records.map((record) => ({ at, record })));
    const rows = all.filter((row) => matches(row, this.#filter.trim())).sort(blockedFirst);
    const shown = this.#table.arrange(rows);
    // The buttons take what is on the screen as they are drawn, and never what has come since.
    const blocked = shown.filter((row) => row.record.state === "blocked" && !this.#whyNot(row));
    const none = blocked.length === 0 && "No blocked record is shown.";
    const forAll = this.#remedies().map((it) =>
      this.fleet.control(`${it.verb} all`, () => this.#apply(it, blocked, false), none),
    );
    const filter = form(
      "input",
      ({ text }) => {
        this.#filter = text;
        this.#table.turnTo(0);
      },
      field("Filter", {
        name: "text",
        type: "search",
        value: this.#filter,
        placeholder: "Key, error, host or topic/partition",
      }),
      el("div.row.end", ...forAll),
    );
    const unlisted = sum(partitions, (at) => at.unlisted);
    const isEmpty = this.#held.value !== undefined && rows.length === 0;
    const nothing =
      this.p.silent.length > 0
        ? "Nothing is held up on the hosts that are heard."
        : "Nothing is held up.";
    return [
      card(
        "Held-up records",
        [],
        filter,
        this.#held.placeholder() || this.#table.draw(this.#columns()),
        isEmpty && el("p.empty", all.length > 0 ? "No record matches." : nothing),
        unlisted > 0 &&
          el("p.quiet", `Not listed until these are dealt with: ${plural(unlisted, "record")}.`),
      ),
    ];
  }

  #remedies() {
    return this.p.canDeadLetter ? [RETRY, DEAD_LETTER, SKIP] : [RETRY, SKIP];
  }

  /** @param {Held} row */
  #whyNot(row) {
    if (this.#isUnheard(row)) return `Host ${row.at.host} does not answer.`;
    return this.#table.isGone(row) && "This record is not held up now.";
  }

  /** @param {Held} row */
  #isUnheard(row) {
    const now = (this.#held.value ?? []).filter(({ host }) => host === row.at.host);
    return row.at.ownership === null || now.some(({ ownership }) => ownership === null);
  }

  /**
   * @param {Remedy} which
   * @param {Held[]} rows
   * @param {boolean} offersKey
   */
  async #apply(which, rows, offersKey) {
    await remedy(this.p, which, rows, offersKey);
    await this.#held.load(this.#request);
  }

  /** @returns {Column<Held>[]} */
  #columns() {
    /** @param {Held} row */
    const state = (row) => {
      const { state, age_ms, failed_attempts } = row.record;
      const tone = state === "blocked" ? "bad" : "warn";
      return el(
        "div",
        this.#table.isGone(row) && !this.#isUnheard(row)
          ? badge("quiet", "not held now")
          : badge(tone, state),
        el("div.quiet", `${duration(age_ms / 1000)}, ${count(failed_attempts)} failed`),
      );
    };
    /** @param {Held} row */
    const key = ({ at, record }) =>
      el(
        "div",
        recordKey(record.key),
        el("div.quiet", `${place({ at, record })} on ${at.host}`),
        record.value !== null && el("div.quiet", excerpt(record.value)),
      );
    /** @param {Held} row */
    const buttons = (row) => {
      if (row.at.ownership === null) return el("span.quiet", "Its host does not answer.");
      const each = this.#remedies().map((it) => {
        const unfit = !it.fits(row.record.state) && `It is ${row.record.state} just now.`;
        const press = () => this.#apply(it, [row], true);
        return this.fleet.control(it.verb, press, this.#whyNot(row) || unfit);
      });
      return el("div.row", ...each);
    };
    /** @type {Column<Held>[]} */
    const columns = [
      ["Key and record", "rest", key],
      ["State", "medium", state],
      ["Last error", "rest", lastError],
      ["Behind it", "number", ({ record }) => count(record.behind)],
    ];
    if (this.fleet.overview.can_change) columns.push(["Remedies", "remedies", buttons]);
    return columns;
  }
}

/** @param {Held} row */
function lastError({ record }) {
  if (record.error !== null) return excerpt(record.error);
  return el("span.quiet", record.state === "blocked" ? FORGOTTEN : "–");
}

/**
 * @param {Held} a
 * @param {Held} b
 */
function blockedFirst(a, b) {
  return (
    Number(b.record.state === "blocked") - Number(a.record.state === "blocked") ||
    a.at.topic.localeCompare(b.at.topic) ||
    a.at.partition - b.at.partition ||
    a.record.offset - b.record.offset
  );
}

/**
 * @param {Held} row
 * @param {string} text
 */
function matches({ at, record }, text) {
  if (`${at.topic}/${at.partition}` === text) return true;
  const words = [at.topic, at.host, record.key, record.state, record.error].join(" ");
  return words.toLowerCase().includes(text.toLowerCase());
}
