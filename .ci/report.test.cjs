const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { resolve } = require("node:path");
const { after, before, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const FOLDER = resolve("target/browser");
const HOSTILE = `"><img src="http://127.0.0.1:1/x" onerror="window.ran=1"><script>window.ran=1</script>`;
const FAILED = "scope.redirect-cross-origin/differs-in-scheme-upgrade";
let browser;

const hostcheck = (...words) => spawnSync("hostcheck", words, { cwd: FOLDER }).status;
const realRun = () => JSON.parse(fs.readFileSync(`${FOLDER}/real/run.json`));

before(async () => {
  fs.rmSync(FOLDER, { recursive: true, force: true });
  fs.mkdirSync(FOLDER, { recursive: true });
  assert.equal(hostcheck("run", "flawed:ignores-scheme", "--filter", "scope.*", "ownership.dup*", "--out", "real"), 1);

  const run = realRun();
  run.host.name = HOSTILE;
  for (const scenario of run.scenarios) {
    scenario.cause &&= HOSTILE;
    for (const check of scenario.checks) check.seen = HOSTILE;
    for (const moment of scenario.timeline) moment.label = HOSTILE;
  }
  fs.writeFileSync(`${FOLDER}/hostile.json`, JSON.stringify(run));
  assert.equal(hostcheck("report", "hostile.json", "--out", "hostile"), 0);
  assert.equal(hostcheck("report", "hostile.json", "real/run.json", "--out", "matrix"), 0);
  browser = await chromium.launch({
    executablePath: "/usr/bin/chromium",
    args: ["--disable-background-networking", "--disable-quic"],
  });
});

after(() => browser?.close());

async function open(name, options) {
  const page = await browser.newPage(options);
  page.fetched = [];
  page.on("request", (request) => request.url().startsWith("data:") || page.fetched.push(request.url()));
  page.on("pageerror", assert.ifError);
  await page.goto(pathToFileURL(`${FOLDER}/${name}/report.html`).href);
  return page;
}

test("the first screen says what is wrong", async () => {
  const page = await open("real");
  assert.match(await page.innerText(".headline"), /Does not conform/);
  const worst = await page.locator(".problems li").first().boundingBox();
  assert.ok(worst.y + worst.height < page.viewportSize().height);
  await page.screenshot({ path: "target/screenshots/wide.png" });
});

test("filters and search narrow the list, and the keyboard opens a scenario", async () => {
  const page = await open("real");
  const shown = page.locator("details:visible");
  const shownIds = () => shown.evaluateAll((all) => all.map((one) => one.id).sort());
  const failures = realRun().scenarios.filter((one) => one.verdict === "fail");
  assert.ok(failures.length > 1, "the search needs something to leave out");

  await page.selectOption("#verdict", "fail");
  assert.deepEqual(await shownIds(), failures.map((one) => one.id).sort());
  await page.fill("#search", "differs-in-scheme-upgrade");
  assert.deepEqual(await shownIds(), [FAILED]);

  await shown.locator("summary").focus();
  await page.keyboard.press("Enter");
  assert.match(await shown.locator(".offending").first().innerText(), /✗ POST tools\/call.*\{secret\}/);
  assert.match(await shown.locator("pre").innerText(), new RegExp(`--filter ${FAILED}`));
});

test("a link opens its scenario, which fits a phone in dark mode", async () => {
  const page = await open("real", { viewport: { width: 375, height: 740 }, colorScheme: "dark" });
  await page.selectOption("#verdict", "pass");
  await page.evaluate((id) => (location.hash = id), FAILED);
  await page.locator(`[id="${FAILED}"] figure`).waitFor();
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await page.screenshot({ path: "target/screenshots/narrow.png" });
});

for (const name of ["hostile", "matrix"]) {
  test(`hostile text stays inert in the ${name} report, and nothing is fetched`, async () => {
    const page = await open(name);
    await page.evaluate(() => document.querySelectorAll("details").forEach((one) => (one.open = true)));
    assert.ok((await page.innerText("main")).includes(HOSTILE));
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.evaluate(() => window.ran), undefined);
    assert.deepEqual(page.fetched, [page.url()]);
  });
}

test("a cell of the matrix leads to its evidence", async () => {
  const page = await open("matrix");
  await page.locator('a[href^="host-2.html#scope.origin"]').click();
  assert.match(await page.locator("details[open]").innerText(), /no request to another origin/);
});
