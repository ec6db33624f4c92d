// A real browser on `aedile serve`. e2e/tests/embedded/console.rs starts the server and its scripted models.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

export const { ORIGIN, TOKEN, AEDILE, STATE, DRAFTS } = process.env;
const { CHROMIUM, PICTURES } = process.env;

const browser = await chromium.launch({
  executablePath: CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

export async function api(path, body) {
  const response = await fetch(`${ORIGIN}/api/v1${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

/** Starts a run, and returns its id once it is in `phase`. */
export async function run(agent, message, phase, more = {}) {
  let view = await api("/namespaces/legal/runs", { agent, message, ...more });
  while (["Pending", "Running"].includes(view.phase))
    view = await api(`/runs/${view.run}?seen=${view.revision}&waitMs=60000`);
  assert.equal(view.phase, phase, view.reason);
  return view.run;
}

/** A test in a tab of its own. It fails if the page throws, breaks its own policy, or calls another origin. */
export const scenario = (name, steps) =>
  test(name, async () => {
    const context = await browser.newContext({ viewport: { width: 1100, height: 720 }, locale: "en-GB" });
    context.setDefaultTimeout(60_000);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()),
    );
    context.on("request", (request) => {
      const from = request.isNavigationRequest() ? request.url() : page.url();
      if (new URL(request.url()).origin !== new URL(from).origin) faults.push(request.url());
    });
    try {
      await steps(page);
    } catch (error) {
      console.log(await page.locator("body").innerText(), faults);
      throw error;
    } finally {
      await context.close();
    }
    assert.deepEqual(faults, []);
  });

export async function visit(page, route) {
  await page.goto(`${ORIGIN}/#token=${TOKEN}`);
  await page.getByRole("navigation").waitFor();
  await page.goto(`${ORIGIN}/#${route}`);
}

export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();

/** The page must fit a phone. If PICTURES names a folder, that gets it in light, in dark and on a phone. */
export async function look(page, name) {
  const desk = page.viewportSize();
  const picture = (kind) =>
    PICTURES && page.screenshot({ path: `${PICTURES}/${name}-${kind}.png`, fullPage: true });
  await picture("light");
  await page.emulateMedia({ colorScheme: "dark" });
  await picture("dark");
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize({ width: 360, height: 720 });
  await picture("phone");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, name);
  await page.setViewportSize(desk);
}
