// Dead letters, of a processor with a database and of one with state.

import assert from "node:assert/strict";
import { ask, audit, button, card, cell, confirm, dialog, fact, given } from "./browser.mjs";
import { open, page, reads, refreshes, requests, result, rows, run } from "./browser.mjs";
import { shows, signIn } from "./browser.mjs";

const [reasons, letters] = [card("By reason"), card("Letters")];
const keys = cell(rows(letters), "Key");
const openLetter = (row) => row.getByRole("link", { name: "Open" }).click();

/** Searches with just these fields filled. */
async function search(fields) {
  await button("Clear").click();
  for (const [label, value] of Object.entries(fields)) {
    const field = card("Find dead letters").getByLabel(label, { exact: true });
    if (["Kind", "Redriven"].includes(label)) await field.selectOption({ label: value });
    else await field.fill(value);
  }
  await button("Search").click();
}

async function theDatabaseIsShown() {
  await shows(fact(card("Database"), "Connections in use"), /^\d of 8$/);
  // Each dead letter was stored in the database first.
  await shows(fact(card("Database"), "Transactions"), /^[1-9]/);
  await audit("database");
}

async function lettersAreCountedAndFiltered() {
  await open("Dead letters");
  await reads(cell(rows(reasons), "Letters"), "30", "2", "1");
  await reads(cell(rows(reasons).first(), "Reason"), "refused order #");
  await shows(letters, "1–25 of 33");
  await audit("letters");
  const reading = () => requests.filter((request) => request.includes("/dlq")).length;
  const before = reading();
  await refreshes(2);
  assert.equal(reading(), before, "dead letters are never polled");

  await search({ Key: "order-7" });
  await reads(keys, "order-7");
  await search({ Kind: "trap" });
  await reads(keys, "trap", "trap");
  await search({ "Reason contains": "ONERROR" });
  await reads(keys, given.html);
  await search({ Since: new Date(given.beforeTheLast).toISOString() });
  await reads(keys, given.html);
  await search({ Until: "1h" });
  await shows(reasons, "No dead letter matches");
  await search({ Since: "teatime" });
  await shows(reasons, "Fix:");
}

async function oneIsReplayedAndRedriven() {
  await search({ Key: given.html });
  await reads(keys, given.html);
  await openLetter(rows(letters));
  const letter = card("Dead letter");
  await reads(fact(letter, "Key"), given.html);
  await reads(fact(letter, "Reason"), `refused ${given.html}`);
  await reads(fact(letter, "Value"), `!broken:reject=${given.html}`);
  await button("Replay").click();
  await shows(card("Replay"), `Verdict: rejectrefused ${given.html}`);
  await ask("fix the handler");
  await button("Replay").click();
  await shows(card("Replay"), /Verdict: ack.*Outputs, not produced.*"host":"fixed"/);
  await audit("letter");
  await button("Redrive").click();
  await confirm("Redrive 1 letter", "Redrove 1 letter.");
  await reads(fact(letter, "Redriven"), "redriven");
  await page.getByRole("link", { name: "Back to the list" }).click();
}

async function aReasonAndAFilterAreRedriven() {
  await search({ Redriven: "Already" });
  await reads(keys, given.html);
  await search({});
  await button("Redrive", rows(reasons).filter({ hasText: "refused order #" })).click();
  await shows(dialog, "Redrive 30 letters?");
  await ask("dead-letter one more order");
  await confirm("Redrive 30 letters", "Redrove 30 letters.");
  await search({ Redriven: "Not yet" });
  await reads(keys, "late", "trap", "trap");
  await search({ Kind: "trap" });
  await reads(keys, "trap", "trap");
  await button("Redrive all that match").click();
  await confirm("Redrive 2 letters", "Redrove 2 letters.");
  await reads(cell(rows(letters), "Redriven"), "redriven", "redriven");
  await button("Redrive all that match").click();
  await shows(result, "Nothing to redrive");
}

/** The handler rejects each again, so new letters that match arrive between the requests. */
async function aLargeRedriveTakesSeveralRequests() {
  await ask("dead-letter 10,050 more");
  await search({ "Reason contains": "for good" });
  await shows(letters, "These are the newest 500");
  await button("Redrive all that match").click();
  await confirm("Redrive 10,050 letters", "Redrove 10,050 letters.");
  // Sending a few again has to work among so many.
  await search({ Redriven: "Already", Kind: "trap" });
  await reads(keys, "trap", "trap");
  await button("Redrive all that match").click();
  await confirm("Redrive 2 letters", "Redrove 2 letters.");
}

async function stateIsLookedUp() {
  await open("bank", "State");
  const state = card("A key's state");
  const lookUp = async (key) => {
    await state.getByLabel("Key", { exact: true }).fill(key);
    await page.keyboard.press("Enter");
  };
  await lookUp("nobody");
  await shows(state, "This key has no state");
  await lookUp(given.html);
  await reads(fact(state, "Value"), "[1,250]");
  await shows(fact(state, "Timers"), /^250 at .*\(in \d+ min\)/);
  await audit("state");

  await open("Dead letters");
  await button("Redrive", rows(letters)).click();
  await shows(dialog, "go back to the source topic");
  await confirm("Redrive 1 letter", "Redrove 1 letter.");
}

async function theReadOnlyTokenOnlyReads() {
  await button("Sign out").click();
  await signIn(given.readToken);
  await open("main", "Dead letters");
  await openLetter(rows(letters).first());
  await fact(card("Dead letter"), "Value").waitFor();
  await reads(page.getByRole("button"), "Sign out");
  await page.goBack();
  await rows(reasons).first().waitFor();
  assert.equal(await page.getByRole("button", { name: "Redrive" }).count(), 0);
}

await run(async () => {
  await page.goto(given.url);
  await signIn();
  await open("main");
  await theDatabaseIsShown();
  await lettersAreCountedAndFiltered();
  await oneIsReplayedAndRedriven();
  await aReasonAndAFilterAreRedriven();
  await aLargeRedriveTakesSeveralRequests();
  await stateIsLookedUp();
  await theReadOnlyTokenOnlyReads();
});
