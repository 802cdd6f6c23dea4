// Drives the dashboard as an operator would. `on_kafka::dashboard` prepares the host, runs this from
// the folder with Playwright, and stops the host when it reads "stop the host".

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { createRequire } from "node:module";

const [url, token, key, error] = process.argv.slice(2);
const { chromium } = createRequire(`${process.cwd()}/`)("playwright-core");
const browser = await chromium.launch({
  executablePath: execSync("command -v chromium").toString().trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
});
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
page.setDefaultTimeout(90_000);
const faults = [];
page.on("pageerror", (fault) => faults.push(fault.message));
page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
page.on("dialog", (dialog) =>
  dialog.type() === "confirm" ? dialog.accept() : faults.push("an alert"),
);

const shown = (text) => page.getByText(text).first().waitFor();
const click = (name) => page.getByRole("button", { name, exact: true }).click();
const shoot = (name) => page.screenshot({ path: `${name}.png`, fullPage: true });
const lag = page.locator("section", { hasText: "records to go" }).locator(".figure");

await page.goto(url);
await page.getByLabel("Token").fill("not-the-token");
await click("Sign in");
await shown("refused this token");
await shoot("sign-in");
await page.getByLabel("Token").fill(token);
await click("Sign in");

const row = page.getByRole("row").filter({ hasText: "blocked" });
await row.waitFor();
assert.equal(await row.getByRole("cell").nth(1).textContent(), key);
assert.equal(await row.getByRole("cell").nth(6).textContent(), error);
assert.equal(await page.locator("main img, main script, main b:not(.cell b)").count(), 0);
await lag.filter({ hasText: /^[1-9]/ }).waitFor();
await shoot("blocked");
await page.emulateMedia({ colorScheme: "dark" });
await shoot("blocked-dark");

await click("Dead-letter");
await shown("Nothing is held up");
await lag.filter({ hasText: /^0$/ }).waitFor();
// The dead letter was stored in the database first.
const database = page.locator("section", { hasText: "Connections in use" }).getByRole("cell");
assert.match(await database.nth(0).textContent(), /^\d of 8$/);
assert.match(await database.nth(3).textContent(), /^[1-9]/);

await shown("has 25% of the keys");
await click("Roll back");
await page.getByText("has 25% of the keys").waitFor({ state: "detached" });
await click("Pause");
await shown("paused");
await click("Resume");

await click("waiting");
await shown("This host has no partitions");
await page.setViewportSize({ width: 400, height: 800 });
await shoot("empty-narrow");
await page.setViewportSize({ width: 1280, height: 800 });

console.log("stop the host");
await shown("disconnected");
await shoot("disconnected");
await browser.close();
assert.deepEqual(faults, []);
