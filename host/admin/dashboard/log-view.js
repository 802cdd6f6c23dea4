// What the handler has logged of late, on all hosts.

import { POLL_PATIENCE_MS, get } from "./api.js";
import { el } from "./dom.js";
import { Fetched } from "./fetched.js";
import { PagedTable, withKeys } from "./table.js";
import { badge, card, excerpt, field, form, select, time } from "./widgets.js";

/** @import {Processor} from "./processor.js" */
/** @import {Column} from "./table.js" */
/** @import {LogEntry} from "./types.js" */
/** @import {Tone} from "./widgets.js" */

const INTERVAL_MS = 2000;
const LEVELS = ["debug", "info", "warn", "error"];
/** @type {Record<string, Tone>} */
const TONES = { error: "bad", warn: "warn", info: "blue" };
/** @type {Column<LogEntry>[]} */
const COLUMNS = [
  ["When", "medium", ({ at }) => time(at)],
  ["Level", "short", ({ level }) => badge(TONES[level] ?? "quiet", level)],
  ["Message", "rest", ({ message }) => excerpt(message)],
  ["Record", "long", ({ record }) => record !== null && el("code", record)],
  ["Host", "short", ({ host }) => host],
];

export class LogView {
  /** @type {Fetched<LogEntry[]>} */
  #lines = new Fetched();
  /** @type {PagedTable<LogEntry & {key: string}>} */
  #table = new PagedTable(50, ({ key }) => key);
  /** @type {Record<string, string>} */
  #filter = { text: "", level: "debug" };

  /** @param {Processor} p */
  constructor(p) {
    this.p = p;
  }

  poll() {
    this.#lines.keepFresh(INTERVAL_MS, () => get(`${this.p.route}/logs`, {}, POLL_PATIENCE_MS));
  }

  draw() {
    const [all, { text, level }] = [this.#lines.value ?? [], this.#filter];
    const wanted = withKeys(all).filter(
      (line) =>
        LEVELS.indexOf(line.level) >= LEVELS.indexOf(level) &&
        [line.message, line.record, line.host].join(" ").toLowerCase().includes(text.toLowerCase()),
    );
    this.#table.arrange(wanted.reverse());
    const filters = form(
      "input",
      (values) => {
        this.#filter = values;
        this.#table.turnTo(0);
      },
      field("Filter", { name: "text", type: "search", value: text }),
      select(
        "Lowest level",
        "level",
        LEVELS.map((it) => [it]),
        level,
      ),
    );
    const none = all.length > 0 ? "No line matches." : "The handler has logged nothing.";
    return [
      card(
        "The handler's log",
        [el("span.quiet", "The last 200 lines, newest first")],
        filters,
        this.#lines.placeholder() || this.#table.draw(COLUMNS) || el("p.empty", none),
      ),
    ];
  }
}
