// Tables. Their columns have fixed widths, so that a new figure moves nothing. Where there is no room,
// `tables.css` stacks each row's cells under their labels.

import { el, keyed, set } from "./dom.js";
import { count } from "./format.js";
import { redraw } from "./signals.js";
import { button } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/**
 * @template Row
 * @typedef {[title: string, width: Width, cell: (row: Row) => Child]} Column
 */
/** @typedef {"number" | "short" | "medium" | "long" | "rest" | "actions" | "remedies"} Width */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row, index: number) => string} keyOf
 */
export function table(columns, rows, keyOf) {
  const headings = columns.map(([title, width]) =>
    set(el(`th.${width}`, el("span", title)), { scope: "col" }),
  );
  const body = rows.map((row, index) => {
    const cells = columns.map(([title, width, cell]) =>
      set(el(`td.${width}`, cell(row)), { "data-label": title }),
    );
    return keyed(keyOf(row, index), el("tr", ...cells));
  });
  return el("table", el("thead", el("tr", ...headings)), el("tbody", ...body));
}

/**
 * A long table, a page at a time. While the pointer or the focus is in it, its rows keep their places:
 * new ones go to the end, and one that is gone stays as it last was.
 * @template Row
 */
export class PagedTable {
  static #made = 0;
  #id = `table-${PagedTable.#made++}`;
  #page = 0;
  #size;
  #keyOf;
  #total = 0;
  #isOutOfOrder = false;
  /** @type {Row[]} */
  #shown = [];
  /** @type {Set<string>} */
  #current = new Set();

  /**
   * @param {number} size rows on a page
   * @param {(row: Row) => string} keyOf
   */
  constructor(size, keyOf) {
    this.#size = size;
    this.#keyOf = keyOf;
  }

  /**
   * Takes all the rows, in order, and returns those that `draw` will show.
   * @param {Row[]} rows
   */
  arrange(rows) {
    const [size, keyOf] = [this.#size, this.#keyOf];
    const latest = new Map(rows.map((row) => [keyOf(row), row]));
    const isInUse = document.querySelector(`#${this.#id} tbody:is(:hover, :focus-within)`);
    const kept = isInUse ? this.#shown.map((row) => latest.get(keyOf(row)) ?? row) : [];
    const keptKeys = new Set(kept.map(keyOf));
    this.#page = Math.max(0, Math.min(this.#page, Math.ceil(rows.length / size) - 1));
    const page = rows.slice(this.#page * size, (this.#page + 1) * size);
    this.#shown = [...kept, ...page.filter((row) => !keptKeys.has(keyOf(row)))].slice(0, size);
    this.#isOutOfOrder = this.#shown.some((row, index) => row !== page[index]);
    [this.#total, this.#current] = [rows.length, new Set(latest.keys())];
    return this.#shown;
  }

  /** @param {Row} row */
  isGone(row) {
    return !this.#current.has(this.#keyOf(row));
  }

  /** @param {number} page counts from 0, which is also the place to start after a new filter */
  turnTo(page) {
    [this.#page, this.#shown] = [page, []];
    redraw();
  }

  /** @param {Column<Row>[]} columns */
  draw(columns) {
    if (this.#shown.length === 0) return false;
    const waits = this.#isOutOfOrder && "Rows keep their places until you leave the table.";
    const footer = el("div.pager", el("span.quiet", waits), this.#pager());
    const rows = table(columns, this.#shown, this.#keyOf);
    return keyed(this.#id, set(el("div", rows, footer), { id: this.#id }));
  }

  #pager() {
    const [page, total] = [this.#page, this.#total];
    if (total <= this.#size) return false;
    const [first, last] = [page * this.#size + 1, Math.min(total, (page + 1) * this.#size)];
    return el(
      "div.row.repeatable",
      el("span.quiet", `${count(first)}–${count(last)} of ${count(total)}`),
      button("Previous", () => this.turnTo(page - 1), page === 0 && "This is the first page."),
      button("Next", () => this.turnTo(page + 1), last === total && "This is the last page."),
    );
  }
}

/**
 * For rows that have no id. Each is known by its content, and by how many equal ones come before it.
 * @template {object} Row
 * @param {Row[]} rows
 */
export function withKeys(rows) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return rows.map((row) => {
    const content = JSON.stringify(row);
    seen.set(content, (seen.get(content) ?? 0) + 1);
    return { ...row, key: `${seen.get(content)} ${content}` };
  });
}
