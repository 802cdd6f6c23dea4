// The handler's versions and its canary, with Promote and Roll back.

import { post } from "./api.js";
import { confirm } from "./confirm.js";
import { el, set } from "./dom.js";
import { score } from "./findings.js";
import { names, version } from "./format.js";
import { act, unreached } from "./result.js";
import { table } from "./table.js";
import { badge, card, time } from "./widgets.js";

/** @import {Fleet} from "./fleet.js" */
/** @import {Processor} from "./processor.js" */
/** @import {Column} from "./table.js" */
/** @import {Canary, Switched, Version} from "./types.js" */

export class VersionsView {
  /**
   * @param {Processor} p
   * @param {Fleet} fleet
   */
  constructor(p, fleet) {
    this.p = p;
    this.fleet = fleet;
  }

  draw() {
    const [p, fleet] = [this.p, this.fleet];
    const { handler, versions } = p.status;
    const [canary, last] = [p.canary("canary"), p.canary("last_canary")];
    const [running, earlier] = [versions.at(-1)?.digest ?? handler, versions.at(-2)?.digest];
    const off = !fleet.serving?.status.api_deploys && "admin.api_deploys is off on this host.";
    const rollBack = fleet.control(
      "Roll back",
      () => earlier && this.#rollBack(running, earlier, "Every key goes to the earlier version."),
      off || (!earlier && "There is no earlier version."),
    );
    const rows = versions.toReversed();
    const ended = last?.state === "failed" ? "rolled itself back" : `was ${last?.state}`;
    return [
      canary && this.#canaryCard(canary, running, off),
      card(
        "Versions",
        [!canary && rollBack],
        !canary &&
          last &&
          el(
            last.state === "failed" ? "p.notice.warn" : "p.quiet",
            `The last canary, ${version(last.digest)}, ${ended.replace("-", " ")}. ${score(last)}`,
          ),
        rows.length > 0
          ? table(this.#columns(rows), rows, (it) => `${it.digest} ${it.deployed_at}`)
          : el("p.empty", "No handler is loaded yet."),
      ),
    ];
  }

  /**
   * @param {Canary} canary
   * @param {string} running
   * @param {string | false} off
   */
  #canaryCard(canary, running, off) {
    const end = "The canary ends, and its keys go back to the current version.";
    return card(
      "Canary",
      [
        this.fleet.control("Promote", () => this.#promote(canary, running), off),
        this.fleet.control("Roll back", () => this.#rollBack(canary.digest, running, end), off),
      ],
      el("p", el("code.key", version(canary.digest)), ` has ${canary.percent}% of the keys.`),
      set(el("progress"), {
        max: 100,
        value: canary.percent,
        "aria-label": "Its share of the keys",
      }),
      el("p.quiet", score(canary)),
    );
  }

  /**
   * @param {Version[]} rows newest first
   * @returns {Column<Version>[]}
   */
  #columns(rows) {
    /** @param {Version} row */
    const hosts = (row) => {
      // A version that was deployed twice has two rows.
      if (rows.find(({ digest }) => digest === row.digest) !== row) return false;
      const on = this.p.hostsWhere(({ handler }) => handler === row.digest);
      const tone = row === rows[0] ? "good" : "warn";
      return on.length > 0 && el("span", badge(tone, "running"), ` on ${names(on)}`);
    };
    return [
      [
        "Version",
        "medium",
        ({ digest }) => set(el("code.key", version(digest)), { title: digest }),
      ],
      ["From", "medium", ({ source }) => (source === "config" ? "configuration" : "deploy")],
      ["Since", "long", ({ deployed_at }) => time(deployed_at)],
      ["Hosts", "rest", hosts],
    ];
  }

  /**
   * @param {string} from
   * @param {string} to
   * @param {string} consequence
   */
  async #rollBack(from, to, consequence) {
    const question = `Roll ${this.p.name} back from ${version(from)} to ${version(to)}?`;
    if (!(await confirm(question, [el("p", consequence)], ["Roll back"]))) return;
    await act("Rolling back…", () => this.#switch("rollback", { from }, "Rolled back", from));
  }

  /**
   * @param {Canary} canary
   * @param {string} running
   */
  async #promote(canary, running) {
    const { digest } = canary;
    const question = `Give ${version(digest)} every key, in place of ${version(running)}?`;
    if (!(await confirm(question, [el("p", score(canary))], ["Promote"]))) return;
    await act("Promoting…", () => this.#switch("promote", { digest }, "Switched", running));
  }

  /**
   * @param {string} path
   * @param {object} request
   * @param {string} past
   * @param {string} from
   */
  async #switch(path, request, past, from) {
    /** @type {Switched} */
    const { versions, hosts } = await post(`${this.p.route}/${path}`, request);
    const to = version(versions.at(-1)?.digest ?? "");
    return { done: `${past} from ${version(from)} to ${to}.`, problems: unreached(hosts) };
  }
}
