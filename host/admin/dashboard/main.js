// Asks for the status every second, draws it, and carries out what is clicked.

import { Unauthorized, call } from "./api.js";
import { el, patch } from "./dom.js";
import { History } from "./history.js";
import * as panels from "./panels.js";

/** @import {Held, Processor, Status} from "./api.js" */

const INTERVAL_MS = 1000;
const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const view = byId("view");
/** @type {Map<string, History>} */
const histories = new Map();
let actionError = "";
/** Only the latest refresh may draw. */
let latest = 0;
let timer = 0;

/**
 * @param {string} tone
 * @param {string} word
 * @param {string[]} errors
 * @param {string[]} [warnings]
 */
function announce(tone, word, errors, warnings = []) {
  patch(byId("link"), [el(`span.badge.${tone}`, word)]);
  const notices = (/** @type {string[]} */ texts, /** @type {string} */ kind) =>
    texts.filter(Boolean).map((text) => el(`p.notice.${kind}`, text));
  patch(byId("notices"), [...notices(errors, "bad"), ...notices(warnings, "warn")]);
  view.inert = view.classList.toggle("stale", tone !== "good");
}

/**
 * @param {Status} status
 * @param {Processor} p
 * @param {Held[]} held
 */
function draw(status, p, held) {
  for (const processor of status.processors) {
    const history = histories.get(processor.name) ?? new History();
    history.add(processor);
    histories.set(processor.name, history);
  }
  byId("host").textContent = `${status.host} · ${status.version}`;
  const reload = status.reload_error ? `The last reload was refused: ${status.reload_error}` : "";
  announce(
    "good",
    "live",
    [actionError, p.error ?? "", reload],
    [
      p.breaker === "open"
        ? "The breaker is open: calls fail across many keys, so only probes run."
        : "",
      ...p.warnings.map((warning) => `${warning[0].toUpperCase()}${warning.slice(1)}.`),
      ...status.needs_restart.map((key) => `${key} has changed, and waits for a restart.`),
    ],
  );
  const samples = histories.get(p.name)?.samples ?? [];
  patch(view, [
    panels.overview(status.processors, p),
    panels.charts(samples),
    ...(p.database ? [panels.database(p.database, samples)] : []),
    panels.blocked(p, held),
    el("div.columns", panels.partitions(p), panels.versions(p, status.api_deploys)),
  ]);
}

/** @param {unknown} error */
function explain(error) {
  const unreachable = error instanceof TypeError || error instanceof DOMException;
  return error instanceof Error && !unreachable ? error.message : "The host does not answer.";
}

async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  try {
    /** @type {Status} */
    const status = await call("status");
    const p =
      status.processors.find(({ name }) => `#${name}` === location.hash) ?? status.processors[0];
    const held = p.partitions.length > 0 ? await call(`processors/${p.name}/blocked`) : [];
    if (turn !== latest) return;
    draw(status, p, held);
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof Unauthorized) return askForToken();
    announce("bad", "disconnected", [
      `${explain(error)} What is shown is out of date; trying again.`,
    ]);
  }
  timer = window.setTimeout(refresh, INTERVAL_MS);
}

function askForToken() {
  byId("refused").hidden = !sessionStorage.getItem("token");
  sessionStorage.removeItem("token");
  announce("quiet", "signed out", []);
  patch(view, []);
  byId("sign-in").hidden = false;
  byId("token").focus();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const input = /** @type {HTMLInputElement} */ (byId("token"));
  sessionStorage.setItem("token", input.value.trim());
  input.value = "";
  byId("sign-in").hidden = true;
  refresh();
});

view.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  /** @type {panels.Command} */
  const command = JSON.parse(target.dataset.command ?? "{}");
  if (command.confirm && !confirm(command.confirm)) return;
  actionError = "";
  if (command.select) location.hash = command.select;
  if (command.route) {
    await call(command.route, command.body).catch((error) => (actionError = explain(error)));
  }
  refresh();
});

refresh();
