// What the dashboard's tests share. `on_kafka::dashboard` sets hosts up, and runs a script of this
// folder from the one that has Playwright and axe-core. Screenshots are left there.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(`${process.cwd()}/`);
/** It only bounds a failure: nothing is timed by it. */
const PATIENCE_MS = 90_000;
const DESKTOP = { width: 1280, height: 900 };
const PHONE = { width: 360, height: 740 };

/** What the Rust test passes: `url`, `token`, and whatever else its script needs. */
export const given = JSON.parse(process.argv[2]);

const browser = await require("playwright-core").chromium.launch({
  executablePath: execSync("command -v chromium").toString().trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
});
export const page = await browser.newPage({ viewport: DESKTOP });
page.setDefaultTimeout(PATIENCE_MS);

const faults = [];
/** Each request to the API so far, as its method and its path. */
export const requests = [];
page.on("pageerror", (fault) => faults.push(fault.stack));
page.on("dialog", (dialog) => faults.push(`an alert: ${dialog.message()}`));
page.on(
  "console",
  (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()),
);
page.on("request", (request) => {
  if (!request.url().startsWith(given.url)) faults.push(`a request to ${request.url()}`);
  requests.push(`${request.method()} ${new URL(request.url()).pathname}`);
});

const input = createInterface({ input: process.stdin });
const answers = input[Symbol.asyncIterator]();

/** Has the Rust test do something to the hosts or to Kafka, and returns its answer. */
export async function ask(step) {
  console.log(step);
  return JSON.parse((await answers.next()).value);
}

/** Runs the steps. If one fails, what the page then says goes into the test's output. */
export async function run(steps) {
  try {
    await steps();
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, page.url(), await page.locator("body").innerText());
    throw error;
  } finally {
    input.close();
    await browser.close();
  }
}

export const card = (name) => page.getByRole("region", { name, exact: true });
export const rows = (within) => within.locator("tbody tr");
export const cell = (row, label) => row.locator(`td[data-label="${label}"]`);
export const button = (name, within = page) => within.getByRole("button", { name, exact: true });
export const dialog = page.getByRole("dialog");
export const health = card("Health");
export const result = page.locator("#result > div");

/** The value beside a name, in a list of facts. */
export const fact = (within, name) => within.locator(`.facts > [data-key="${name}"] > dd`);

/** The large number above a label. */
export const figure = (within, label) =>
  within.locator(".figure", { hasText: label }).locator("strong");

export const tab = (name) =>
  page.getByRole("navigation").getByRole("link", { name: new RegExp(`^${name}\\b`) });

/** Goes through these tabs, as from a processor to one of its views. */
export async function open(...names) {
  for (const name of names) {
    await tab(name).click();
    await tab(name).and(page.locator("[aria-current]")).waitFor();
  }
}

export async function signIn(token = given.token, name = "") {
  await page.getByLabel("Token").fill(token);
  await page.getByLabel("Your name").fill(name);
  await button("Sign in").click();
}

/** Repeats a check until it passes, and fails with its last error. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

export const shows = (within, text) => within.filter({ hasText: text }).first().waitFor();

export const lacks = (within, text) =>
  within.filter({ hasText: text }).waitFor({ state: "detached" });

/** Waits until the elements have exactly these texts. */
export const reads = (elements, ...texts) =>
  eventually(async () => assert.deepEqual(await elements.allTextContents(), texts));

/** Waits until the page has drawn this many further statuses. */
export async function refreshes(times) {
  // It asks for the next only once it has drawn the last.
  for (let seen = 0; seen <= times; seen++) await page.waitForRequest("**/api/v1/fleet");
}

export const hasFocus = (element) => element.evaluate((it) => it.matches(":focus"));

/** Takes the pointer and the focus out of any table, which then sorts itself again. */
export const leaveTable = () => page.getByRole("heading", { level: 1 }).click();

/** Presses a button of the open dialog, and waits for the result. */
export async function confirm(label, outcome) {
  await button(label, dialog).click();
  await shows(result, outcome);
}

/**
 * Checks what is on the screen: axe-core finds nothing serious in light or in dark, nothing runs off a
 * phone's screen, and no text has become an element.
 */
export async function audit(name) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(require("axe-core").source);
  const look = async (variant, options) => {
    const { violations } = await page.evaluate((it) => globalThis.axe.run(it), {
      resultTypes: ["violations"],
      ...options,
    });
    const grave = violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      );
    assert.deepEqual(grave, [], `${name}, ${variant}`);
  };
  const shoot = (variant) => page.screenshot({ path: `${name}-${variant}.png`, fullPage: true });
  await look("light");
  await shoot("light");
  await page.emulateMedia({ colorScheme: "dark" });
  await look("dark");
  await page.setViewportSize(PHONE);
  assert.deepEqual(await page.evaluate(offScreen), [], `${name}, on a phone`);
  await shoot("dark-phone");
  await page.setViewportSize(DESKTOP);
  await page.emulateMedia({ colorScheme: "light" });
  assert.equal(await page.locator("body :is(b, script, img:not(.brand img))").count(), 0);
}

/** Runs in the page. */
function offScreen() {
  const { body, documentElement } = globalThis.document;
  const isOutside = ({ left, right }) => left < 0 || right > documentElement.clientWidth + 0.5;
  return [...body.querySelectorAll(":not(thead *)")]
    .filter((element) => isOutside(element.getBoundingClientRect()))
    .map((element) => element.outerHTML.slice(0, 200));
}
