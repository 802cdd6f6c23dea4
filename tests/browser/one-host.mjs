// A first visit to a host with no fleet, whose processors fail, come and go.

import assert from "node:assert/strict";
import { ask, audit, button, card, cell, confirm, dialog, figure, given } from "./browser.mjs";
import { health, lacks, open, page, reads, refreshes, result, rows } from "./browser.mjs";
import { run, shows, signIn, tab } from "./browser.mjs";

const main = page.getByRole("main");
const title = page.getByRole("heading", { level: 2 });

async function signInBothWays() {
  await page.goto(given.url);
  for (const way of ["penstock dashboard", ".penstock/admin-token", "the dashboard's token"]) {
    await shows(main, way);
  }
  await signIn("not-the-token");
  await shows(main, "refused this token");
  await audit("sign-in");
  await signIn();
  await health.waitFor();
  await button("Sign out").click();
  await page.getByLabel("Token").waitFor();

  const link = await ask("print a link");
  await page.goto("about:blank");
  await page.goto(link);
  await health.waitFor();
  assert.equal(page.url(), given.url);
  await button("Sign out").click();
  await page.getByLabel("Token").waitFor();
  await page.goto(link);
  await shows(main, "This link has been used");
  assert.equal(page.url(), given.url);
  await signIn();
}

async function troubleShowsOnItsTab() {
  await open("main");
  await shows(health, "All is well");
  await shows(tab("broken"), "failed");
  await ask("block a record of other");
  await shows(tab("other"), "1 blocked");
  await reads(title, "main");
  await shows(health, "All is well");

  await open("Host");
  await shows(health, "broken: Failed on a");
  await shows(health, "other: 1 record blocked on a");
  await audit("host");
}

async function aFailedProcessorHasItsLag() {
  await open("broken");
  await shows(health, "outside the log");
  await reads(figure(card("Lag"), "by commits"), "unknown");
  await ask("commit 40 records before the end");
  await reads(figure(card("Lag"), "by commits"), "40");
  await reads(figure(card("Lag"), "age of the oldest"), "unknown");
  await audit("failed");
  await open("Partitions");
  await reads(cell(rows(card("Partitions")), "State"), "no owner");

  await open("waiting");
  await shows(card("Who owns what"), "This host has no partitions");
  await shows(health, given.missing);
  await reads(figure(card("Lag"), "records"), "unknown");
}

async function aRemovedProcessorStaysInView() {
  await open("other", "Held-up records");
  await ask("remove other");
  await shows(tab("other"), "removed");
  await shows(main, "It has been removed");
  await refreshes(1);
  await reads(title, "other");
  assert.equal(page.url(), `${given.url}#/other/held`);
}

async function anErrorGoesWithItsCause() {
  await open("main");
  await ask("break the configuration");
  await shows(health, "Host a refused a reload");
  await ask("change what needs a restart");
  await lacks(health, "refused a reload");
  await shows(health, "Host a needs a restart");

  await button("Pause").click();
  await dialog.waitFor();
  await page.context().setOffline(true);
  await shows(page.getByRole("banner"), "disconnected");
  await confirm("Pause", "The host does not answer");
  await page.context().setOffline(false);
  await shows(page.getByRole("banner"), "live");
  assert.equal(await result.count(), 0);

  await ask("stop the host");
  await shows(page.getByRole("alert"), "What is shown is from");
  await shows(health, "The present state is unknown");
  await audit("disconnected");
}

await run(async () => {
  await signInBothWays();
  await troubleShowsOnItsTab();
  await aFailedProcessorHasItsLag();
  await aRemovedProcessorStaysInView();
  await anErrorGoesWithItsCause();
});
