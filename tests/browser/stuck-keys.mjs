// Finding and fixing stuck keys. The page comes from host a, and all of them are on host b.

import assert from "node:assert/strict";
import { ask, audit, button, card, cell, confirm, dialog, figure, given } from "./browser.mjs";
import { hasFocus, health, leaveTable, open, page, reads, refreshes } from "./browser.mjs";
import { result, rows, run, shows, signIn } from "./browser.mjs";

const held = card("Held-up records");
const keys = rows(held).locator(".key");
const rowOf = (key) => rows(held).filter({ has: page.getByText(key, { exact: true }) });

async function theReadOnlyTokenHasNoControls() {
  await signIn(given.readToken);
  await shows(page.getByRole("main"), "This view is read-only");
  await open("main", "Held-up records");
  await reads(keys, given.html);
  await reads(page.getByRole("button"), "Sign out");
  await audit("read-only");
  await open("Versions");
  await reads(page.getByRole("button"), "Sign out");
  await open("Fleet");
  await button("Sign out").click();
}

async function oneActionDealsWithAKey() {
  await shows(health, "main: 1 record blocked on b");
  await shows(health, `${given.html}: refused ${given.html}`);
  await shows(rows(card("Hosts")), "aserves this page");
  await audit("fleet");
  await health.getByRole("link", { name: "See held-up records" }).click();
  const row = rowOf(given.html);
  await shows(row, "on b");
  await reads(cell(row, "Last error"), `refused ${given.html}`);
  await reads(cell(row, "Behind it"), "299");
  await audit("held");

  await button("Retry", row).click();
  await shows(result, "Retried 1 record.");
  await shows(cell(row, "State"), /blocked.*2 failed/);

  // By keyboard alone.
  await button("Retry", row).focus();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await shows(dialog, "299 later records of this key");
  assert.ok(await hasFocus(button("Cancel", dialog)));
  await audit("confirmation");
  await page.keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });
  assert.ok(await hasFocus(button("Dead-letter", row)));
  for (const key of ["Enter", "Tab", "Tab"]) await page.keyboard.press(key);
  assert.ok(await hasFocus(button("Dead-letter all 300 of this key", dialog)));
  await page.keyboard.press("Enter");
  await shows(result, "Dead-lettered 300 records.");
  await shows(held, "Nothing is held up");
  await leaveTable();
  await reads(keys);
}

async function rowsAndFocusStayPut() {
  await ask("block two");
  await reads(keys, "first", "second");
  const skip = button("Skip", rowOf("second"));
  await skip.focus();
  const place = await skip.boundingBox();
  await ask("block one in an earlier partition");
  await reads(keys, "first", "second", "early");
  await refreshes(2);
  assert.ok(await hasFocus(skip));
  assert.deepEqual(await skip.boundingBox(), place);
  await leaveTable();
  await reads(keys, "early", "first", "second");

  // A row that is dealt with keeps its place too, so that the next does not slide under the pointer.
  await button("Skip", rowOf("early")).click();
  await confirm("Skip 1 record", "Skipped 1 record.");
  await shows(rowOf("early"), "not held now");
  await reads(keys, "early", "first", "second");
  await leaveTable();
  await reads(keys, "first", "second");
}

async function skipAllTakesWhatWasShown() {
  await button("Skip all").click();
  await shows(dialog, "Skip the 2 blocked records shown?");
  await ask("block fifty more");
  await shows(page.locator("nav"), "52 blocked");
  await confirm("Skip 2 records", "Skipped 2 records.");
  await leaveTable();
  await reads(keys, ...Array.from({ length: 50 }, (_, index) => `more-${index}`));
  await button("Dead-letter all").click();
  await confirm("Dead-letter 50 records", "Dead-lettered 50 records.");
  await shows(held, "Nothing is held up");
}

async function whatWasDoneIsShown() {
  await open("Overview");
  await shows(health, "All is well");
  await reads(figure(card("Lag"), "records to go"), "0");
  await open("Log");
  const line = rows(card("The handler's log")).filter({ hasText: given.html }).first();
  await reads(cell(line, "Host"), "b");
  await audit("log");
  await page.getByLabel("Filter").fill("no line has this");
  await shows(card("The handler's log"), "No line matches");
  await open("Who did what");
  await shows(rows(card("Who did what")), `Zoë ${given.html} skipped 2 `);
  await audit("actions");
}

async function aRemedyIsRefusedOnceThePartitionHasMoved() {
  await open("Held-up records");
  await ask("block one more");
  await button("Skip", rowOf("last")).click();
  await dialog.waitFor();
  await ask("stop b");
  await confirm("Skip 1 record", "Fix:");
  await leaveTable();
  await button("Dead-letter", rowOf("last").filter({ hasText: "on a" })).click();
  await confirm("Dead-letter 1 record", "Dead-lettered 1 record.");
}

await run(async () => {
  await page.goto(given.url);
  await theReadOnlyTokenHasNoControls();
  await signIn(given.token, `Zoë ${given.html}`);
  await oneActionDealsWithAKey();
  await rowsAndFocusStayPut();
  await skipAllTakesWhatWasShown();
  await whatWasDoneIsShown();
  await aRemedyIsRefusedOnceThePartitionHasMoved();
});
