// Every partition with its owner, trouble first.

import { el } from "./dom.js";
import { compact, count, duration, plural } from "./format.js";
import { isInTrouble } from "./partitions.js";
import { address } from "./route.js";
import { PagedTable } from "./table.js";
import { badge, card, excerpt, field, form, link, recordKey, select } from "./widgets.js";

/** @import {Partition} from "./partitions.js" */
/** @import {Processor} from "./processor.js" */
/** @import {Column} from "./table.js" */

const ORDERS = [
  ["trouble", "Trouble first"],
  ["lag", "Most lag first"],
];

export class PartitionsView {
  /** @type {PagedTable<Partition>} */
  #table = new PagedTable(50, ({ id }) => id);
  /** @type {Record<string, string>} */
  #filter = { text: "", host: "", order: "trouble" };

  /** @param {Processor} p */
  constructor(p) {
    this.p = p;
  }

  /** @param {URLSearchParams} query */
  open(query) {
    this.#filter = { text: "", host: query.get("host") ?? "", order: "trouble" };
  }

  draw() {
    const [all, { text, host, order }] = [this.p.partitions, this.#filter];
    const rows = all.filter((at) => (!host || at.host === host) && matches(at, text.trim()));
    if (order === "lag") rows.sort((a, b) => (b.lag ?? Infinity) - (a.lag ?? Infinity) || 0);
    this.#table.arrange(rows);
    const hosts = new Set([...all.map((at) => at.host ?? ""), host].filter(Boolean).sort());
    const filters = form(
      "input",
      (values) => {
        this.#filter = values;
        this.#table.turnTo(0);
      },
      field("Filter", {
        name: "text",
        type: "search",
        placeholder: "Number, topic, key or reason",
      }),
      select("Host", "host", [["", "Any"], ...[...hosts].map((it) => [it])], host),
      select("Order", "order", ORDERS, order),
    );
    const troubled = count(all.filter(isInTrouble).length);
    const none = all.length > 0 ? "No partition matches." : "No host has a partition of it.";
    return [
      card(
        "Partitions",
        [el("span.quiet", `${plural(all.length, "partition")}, ${troubled} in trouble`)],
        filters,
        this.#table.draw(this.#columns()) || el("p.empty", none),
      ),
    ];
  }

  /** @returns {Column<Partition>[]} */
  #columns() {
    /** @param {Partition} at */
    const state = (at) =>
      this.#table.isGone(at) ? badge("quiet", "no longer listed") : badge(at.tone, at.word);
    /** @param {Partition} at */
    const why = (at) => {
      if (at.reason === undefined) return false;
      const held = address(this.p.name, "held", { filter: `${at.topic}/${at.partition}` });
      if (at.key === undefined) {
        return el("div", at.reason, " ", at.word.endsWith("blocked") && link(held, "See it"));
      }
      return el("div", link(held, recordKey(at.key)), " ", excerpt(at.reason));
    };
    return [
      ["Partition", "long", (at) => el("code", `${at.topic}/`, el("strong", String(at.partition)))],
      ["Host", "short", (at) => at.host ?? "–"],
      ["State", "medium", state],
      ["Why", "rest", why],
      ["Lag", "number", (at) => (at.lag === null ? "unknown" : compact(at.lag))],
      ["Behind by", "number", (at) => (at.lagMs === null ? "unknown" : duration(at.lagMs / 1000))],
      ["Committed", "number", (at) => String(at.committed ?? "–")],
    ];
  }
}

/**
 * A number means that partition, and not every text that has those digits.
 * @param {Partition} at
 * @param {string} text
 */
function matches(at, text) {
  if (/^\d+$/.test(text)) return at.partition === Number(text) || at.key === text;
  const words = [at.id, at.host, at.word, at.key, at.reason].join(" ");
  return words.toLowerCase().includes(text.toLowerCase());
}
