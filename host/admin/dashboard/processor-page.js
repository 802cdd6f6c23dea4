// The frame around a processor's views: its name, its state, Pause, and a tab for each view.

import { ActionsView } from "./actions-view.js";
import { el, keyed, set } from "./dom.js";
import { count, names, plural } from "./format.js";
import { tab } from "./header.js";
import { HeldView } from "./held-view.js";
import { LetterView } from "./letter-view.js";
import { LettersView } from "./letters-view.js";
import { LogView } from "./log-view.js";
import { OverviewView } from "./overview-view.js";
import { PartitionsView } from "./partitions-view.js";
import { pauseControls } from "./pause.js";
import { address } from "./route.js";
import { StateView } from "./state-view.js";
import { VersionsView } from "./versions-view.js";
import { badge, link } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/** @import {Finding} from "./findings.js" */
/** @import {Fleet} from "./fleet.js" */
/** @import {Processor} from "./processor.js" */
/** @import {Route} from "./route.js" */
/** @import {Tone} from "./widgets.js" */
/**
 * A view keeps its filters for as long as its processor is shown.
 * @typedef {object} View
 * @property {(query: URLSearchParams) => void} [open] when the operator comes to it
 * @property {() => void} [poll] then, and after each status
 * @property {(found: Finding[]) => Child[]} draw
 */

/** @type {Map<string, new (p: Processor, fleet: Fleet) => View>} by section of the address */
const VIEWS = new Map(
  Object.entries({
    held: HeldView,
    partitions: PartitionsView,
    letters: LettersView,
    letter: LetterView,
    state: StateView,
    versions: VersionsView,
    log: LogView,
    actions: ActionsView,
  }),
);
/** @type {Record<string, Tone>} */
const TONES = { running: "good", failed: "bad", paused: "warn", stopped: "quiet" };

export class ProcessorPage {
  /** @type {Map<string, View>} */
  #views = new Map();
  #section = "";
  #opened = "";
  #fleet;

  /**
   * @param {Fleet} fleet
   * @param {Processor} processor
   */
  constructor(fleet, processor) {
    this.#fleet = fleet;
    this.processor = processor;
  }

  /** @param {Route} route */
  follow({ section, query }) {
    this.#section = VIEWS.has(section) ? section : "";
    if (this.processor.isRemoved) return;
    if (this.#opened !== `${section}?${query}`) {
      this.#opened = `${section}?${query}`;
      this.#view().open?.(query);
    }
    this.#view().poll?.();
  }

  /** @param {Finding[]} found */
  draw(found) {
    const [p, fleet] = [this.processor, this.#fleet];
    if (p.isRemoved) return absentProcessor(p.name, "It has been removed: no host runs it now.");
    const { group, protocol, exactly_once, broadcast } = p.status;
    const about = [
      `group ${group} (${protocol})`,
      exactly_once && "exactly once",
      broadcast && "broadcast",
      plural(p.shares.length, "host"),
      p.silent.length > 0 && `not counted, as silent: ${names(p.silent.map(({ host }) => host))}`,
    ];
    const title = el(
      "div.title",
      el("h2", p.name),
      ...stateBadges(p),
      el("span.quiet", about.filter(Boolean).join(" · ")),
      el("div.row.end", ...pauseControls(p, fleet)),
    );
    const view = keyed(this.#opened, el("div.stack", ...this.#view().draw(found)));
    return keyed(`/${p.name}`, el("div.stack", title, readOnlyNote(fleet), this.#tabs(), view));
  }

  #view() {
    const Kind = VIEWS.get(this.#section) ?? OverviewView;
    /** @type {View} */
    const view = this.#views.get(this.#section) ?? new Kind(this.processor, this.#fleet);
    this.#views.set(this.#section, view);
    return view;
  }

  #tabs() {
    const p = this.processor;
    const current = this.#section === "letter" ? "letters" : this.#section;
    const blocked = p.total((status) => status.blocked);
    /** @type {(section: string, ...label: Child[]) => Child} */
    const to = (section, ...label) => tab(address(p.name, section), section === current, ...label);
    const tabs = el(
      "nav.tabs",
      to("", "Overview"),
      to("held", "Held-up records ", blocked > 0 && badge("bad", count(blocked))),
      to("partitions", "Partitions"),
      p.canDeadLetter && to("letters", "Dead letters"),
      p.hasState && to("state", "State"),
      to("versions", "Versions ", p.status.canary && badge("violet", "canary")),
      to("log", "Log"),
      to("actions", "Who did what"),
    );
    return set(tabs, { "aria-label": `Views of ${p.name}` });
  }
}

/**
 * One badge if the hosts agree, and else one for each state with its number of hosts.
 * @param {Processor} p
 */
export function stateBadges(p) {
  const states = [...Map.groupBy(p.shares, ({ status }) => status.state)];
  if (states.length === 0) return [badge("warn", "silent")];
  return states.map(([state, { length }]) =>
    badge(TONES[state] ?? "blue", states.length > 1 ? `${length} ${state}` : state),
  );
}

/** @param {Fleet} fleet */
export function readOnlyNote(fleet) {
  if (fleet.overview.can_change) return false;
  return el("p.quiet", "This view is read-only. To change anything, sign in with the admin token.");
}

/** @param {string} name */
export function absentProcessor(name, why = "No host runs a processor of this name.") {
  const note = el("p.empty", `${why} `, link(address(""), "See what is running"));
  return keyed("absent", el("div.stack", el("div.title", el("h2", name)), el("div.card", note)));
}
