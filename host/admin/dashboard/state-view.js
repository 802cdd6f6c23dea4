// A key's value and timers. They are read from the changelog, so only when the operator asks.

import { get } from "./api.js";
import { el, set } from "./dom.js";
import { Fetched } from "./fetched.js";
import { compact, duration } from "./format.js";
import { redraw } from "./signals.js";
import { card, checkbox, data, facts, field, form, select, time } from "./widgets.js";

/** @import {Processor} from "./processor.js" */
/** @import {Cell} from "./types.js" */

export class StateView {
  /** @type {Fetched<Cell[]>} */
  #cells = new Fetched();

  /** @param {Processor} p */
  constructor(p) {
    this.p = p;
  }

  open() {
    this.#cells.forget();
  }

  draw() {
    const topics = [...new Set(this.p.partitions.map(({ topic }) => topic))].sort();
    const controls = form(
      "submit",
      ({ key, base64, topic, partition }) => {
        const query = { key, base64: base64 === "on", topic, partition: partition || undefined };
        this.#cells.forget();
        this.#cells.load(() => get(`${this.p.route}/state`, query));
        redraw();
      },
      field("Key", { name: "key", required: true }),
      topics.length > 1 &&
        select(
          "Topic",
          "topic",
          topics.map((topic) => [topic]),
        ),
      field("Partition (optional, quicker)", { name: "partition", type: "number", min: 0 }),
      checkbox("The key is in base64", "base64"),
      el("button.primary", "Look up"),
    );
    const { value, loading, error } = this.#cells;
    const found = el(
      "div.stack",
      (loading || error) && this.#cells.placeholder(),
      value?.length === 0 && el("p.empty", "This key has no state and no timers."),
      ...(value ?? []).map(cell),
    );
    const kib = compact(this.p.total((status) => status.state_bytes ?? 0) / 1024);
    const size = el("span.quiet", `The hosts' stores hold ${kib} KiB`);
    return [card("A key's state", [size], controls, set(found, { role: "status" }))];
  }
}

/** @param {Cell} cell */
function cell({ topic, partition, value, written, timers }) {
  const each = Object.entries(timers).map(([name, at]) => {
    const seconds = (Date.parse(at) - Date.now()) / 1000;
    const wait = seconds < 0 ? `${duration(-seconds)} ago` : `in ${duration(seconds)}`;
    // A figure that changes each second would be read out each second.
    const left =
      Number.isFinite(seconds) && set(el("span.quiet", ` (${wait})`), { "aria-hidden": true });
    return el("div", el("code.key", name), " at ", time(at), left);
  });
  return el(
    "div.listing",
    facts(
      ["Partition", el("code", `${topic}/${partition}`)],
      ["Written", time(written)],
      ["Value", data(value)],
      ["Timers", each.length > 0 ? el("div", ...each) : data(null)],
    ),
  );
}
