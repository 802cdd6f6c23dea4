// A thousand partitions, of which three are stuck.

import assert from "node:assert/strict";
import { ask, audit, button, card, cell, given, hasFocus, leaveTable, open } from "./browser.mjs";
import { page, reads, refreshes, rows, run, shows, signIn } from "./browser.mjs";

const partitions = card("Partitions");
const numbers = cell(rows(partitions), "Partition").locator("strong");
const firstPage = (...stuck) =>
  [...stuck, ...Array(50 - stuck.length).keys()].map((number) => String(number));

await run(async () => {
  await page.goto(given.url);
  await signIn();
  await open("main");
  await shows(card("Who owns what"), "all 500");
  await shows(card("Lag"), "Not shrinking");
  await audit("many-partitions");

  await open("Partitions");
  await shows(partitions, "1,000 partitions, 3 in trouble");
  await reads(numbers, ...firstPage(437, 702, 999));
  const reasons = [437, 702, 999].map((number) => `key-${number} refused in ${number}`);
  await reads(cell(rows(partitions), "Why"), ...reasons, ...Array(47).fill(""));
  await audit("partitions");

  // New trouble does not push the row under the pointer away.
  await rows(partitions).nth(10).hover();
  await ask("block partition 500");
  await shows(partitions, "4 in trouble");
  await reads(numbers, ...firstPage(437, 702, 999));
  await leaveTable();
  await reads(numbers, ...firstPage(437, 500, 702, 999));

  await button("Next").click();
  await shows(partitions, "51–100 of 1,000");
  await refreshes(1);
  await reads(numbers.first(), "46");
  assert.ok(await hasFocus(button("Next")));

  const filter = partitions.getByLabel("Filter");
  await filter.pressSequentially("8");
  await refreshes(1);
  await page.keyboard.type("12");
  await reads(numbers, "812");
  await filter.fill("refused in 7");
  await reads(numbers, "702");

  // On a phone, from the partition to its remedy.
  await page.setViewportSize({ width: 360, height: 740 });
  await partitions.getByRole("link", { name: "key-702" }).click();
  await reads(rows(card("Held-up records")).locator(".key"), "key-702");
  await button("Skip").click();
  await button("Skip 1 record").click();
  await shows(page.getByRole("navigation"), "3 blocked");
});
