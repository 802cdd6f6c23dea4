// Who did what to the processor.

import { POLL_PATIENCE_MS, get } from "./api.js";
import { el } from "./dom.js";
import { Fetched } from "./fetched.js";
import { PagedTable, withKeys } from "./table.js";
import { card, time } from "./widgets.js";

/** @import {Processor} from "./processor.js" */
/** @import {Column} from "./table.js" */
/** @import {Action} from "./types.js" */

const INTERVAL_MS = 2000;
/** @type {Column<Action>[]} */
const COLUMNS = [
  ["When", "medium", ({ at }) => time(at)],
  ["What", "rest", ({ by, what }) => el("span", el("strong", by), ` ${what}`)],
  ["From", "long", ({ from }) => from ?? el("span.quiet", "the host itself")],
];

export class ActionsView {
  /** @type {Fetched<Action[]>} */
  #actions = new Fetched();
  /** @type {PagedTable<Action & {key: string}>} */
  #table = new PagedTable(50, ({ key }) => key);

  /** @param {Processor} p */
  constructor(p) {
    this.p = p;
  }

  poll() {
    const request = () => get(`${this.p.route}/actions`, {}, POLL_PATIENCE_MS);
    this.#actions.keepFresh(INTERVAL_MS, request);
  }

  draw() {
    this.#table.arrange(withKeys(this.#actions.value ?? []));
    const none = el("p.empty", "Nothing has been done to it yet.");
    return [
      card(
        "Who did what",
        [el("span.quiet", "The last 100 actions. Names are as given: nothing verifies them.")],
        this.#actions.placeholder() || this.#table.draw(COLUMNS) || none,
      ),
    ];
  }
}
