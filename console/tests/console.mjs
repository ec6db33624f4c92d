import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import {
  AEDILE,
  api,
  DRAFTS,
  look,
  ORIGIN,
  press,
  run,
  scenario,
  see,
  STATE,
  TOKEN,
  visit,
} from "./browser.mjs";

async function say(page, message) {
  await page.getByLabel("Your message").fill(message);
  await press(page, "Send");
}

async function tabTo(page, target) {
  await target.waitFor();
  for (
    let presses = 0;
    !(await target.evaluate((element) => element === document.activeElement));
    presses++
  ) {
    assert.ok(presses < 40, "Tab does not reach it");
    await page.keyboard.press("Tab");
  }
}

scenario("a stranger is asked for the token, which stays out of the address", async (page) => {
  assert.equal((await page.goto(ORIGIN)).status(), 401);
  await see(page, "STATE/token");
  await look(page, "entrance");
  await page.getByLabel("Token").fill(TOKEN);
  await press(page, "Sign in");
  await see(page, "No runs yet");
  await page.goto(`${ORIGIN}/#token=${TOKEN}`);
  await page.waitForURL(`${ORIGIN}/#/runs`);
});

scenario("a chat remembers its turns and their class", async (page) => {
  await visit(page, "/chat?namespace=legal&agent=reviewer");
  await say(page, "read contract.txt");
  await see(page, "The monthly fee is 4,200 EUR");
  await say(page, "Sum it up");
  await page.getByRole("cell", { name: "read contract.txt" }).waitFor();
  await page.locator(".chat .restricted").nth(1).waitFor();
  await look(page, "chat");

  await page.getByRole("link", { name: "Steps" }).first().click();
  await see(page, "placed on legal-outside");
  await see(page, "class raised by the folder contracts");
  await page.getByText("placed on legal-inside").click();
  await see(page, "not cleared for restricted");
  await look(page, "run");

  await page.goBack();
  await see(page, "Sum it up");
  await press(page, "New chat");
  await see(page, "Each message is a run");
});

scenario("markup in an answer stays text, and its addresses are not fetched", async (page) => {
  // Another origin than the page's, and the same server.
  const elsewhere = ORIGIN.replace("127.0.0.1", "localhost");
  const markup = [
    `<img src="${elsewhere}/a.png" onerror="window.ran = true">`,
    "<script>window.ran = true</script>",
    `![chart](${elsewhere}/b.png)`,
    `<iframe src="${elsewhere}"></iframe><style>body { background: url(${elsewhere}/c.png) }</style>`,
  ];
  const answer = ["**Bold**", ...markup, "[here](javascript:window.ran=true)"].join("\n\n");
  const staysInert = async () => {
    const prose = page.locator(".prose");
    await prose.locator("strong", { hasText: "Bold" }).waitFor();
    await see(prose, "here (javascript:window.ran=true)");
    for (const text of markup) assert.ok((await prose.textContent()).includes(text), text);
    assert.equal(await page.locator("body :is(img, script, iframe, style), .prose a").count(), 0);
    assert.equal(await page.evaluate(() => window.ran), undefined);
  };
  await visit(page, "/chat?namespace=legal&agent=reviewer");
  await say(page, `Repeat: ${answer}`);
  await staysInert();
  await page.getByRole("link", { name: "Steps" }).click();
  await page.getByText("submitted").click();
  await staysInert();
});

scenario("an approver sees the exact call, and it runs only once approved", async (page) => {
  await visit(page, "/inbox");
  await see(page, "Nothing waits");
  const refused = await run("clerk", "copy contract.txt /drafts/refused.txt", "Waiting");
  const approved = await run("clerk", "copy contract.txt /drafts/approved.txt", "Waiting");
  const card = (text) => page.getByRole("article").filter({ hasText: text });
  await see(card("approved.txt"), "Monthly fee: 4,200 EUR");
  await see(page.getByRole("link", { name: "Inbox" }), "2");
  await look(page, "inbox");
  assert.ok(!existsSync(`${DRAFTS}/approved.txt`));

  await press(card("refused.txt"), "Refuse");
  await press(card("approved.txt"), "Approve");
  await see(card("approved.txt"), "You answered: Approve");
  for (const [id, told] of [
    [refused, /uid-\d+ refused/],
    [approved, /uid-\d+ approved/],
  ]) {
    await page.goto(`${ORIGIN}/#/runs/${id}`);
    await see(page, told);
    await see(page.getByRole("heading"), "Succeeded");
  }
  assert.match(readFileSync(`${DRAFTS}/approved.txt`, "utf8"), /4,200 EUR/);
  assert.ok(!existsSync(`${DRAFTS}/refused.txt`));
});

scenario("the keyboard alone chats, gives a standing consent and revokes it", async (page) => {
  await visit(page, "/chat?namespace=legal&agent=clerk");
  const enter = async (role, name) => {
    await tabTo(page, page.getByRole(role, { name }));
    await page.keyboard.press("Enter");
  };
  await tabTo(page, page.getByLabel("Your message"));
  await page.keyboard.type("copy contract.txt /drafts/typed.txt\n");
  await enter("button", "Always allow write");
  await see(page, "Succeeded");
  await enter("link", "Inbox");
  await enter("button", "Revoke");
  await see(page, "No agent has been allowed anything");
  assert.ok(existsSync(`${DRAFTS}/typed.txt`));
});

scenario("a held run says why, and can be cancelled", async (page) => {
  await run("drafter", "Draft a letter", "Held", { class: "restricted" });
  await visit(page, "/runs");
  await page.getByRole("row").nth(3).waitFor();
  await look(page, "runs");
  await page.getByLabel("Phase").selectOption("Held");
  await page.getByRole("row").nth(2).waitFor({ state: "detached" });
  await page.getByRole("link", { name: "drafter" }).click();
  await see(page, "no substrate that can take this step is permitted for its class");
  await see(page, "Its class comes from the class that the run was started at");
  await see(page, "legal-outside (us): not cleared for restricted");
  await see(page, "legal-inside (on-prem): not among the agent's substrates");
  await look(page, "held");
  await press(page, "Cancel the run");
  await see(page.getByRole("heading"), "Cancelled");
});

scenario("a workflow's graph follows it past its question", async (page) => {
  const inputs = JSON.stringify({ contracts: ["contract.txt", "large.txt"] });
  await visit(page, `/runs/${await run("workflow/fee-audit", inputs, "Waiting")}`);
  const graph = page.getByRole("group", { name: "Steps" });
  await see(graph, "Succeeded, 2 of 2");
  await see(graph, "Pending");
  await see(page, "has a question");
  assert.ok((await graph.locator("path").count()) >= 2);
  await look(page, "workflow");
  await press(page, "write");
  await see(page.getByRole("heading"), "Succeeded");
  await graph.locator(".pending, .running, .waiting").first().waitFor({ state: "detached" });
});

scenario("a plan's graph leads to the run of each step", async (page) => {
  await visit(page, `/runs/${await run("planner", "Compare the fees", "Waiting")}`);
  await see(page, "3. Compare them (after 1, 2)");
  await press(page, "Approve");
  const graph = page.getByRole("group", { name: "Steps" });
  await graph.locator(".succeeded").nth(2).waitFor();
  assert.equal(await graph.locator("path").count(), 2);
  await look(page, "plan");
  await graph.getByRole("link", { name: "3. Compare them" }).click();
  await see(page, "its parent run");
});

scenario("an auditor sees the fleet and the flows, and verifies and exports the log", async (page) => {
  const call = { model: "auto", messages: [{ role: "user", content: "Hi" }] };
  const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
  assert.ok(
    (await fetch(`${ORIGIN}/v1/chat/completions`, { method: "POST", headers, body: JSON.stringify(call) }))
      .ok,
  );
  await visit(page, "/fleet");
  await see(page.getByRole("row", { name: "legal-inside" }), "ready");
  await page.getByRole("cell", { name: "local:uid-" }).waitFor();
  await look(page, "fleet");

  await page.getByRole("link", { name: "Flows" }).click();
  const flow = (name) => page.getByRole("row", { name });
  for (const name of [
    "restricted legal-inside (on-prem) yes",
    "restricted folder drafts yes",
    "restricted no substrate no",
  ])
    await flow(name).waitFor();
  assert.equal(await flow("restricted legal-outside").count(), 0);
  const { rows } = await api(`/usage?from=${new Date(Date.now() - 3_600_000).toISOString().slice(0, 10)}`);
  const calls = rows
    .filter((row) => row.substrate === "legal-outside")
    .reduce((sum, row) => sum + row.requests, 0);
  await flow(new RegExp(`public legal-outside \\(us\\).* ${calls}$`)).waitFor();
  await look(page, "flows");

  await page.getByRole("link", { name: "Ledger" }).click();
  await press(page, "Verify");
  await see(page, /All \d+ entries are intact/);
  await look(page, "ledger");
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export")]);
  execFileSync(AEDILE, ["verify", "--bundle", await download.path(), "--key", await api("/key")]);
  await press(page, "Older");
  await page.getByRole("button", { name: "Newer", disabled: false }).waitFor();
});

scenario("an address of `aedile console` works once", async (page) => {
  const served = spawn(AEDILE, ["console", "--no-browser", "--json", "--state", STATE], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const ended = once(served, "exit");
  try {
    const lines = createInterface(served.stdout)[Symbol.asyncIterator]();
    const next = async () => JSON.parse((await lines.next()).value).url;
    const first = await next();
    await page.goto(first);
    await see(page, "workflow/fee-audit");
    await page.evaluate(() => sessionStorage.clear());
    await page.goto(first);
    await page.getByLabel("Token").waitFor();
    await page.goto(await next());
    await see(page, "workflow/fee-audit");
  } finally {
    served.kill();
  }
  assert.deepEqual(await ended, [0, null]);
});
