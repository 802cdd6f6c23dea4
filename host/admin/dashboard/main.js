// Asks for the fleet's status every second, and draws the view that the address names.

import { POLL_PATIENCE_MS, Unauthorized, explain, get } from "./api.js";
import { byId, el, update } from "./dom.js";
import { findings } from "./findings.js";
import { Fleet } from "./fleet.js";
import { fleetView } from "./fleet-view.js";
import { moment } from "./format.js";
import { processorTabs, sessionBar } from "./header.js";
import { ProcessorPage, absentProcessor } from "./processor-page.js";
import { clearResult, endOutage } from "./result.js";
import { currentRoute } from "./route.js";
import { askForToken, hasTicket, hasToken, useTicket } from "./session.js";
import { signals } from "./signals.js";

const INTERVAL_MS = 1000;
/** @type {Fleet | undefined} */
let fleet;
/** @type {ProcessorPage | undefined} of the processor in the address */
let page;
/** Only the latest poll may draw. */
let latest = 0;
let timer = 0;

async function poll() {
  const turn = ++latest;
  clearTimeout(timer);
  const answer = await get("fleet", {}, POLL_PATIENCE_MS).catch((error) => error);
  if (turn !== latest) return;
  if (answer instanceof Unauthorized) return signedOut(answer.message);
  timer = window.setTimeout(poll, INTERVAL_MS);
  if (answer instanceof Error) return disconnected(explain(answer));
  if (fleet?.outage) endOutage();
  fleet ??= new Fleet(answer);
  fleet.update(answer);
  update(byId("outage"));
  follow();
}

/** @param {string} why */
function disconnected(why) {
  const age = fleet ? ` What is shown is from ${moment(fleet.heardAt)}.` : "";
  const others = fleet?.overview.fleet ? " Any other host of the fleet serves this page too." : "";
  update(byId("outage"), el("p.notice.bad", `${why}${age} Trying again.${others}`));
  if (fleet) fleet.outage = why;
  draw();
}

/** @param {string} why */
function signedOut(why) {
  fleet = page = undefined;
  for (const id of ["tabs", "session", "outage", "view"]) update(byId(id));
  document.title = "Penstock";
  askForToken(why);
}

/** Opens the view that the address names, lets it fetch what it needs, and draws it. */
function follow() {
  const route = currentRoute();
  const processor = fleet?.processors.get(route.processor);
  if (page?.processor !== processor)
    page = fleet && processor && new ProcessorPage(fleet, processor);
  page?.follow(route);
  draw();
}

function draw() {
  if (!fleet) return;
  const [{ processor }, found] = [currentRoute(), findings(fleet)];
  const view = processor ? page?.draw(found) : fleetView(fleet, found);
  update(byId("tabs"), processorTabs(fleet, found, processor));
  update(byId("session"), ...sessionBar(fleet));
  update(byId("view"), view ?? absentProcessor(processor));
  byId("view").classList.toggle("stale", fleet.outage !== "");
  const alarm = fleet.outage ? "(disconnected) " : found.length > 0 ? `(${found.length}) ` : "";
  document.title = `${alarm}${processor ? `${processor} · ` : ""}Penstock`;
}

signals.addEventListener("redraw", draw);
signals.addEventListener("poll", poll);
window.addEventListener("hashchange", () => {
  if (hasTicket()) useTicket();
  clearResult();
  follow();
  window.scrollTo(0, 0);
});

if (hasTicket()) useTicket();
else if (hasToken()) poll();
else askForToken();
