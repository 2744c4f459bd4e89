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
const PHONE = { width: 375, height: 740 };
let browser;

const hostcheck = (...words) => spawnSync("hostcheck", words, { cwd: FOLDER }).status;
const realRun = () => JSON.parse(fs.readFileSync(`${FOLDER}/real/run.json`));

before(async () => {
  fs.rmSync(FOLDER, { recursive: true, force: true });
  fs.mkdirSync(FOLDER, { recursive: true });
  assert.equal(hostcheck("run", "flawed:ignores-scheme", "--filter", "scope.*", "ownership.dup*", "--out", "real"), 1);

  const run = realRun();
  run.host.name = HOSTILE;
  for (const finding of run.findings) {
    finding.did = finding.trigger = finding.grounds = HOSTILE;
    finding.exhibits = [{ title: HOSTILE, lines: [HOSTILE] }];
  }
  for (const scenario of run.scenarios) {
    scenario.cause &&= HOSTILE;
    scenario.did &&= HOSTILE;
    for (const check of scenario.checks) check.seen = HOSTILE;
    for (const moment of scenario.timeline) moment.label = HOSTILE;
  }
  fs.writeFileSync(`${FOLDER}/hostile.json`, JSON.stringify(run));
  assert.equal(hostcheck("report", "hostile.json", "--out", "hostile"), 0);
  assert.equal(hostcheck("run", "flawed:none", "--filter", "scope.*", "--out", "sound"), 0);
  assert.equal(hostcheck("report", "hostile.json", "real/run.json", "sound/run.json", "--out", "matrix"), 0);
  browser = await chromium.launch({
    executablePath: "/usr/bin/chromium",
    args: ["--disable-background-networking", "--disable-quic"],
  });
});

after(() => browser?.close());

async function open(name, options, hash = "") {
  const page = await browser.newPage(options);
  page.fetched = [];
  page.on("request", (request) => request.url().startsWith("data:") || page.fetched.push(request.url()));
  page.on("pageerror", assert.ifError);
  await page.goto(pathToFileURL(`${FOLDER}/${name}/report.html`).href + hash);
  return page;
}

// In the window, and under nothing that sticks.
const isOnTop = (locator) =>
  locator.evaluate((element) => {
    const { left, top, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + 8, top + height / 2));
  });

for (const [name, viewport] of Object.entries({ wide: { width: 1280, height: 720 }, phone: PHONE })) {
  test(`the first screen says what is wrong: ${name}`, async () => {
    const page = await open("real", { viewport });
    const answer = page.locator(".problems > li").first();
    assert.match(await answer.innerText(), /^medium .*helper's secret to another/);
    assert.equal(await page.locator(".picture tr", { hasText: "A helper's secrets" }).locator("td").first().innerText(), "medium");
    const { y, height } = await answer.locator("h3").boundingBox();
    assert.ok(y + height < viewport.height);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    assert.doesNotMatch(await page.innerText("main"), /`/);
    await page.screenshot({ path: `target/screenshots/${name}.png` });
  });
}

test("the first stop of the keyboard skips to the scenarios", async () => {
  const page = await open("real");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.equal(await page.evaluate(() => document.activeElement.id), "every-scenario");
});

test("Back returns to the same place, with boxes that match the list", async () => {
  const page = await open("real");
  await page.selectOption("#verdict", "pass");
  const view = () => page.evaluate(() => [verdict.value, shown.value, Math.round(scrollY)]);
  const link = page.locator('.answers a[href="#problem-1"]').first();
  await link.scrollIntoViewIfNeeded();
  const before = await view();
  await link.click();
  assert.ok(await page.locator("details[open]").isVisible());
  assert.equal(await page.evaluate(() => document.activeElement.id), "problem-1");
  await page.goBack();
  assert.equal(await page.evaluate(() => document.activeElement.hash), "#problem-1");
  assert.deepEqual(await view(), before);
  await page.reload();
  assert.deepEqual(await view(), before);
});

test("the address holds the filters and the open scenario", async () => {
  const page = await open("real");
  await page.selectOption("#verdict", "fail");
  await page.fill("#search", "It sent a helper's secret");
  await page.locator(`[id="${FAILED}"] summary`).click();
  await page.waitForURL(/open=/);
  const copy = await open("real", {}, new URL(page.url()).hash);
  const view = (one) => one.evaluate(() => [verdict.value, search.value, shown.value, document.querySelector("details[open]").id]);
  assert.deepEqual(await view(copy), await view(page));
  assert.equal(await copy.evaluate(() => document.activeElement.parentElement.id), FAILED);
});

test("a count leads to exactly its cases, by the keyboard", async () => {
  const page = await open("real", {}, "#problem-1");
  const [, count] = (await page.innerText("#problem-1 h3")).match(/\((\d+) cases?\)/);
  for (let stops = 0; stops < 4 && (await page.locator(":focus").innerText()) !== "Show its cases"; stops++) {
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  assert.equal(await page.locator(".requirement details:visible").count(), Number(count));
  assert.equal(await page.evaluate(() => document.activeElement.id), "every-scenario");
});

test("a shared link lands with the host and the requirement in view", async () => {
  const page = await open("real", {}, `#${FAILED}`);
  for (const selector of ["h1", `[id="${FAILED.split("/")[0]}"] h3`, `[id="${FAILED}"] summary`]) {
    assert.ok(await isOnTop(page.locator(selector)), selector);
  }
});

test("print is dated, and whole under a filter", async () => {
  const page = await open("real");
  const printed = async () => {
    await page.emulateMedia({ media: "print" });
    const text = await page.innerText("main");
    await page.emulateMedia({ media: "screen" });
    return text;
  };
  const whole = await printed();
  assert.ok(whole.slice(0, 100).includes(realRun().started_at));
  assert.ok(whole.includes(FAILED.split("/")[1]));
  assert.match(whole, /This print leaves out/);
  await page.fill("#search", "nothing has this word");
  assert.equal(await printed(), whole);
});

test("filters and search narrow the list, and the keyboard opens a scenario", async () => {
  const page = await open("real");
  const shown = page.locator(".requirement details:visible");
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
  assert.match(await shown.locator(".rerun").innerText(), new RegExp(`--filter ${FAILED}`));
});

test("a link opens its scenario, which fits a phone in dark mode", async () => {
  const page = await open("real", { viewport: PHONE, colorScheme: "dark" });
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

test("a cell of the matrix leads to its evidence, and that leads back", async () => {
  const page = await open("matrix");
  await page.locator('[id="scope.origin"] a[href^="host-2.html"]').click();
  // The page takes the focus there only once it has loaded.
  await page.waitForFunction(() => document.activeElement.id === "scope.origin");
  assert.match(await page.innerText('[id="scope.origin"] header'), /It sent a helper's secret.*Entry \d/);
  await page.goBack();
  await page.waitForFunction(() => document.activeElement.href?.includes("host-2.html"));
  for (const selector of ['[id="scope.origin"] th', ".matrix thead th >> nth=1"]) assert.ok(await isOnTop(page.locator(selector)), selector);
  await page.goForward();
  await page.locator('[id="scope.origin"] h3 a').click();
  await page.waitForFunction(() => document.activeElement.closest("tr")?.id === "scope.origin");
  assert.ok(await isOnTop(page.locator('[id="scope.origin"] th')));
});

test("the matrix can show differences only, and keeps its names in view on a phone", async () => {
  const page = await open("matrix", { viewport: PHONE });
  const last = page.locator("#requirements th").last();
  await last.scrollIntoViewIfNeeded();
  await page.locator(".wide").evaluate((table) => (table.scrollLeft = table.scrollWidth));
  assert.ok(await isOnTop(last));
  assert.ok(await isOnTop(page.locator(".matrix thead th").last()));
  await page.check("#differences");
  assert.ok(await page.isVisible('[id="scope.origin"]'));
  assert.ok(await page.isHidden('[id="scope.applied"]'));
  // Both of these fail it.
  await page.selectOption("#first", "1");
  await page.selectOption("#second", "2");
  assert.ok(await page.isHidden('[id="scope.origin"]'));
});

test("on a phone, two chosen hosts are seen whole", async () => {
  const page = await open("matrix", { viewport: PHONE });
  await page.selectOption("#first", "2");
  await page.selectOption("#second", "3");
  for (const table of await page.locator(".wide, .across").all()) {
    assert.ok(await table.evaluate((one) => one.scrollWidth <= one.clientWidth));
  }
  await page.screenshot({ path: "target/screenshots/pair.png", fullPage: true });
});

test("a reader can choose two hosts, and the address keeps them", async () => {
  const page = await open("matrix");
  await page.selectOption("#first", "2");
  await page.selectOption("#second", "3");
  await page.reload();
  const names = ["flawed:ignores-scheme", "flawed:none"];
  for (const selector of [".matrix thead th:visible", ".hosts tbody th:visible a"]) {
    assert.deepEqual((await page.locator(selector).allInnerTexts()).map((text) => text.split(" ")[0]), names);
  }
});
