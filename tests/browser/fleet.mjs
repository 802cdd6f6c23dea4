// The figures of two hosts, and the changes that reach both.

import assert from "node:assert/strict";
import { ask, audit, button, card, cell, confirm, dialog, eventually, fact } from "./browser.mjs";
import { figure, given, health, lacks, open, page, reads, requests, rows } from "./browser.mjs";
import { result, run, shows, signIn, tab } from "./browser.mjs";

const totals = card("Since the hosts started");
const lag = card("Lag");

async function seconds(element) {
  const [, number, unit] = (await element.textContent()).match(/^([\d.]+) (ms|s)$/);
  return Number(number) / (unit === "ms" ? 1000 : 1);
}

/** The slowest of under a hundred calls is their 99th percentile, however loaded the machine is. */
async function theP99IsThatOfTheHosts() {
  await reads(figure(card("Throughput"), "finished/s"), "0");
  await ask("make 40 calls of 110 ms");
  const recent = await eventually(() => seconds(figure(card("Latency"), "call")));
  await reads(fact(totals, "Finished"), "40");
  const histograms = await ask("give the histograms");
  const bounds = histograms[0].bounds_seconds;
  const slowest = Math.max(...histograms.map(({ counts }) => counts.findLastIndex(Boolean)));
  const [low, high] = [bounds[slowest - 1], bounds[slowest]];
  // The page rounds to two digits or more.
  const isBetween = (value, from, to) => value >= from * 0.97 && value <= to * 1.03;
  const overall = await seconds(fact(totals, "99th percentile"));
  assert.ok(isBetween(overall, low, high), `${overall} is not in ${low} to ${high}`);
  assert.ok(isBetween(recent, 0.11 / 1.2, high), `${recent} is not in 0.11 to ${high}`);

  const exact = await page.evaluate(async (bounds_seconds) => {
    const { quantile } = await import("./quantile.js");
    const calls = (count, time) => {
      const counts = Array(bounds_seconds.length + 1).fill(0);
      counts[bounds_seconds.findIndex((bound) => bound >= time)] = count;
      return { bounds_seconds, counts };
    };
    const hosts = [[calls(1000, 0.11)], [calls(980, 0.001), calls(15, 0.11), calls(5, 3)]];
    return hosts.map((histograms) => quantile(0.99, histograms));
  }, bounds);
  for (const p99 of exact) assert.ok(Math.abs(p99 - 0.11) <= 0.11 / 5, `${p99} for 110 ms`);
}

/** Host a finishes 10 records a second and b 100, but b reports every other second, and restarts. */
async function ratesAreEachHostsOwn() {
  const rates = await page.evaluate(async () => {
    const history = new (await import("./history.js")).History();
    const none = { bounds_seconds: [], counts: [] };
    const share = (host, run, second, finished) => {
      const totals = { finished, retries: 0, rejects: 0 };
      const status = { totals, call_latency: none, end_to_end_latency: none, database: null };
      return { host, run, at: second * 1000, status };
    };
    for (let second = 0; second < 10; second++) {
      const last = second - (second % 2);
      const b = share("b", last < 4 ? "b1" : "b2", 500 + last, 100 * (last % 4));
      const a = share("a", "a1", second, 10 * second);
      history.add(second < 8 ? [a, b] : [a], 0, second * 1000);
    }
    return history.samples.map(({ finished }) => finished);
  });
  assert.deepEqual(rates, [null, null, 110, 110, null, null, 110, 110, 10, 10]);
}

async function aCanaryIsScoredOverAllHosts() {
  const { first, second, score } = await ask("try a canary");
  await open("Versions");
  await shows(card("Canary"), `${second} has 50% of the keys`);
  await shows(card("Canary"), score);
  await audit("versions");
  await button("Roll back").click();
  await shows(dialog, `back from ${second} to ${first}?`);
  await confirm("Roll back", `Rolled back from ${second} to ${first}.`);
  await card("Canary").waitFor({ state: "detached" });

  await ask("try a canary");
  await button("Promote").click();
  await confirm("Promote", `Switched from ${first} to ${second}.`);
  await shows(rows(card("Versions")), new RegExp(`^${second}.*running on a and b`));

  // The dialog names a version that someone else then replaces.
  await button("Roll back", card("Versions")).click();
  await shows(dialog, `back from ${second} to ${first}?`);
  const third = await ask("deploy a third version");
  await confirm("Roll back", "Fix:");
  await shows(rows(card("Versions")), new RegExp(`^${third}.*running on a and b`));
  await button("Roll back").click();
  await confirm("Roll back", `Rolled back from ${third} to ${second}.`);
  await open("Overview");
  assert.equal(await result.count(), 0);
}

async function flowControlIsShown() {
  await reads(fact(card("Flow control"), "Rate limit"), "50/s for each host");
  await reads(fact(card("Flow control"), "Breaker"), "closed");
  await eventually(async () => {
    await ask("send a burst of one key");
    const hot = card("Hot keys").filter({ hasText: given.html });
    await hot.waitFor({ timeout: 2000 });
  });
  await reads(figure(lag, "records to go"), "0");
  await audit("overview");
}

async function aDoubleClickPauses() {
  await button("Pause").dblclick();
  await dialog.getByLabel("Reason").fill(given.html);
  await button("Pause", dialog).dblclick();
  await shows(result, "Paused main.");
  await shows(tab("main"), "paused");
  await shows(health, /Paused by Ada on .*\d\d:\d\d/);
  await shows(health, given.html);
  await button("Pause").waitFor({ state: "detached" });
  assert.deepEqual(await ask("say which hosts are paused"), [true, true]);
  const switches = requests.filter((request) => /pause$|resume$/.test(request));
  assert.deepEqual(switches, ["POST /api/v1/processors/main/pause"]);
}

async function lagHasAnAgeAndAnOutlook() {
  await ask("send 50,000 records that are an hour old");
  await reads(figure(lag, "records to go"), "50,000");
  await shows(figure(lag, "age of the oldest"), /^6\d min$/);
  await shows(lag, "Not shrinking");
  await audit("paused");
  await button("Resume").click();
  await shows(dialog, given.html);
  await confirm("Resume", "Resumed main.");
  await shows(lag, /Caught up in ~\d/);
  await lacks(health, "Paused by");
}

async function troubleOfOneHostIsNamed() {
  await ask("make every call on a fail");
  await shows(health, "The breaker is open on a");
  await reads(fact(card("Flow control"), "Breaker"), "open on a");
  await ask("put a stray record among the statuses");
  await shows(health, "Host b has ignored 1 fleet message");
  await ask("give a one more processor");
  await open("extra");
  await shows(health, "Host b does not have this processor");
  await open("main");
  await ask("kill b");
  await shows(health, "Host b is silent");
  await shows(page.getByRole("main"), "not counted, as silent: b");
  await reads(cell(rows(card("Who owns what")), "Host"), "a");
  await button("Pause").click();
  await confirm("Pause", "Host b is silent. It takes the change up when it is back.");
  await open("Fleet");
  await shows(rows(card("Hosts")), /^bsilent for/);
  await audit("silent");
}

await run(async () => {
  await page.goto(given.url);
  await signIn(given.token, "Ada");
  await open("main");
  await shows(health, "All is well");
  const owners = rows(card("Who owns what"));
  await reads(cell(owners, "Host"), "a", "b");
  await reads(cell(owners, "Partitions"), ...given.owned.map((numbers) => numbers.join("")));
  await theP99IsThatOfTheHosts();
  await ratesAreEachHostsOwn();
  await aCanaryIsScoredOverAllHosts();
  await flowControlIsShown();
  await aDoubleClickPauses();
  await lagHasAnAgeAndAnOutlook();
  await troubleOfOneHostIsNamed();
});
