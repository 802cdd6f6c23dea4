// What the page knows of the fleet. A host with no `[fleet]` is a fleet of one.

import { Processor } from "./processor.js";
import { button } from "./widgets.js";

/** @import {Overview} from "./types.js" */

export class Fleet {
  /** @type {Map<string, Processor>} A removed one stays, so that its tab can say so. */
  processors = new Map();
  /** Why the last poll failed, if it did. */
  outage = "";
  heardAt = Date.now();

  /** @param {Overview} overview */
  constructor(overview) {
    this.overview = overview;
  }

  /** @param {Overview} overview */
  update(overview) {
    [this.overview, this.outage, this.heardAt] = [overview, "", Date.now()];
    for (const status of overview.hosts.flatMap((host) => host.status.processors)) {
      if (!this.processors.has(status.name)) {
        this.processors.set(status.name, new Processor(status));
      }
    }
    for (const processor of this.processors.values()) processor.update(overview);
  }

  /** The host that answers this page. */
  get serving() {
    return this.overview.hosts.find(({ status }) => status.host === this.overview.served_by);
  }

  /**
   * A button that changes something, or nothing for the token that can only read.
   * @param {string} label
   * @param {() => unknown} press
   * @param {string | false} [whyNot]
   */
  control(label, press, whyNot = false) {
    if (!this.overview.can_change) return false;
    return button(label, press, this.outage ? "The host does not answer." : whyNot);
  }
}
