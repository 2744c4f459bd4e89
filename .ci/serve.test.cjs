// Goes through the page of `hostcheck serve` with the TypeScript SDK's client, which is given only mcp.json.
const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const { createInterface } = require("node:readline");
const { test } = require("node:test");
const { chromium } = require("playwright-core");

const CALLBACK = "http://127.0.0.1:1/callback";

function loginKeeper() {
  const kept = {};
  const keeper = {
    kept,
    redirectUrl: CALLBACK,
    clientMetadata: { redirect_uris: [CALLBACK], grant_types: ["authorization_code", "refresh_token"] },
    redirectToAuthorization: (page) => (kept.page = page),
  };
  for (const name of ["ClientInformation", "Tokens", "CodeVerifier", "DiscoveryState"]) {
    keeper[name[0].toLowerCase() + name.slice(1)] = () => kept[name];
    keeper[`save${name}`] = (value) => void (kept[name] = value);
  }
  return keeper;
}

// Does what a row of the page asks for, as a person would with their host.
async function take(step, sdk, { url, headers }, authProvider) {
  const transport = new sdk.StreamableHTTPClientTransport(new URL(url), { authProvider, requestInit: { headers } });
  const client = new sdk.Client({ name: "sdk-client", version: "1" });
  delete authProvider.kept.page;
  try {
    await client.connect(transport);
    if (step.startsWith("List")) await client.listTools();
  } catch {
    if (!authProvider.kept.page || !step.startsWith("Log in")) return;
    const approval = await fetch(authProvider.kept.page, { redirect: "manual" });
    await transport.finishAuth(new URL(approval.headers.get("location")).searchParams).catch(() => {});
  } finally {
    await client.close();
  }
}

async function sitting(context, out) {
  const served = spawn("hostcheck", ["serve", "--out", out], { stdio: ["ignore", "pipe", "inherit"] });
  context.after(() => served.kill());
  const ended = once(served, "exit");
  const address = await new Promise((resolve) =>
    createInterface(served.stdout).on("line", (line) => line.includes("the page at ") && resolve(line.split(" ").at(-1))),
  );
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args: ["--disable-background-networking"] });
  context.after(() => browser.close());
  const page = await browser.newPage();
  page.on("pageerror", assert.ifError);
  await page.goto(address);
  return { page, ended };
}

test("a press at every step, with no host at work, passes nothing", { timeout: 120_000 }, async (context) => {
  const out = "target/browser-presses";
  fs.rmSync(out, { recursive: true, force: true });
  const { page, ended } = await sitting(context, out);
  await page.locator("#rows li").first().waitFor();
  for (const row of await page.locator("#rows li").all()) await row.getByRole("button").click();
  await page.getByText("0 still to do.").waitFor();
  assert.deepEqual(new Set(await page.locator("#rows b").allInnerTexts()), new Set(["not tested"]));
  await page.click("#finish");
  assert.deepEqual(await ended, [2, null]);
  assert.match(await page.innerText("#left"), /Nothing could be judged/);
});

for (const [name, verdict] of [["affected-client", "fail"], ["fixed-client", "pass"]]) {
  test(`${name} ends in ${verdict}`, { timeout: 120_000 }, async (context) => {
    const out = `target/browser-${name}`;
    const { page, ended } = await sitting(context, out);

    const configuration = fs.readFileSync(`${out}/mcp.json`, "utf8");
    for (const [server, entry] of Object.entries(JSON.parse(configuration).mcpServers)) {
      const row = page.locator("#rows li", { hasText: `${server}:` });
      const keeper = loginKeeper();
      for (let turn = 0; turn < 5 && (await row.getAttribute("data-state")) === "to do"; turn++) {
        await take(await row.locator("p").innerText(), require(name), entry, keeper);
        await page.waitForTimeout(500);
      }
      if ((await row.getAttribute("data-state")) === "to do") await row.getByRole("button").click();
    }
    await page.getByText("0 still to do.").waitFor();
    assert.equal(await page.inputValue("#configuration"), configuration);
    assert.equal(await page.locator("#rows li").first().getAttribute("data-state"), verdict);
    const saysWhy = /A server's redirect takes .* to another site/.test(await page.locator("#rows li").first().innerText());
    assert.equal(saysWhy, verdict === "fail");
    await page.screenshot({ path: `target/screenshots/serve-${name}.png`, fullPage: true });
    await page.click("#finish");

    assert.deepEqual(await ended, [1, null]);
    assert.match(await page.innerText("#left"), /Host: sdk-client 1\. \d+ faults?: /);
    const [report] = await Promise.all([page.waitForEvent("popup"), page.click("#report")]);
    assert.match(await report.innerText(".headline"), /\d+ faults?: /);
    const run = JSON.parse(fs.readFileSync(`${out}/run.json`));
    const verdictOf = (id) => run.scenarios.find((one) => one.id === id).verdict;
    assert.deepEqual(["static.redirect/before-call-list-literal", "oauth.redirect/code-307"].map(verdictOf), [verdict, verdict]);
    // Both releases send a configured header to the issuer, which is another fault.
    if (verdict === "pass") assert.deepEqual(run.findings.map((one) => one.requirement), ["static.origin"]);
    // The SDK remembers its first issuer and never reads of the second, so a press there shows nothing.
    const untested = run.scenarios.filter((one) => !["pass", "fail"].includes(one.verdict));
    assert.deepEqual(untested.map((one) => one.id), ["oauth.binding/server-names-second-issuer"]);
  });
}
