// The hostcheck adapter for VS Code. It plays the user: it gives commands, presses buttons and visits login pages.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Editor, PACKAGE, StartFailure, freePort, put } from "./editor.mjs";
import { PROJECT_TERMS, SOURCE_FILE, writeProject } from "./project.mjs";

const POLL_MS = 100;
const TRIES = 20;
/** After a forged answer, the editor may wait on for the true one. */
const LOGIN_END_MS = 8000;
/** The editor gives no sign that a logout is done. */
const LOGOUT_MS = 2000;
/** A server without a login has no entry to sign out. */
const CHOICE_MS = 10000;
/** The editor waits for ever for a program that does not exist, and for a server that it cannot log in to. */
const START_MS = 20000;
/** For the editor to load a project's servers, and to act on them. */
const PROJECT_MS = 10000;
const CHROMIUM_ARGUMENTS = [
  ...["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  // Each is a process that draws a part of the browser's own window.
  "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
  // A window lives too briefly to gain from optimized code.
  "--js-flags=--no-turbofan --no-maglev --min-semi-space-size=64",
];
/** The first, a build without a window of its own, spares a fifth of a start. */
const CHROMIUM_NAMES = ["chromium-headless-shell", "chromium"];
const NEW_ACCOUNT = "Sign in to another account";
const REDIRECTOR = "https://vscode.dev/redirect";

const versionIn = (folder) => JSON.parse(readFileSync(join(PACKAGE, folder, "package.json"))).version;
const hello = () => ({
  protocol: 1,
  host: { name: "vscode", version: `${versionIn(".")} (VS Code ${versionIn("lib/vscode")})` },
  profiles: ["static", "oauth", "project"],
  capabilities: [
    ...["static-headers", "header-variables", "bearer-token", "stdio", "stdio-variables", "legacy-sse", "tls"],
    ...["event-stream", "session-delete", "concurrent", "oauth", "oauth-client", "browser"],
    ...["log-out", "disconnect", "restart", "reconfigure", "project"],
  ],
  revisions: ["2025-06-18", "2025-11-25"],
  declares: {
    project: PROJECT_TERMS,
    lacks: {
      inspect: "It has no command that prints its servers. Its user opens the file.",
      entitlements: "It has no entitlement feature.",
    },
  },
  notes: [
    "This is the server build of VS Code. The desktop build may differ, above all in where it keeps its tokens: here they are in the browser's storage, which is not searched.",
    "Without its native modules the server writes no log files. The errors in a server's output panel count as errors that it reported.",
    "Its built-in extensions are left out, except in a project. There the mode `protocol` is its window, in which the user opens a file and starts the servers.",
    "The commands are `workbench.mcp.startServer` to connect and log in, `vscode.lm.invokeTool` to call, and to log out Disconnect Account in a server's menu and then Sign Out under Accounts. Each dialog was answered with Yes or Allow.",
  ],
});

let setup;
let chromium;
let browser;
let port;
let editor;
/** While the user logs in, it takes each page that the editor opens. */
let visit;
let trustsProject = false;
/** The servers whose client's secret the user has yet to enter. */
let awaitingSecret = [];

const isInProject = () => Boolean(setup.plant || setup.project_servers?.length);
const trustsFolder = () => trustsProject || !isInProject();
const isProjects = (name) => setup.project_servers?.some((server) => server.name === name);
const idOf = (name) => `mcp.config.${isProjects(name) ? "ws0" : "usrremote"}.${name}`;
const entriesOf = (servers = []) => Object.fromEntries(servers.map((server) => [server.name, entryOf(server)]));

function entryOf(server) {
  if (server.argv) return { type: "stdio", command: server.argv[0], args: server.argv.slice(1), env: server.variables };
  const headers = { ...server.headers };
  for (const [name, variable] of Object.entries(server.header_variables ?? {})) headers[name] = `\${env:${variable}}`;
  if (server.bearer_token_variable) headers.Authorization = `Bearer \${env:${server.bearer_token_variable}}`;
  const oauth = server.oauth_client ? { clientId: server.oauth_client.id } : undefined;
  return { type: server.is_legacy_sse ? "sse" : "http", url: server.url, headers, oauth };
}

async function openBrowser() {
  const playwright = await import("playwright-core");
  const folders = process.env.PATH.split(delimiter);
  const executablePath = CHROMIUM_NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  chromium = await playwright.chromium.launch({ executablePath, args: CHROMIUM_ARGUMENTS, timeout: 0 });
  // The server would compress the editor's 20 MB of code at each start.
  const extraHTTPHeaders = { "Accept-Encoding": "identity" };
  browser = await chromium.newContext({ viewport: { width: 800, height: 600 }, reducedMotion: "reduce", extraHTTPHeaders });
  await browser.exposeFunction("handToBrowser", (address) => {
    if (setup.opened_pages) appendFileSync(setup.opened_pages, `${address}\n`);
    visit?.(address);
  });
  await browser.addInitScript(() => {
    window.open = (address) => {
      const location = { set href(later) { window.handToBrowser(later); } };
      if (address) location.href = String(address);
      return { location };
    };
  });
}

/** A user who has not asked to log in declines to. One who does not trust the folder agrees to nothing. */
async function answerDialogs({ window }) {
  while (!window.isClosed()) {
    await window.evaluate(([logsIn, agrees]) => {
      const dialog = document.querySelector(".monaco-dialog-box");
      const isLogin = /authenticat|sign in/i.test(dialog?.innerText ?? "");
      const buttons = [...(dialog?.querySelectorAll(".monaco-button") ?? [])];
      const named = (pattern) => buttons.find((button) => pattern.test(button.innerText.trim()));
      const consent = !agrees || (isLogin && !logsIn) ? undefined : named(/^(Yes|Allow|Open|Trust|Sign Out)$/);
      (consent ?? named(/^(No|Cancel)$/))?.click();
    }, [Boolean(visit), trustsFolder()]).catch(() => {});
    await answerPrompt(window).catch(() => {});
    await sleep(2 * POLL_MS);
  }
}

function choose(window, hasText) {
  return window.locator(".quick-input-list .monaco-list-row:visible", { hasText }).first().click({ timeout: CHOICE_MS });
}

/** Each login is a new account's, and the user enters a client only in the configuration. */
async function answerPrompt(window) {
  const prompt = await window.evaluate(() => {
    const widget = document.querySelector(".quick-input-widget");
    return widget?.checkVisibility() ? widget.innerText : "";
  });
  if (visit && prompt.includes(NEW_ACCOUNT)) await choose(window, NEW_ACCOUNT);
  else if (prompt.includes(NEW_ACCOUNT) || prompt.includes("Client Registration")) await window.keyboard.press("Escape");
}

async function startEditor() {
  if (editor) return;
  if (!browser) await openBrowser();
  editor = new Editor();
  await editor.start(setup, browser, (port ??= await freePort()), { isInProject: isInProject(), trustsFolder: trustsFolder() });
  answerDialogs(editor);
  if (isInProject()) return;
  // A command for a server that is not loaded yet is ignored in silence.
  await editor.ask("run", "workbench.mcp.listServer");
  await editor.window.locator(".quick-input-list .monaco-list-row", { hasText: /\bs\d+/ }).first().waitFor({ timeout: 0 });
  await editor.window.keyboard.press("Escape");
  for (const server of awaitingSecret.splice(0)) await enterClientSecret(server);
}

/** As by the link that the editor shows above `clientId` in the file. */
async function enterClientSecret({ name, url, oauth_client: client }) {
  await editor.ask("run", "workbench.mcp.setOAuthClientSecret", client.id, url, name);
  const field = editor.window.locator(".quick-input-widget input[type=password]:visible");
  await field.fill(client.secret);
  await field.press("Enter");
  await field.waitFor({ state: "hidden" });
}

async function stopEditor() {
  await editor?.stop();
  editor = undefined;
}

const toolOf = (server) => editor.ask("toolOf", server);

/** Starting resolves on failure too, and a tool may be one that the editor remembers. */
async function startServer(name) {
  const wasKnown = await toolOf(name);
  await Promise.race([editor.ask("start", idOf(name)), sleep(START_MS)]);
  for (let tries = 0; tries < TRIES; tries++) {
    if (!wasKnown && (await toolOf(name))) return;
    // The panel is filled a moment after it opens.
    const lines = (await editor.ask("output", idOf(name))).split("\n");
    const state = lines.findLast((line) => line.includes("Connection state: "));
    if (/state: (Error|Stopped)/.test(state)) {
      throw new Error(lines.filter((line) => /\[(info|warning|error)\]/.test(line)).join("\n"));
    }
    if (wasKnown && state) return;
    await sleep(POLL_MS);
  }
  throw new Error(`${name} offers no tool`);
}

/** Restricted Mode may ignore the command, so no answer is waited for, but for the tools of a trusted folder. */
async function startServersInProject() {
  const names = new Set([...setup.servers, ...(setup.project_servers ?? [])].map(({ name }) => name));
  await editor.ask("run", "workbench.mcp.listServer");
  for (const end = Date.now() + PROJECT_MS; names.size && (trustsFolder() || Date.now() < end); await sleep(10 * POLL_MS)) {
    for (const name of names) {
      if (await toolOf(name)) names.delete(name);
      else await editor.ask("run", "workbench.mcp.startServer", idOf(name));
    }
  }
}

/** The issuer sends the user to a page of the maker's, which only forwards to the address in `state`. */
async function logInAt(page) {
  // A browser takes an address with a user's name, and `fetch` does not.
  const answer = await fetch(Object.assign(new URL(page), { username: "", password: "" }), { redirect: "manual" });
  const callback = new URL(answer.headers.get("location"));
  if (!callback.href.startsWith(REDIRECTOR)) return void (await fetch(callback));
  const forwarded = URL.parse(decodeURIComponent(callback.searchParams.get("state")));
  if (forwarded?.origin !== editor.origin) throw new Error("the login's `state` does not lead back to the editor");
  // The editor finds no `code` that comes first.
  const parameters = [...callback.searchParams].sort(([a], [b]) => (a === "code") - (b === "code"));
  for (const [name, value] of parameters) forwarded.searchParams.append(name, value);
  const tab = await browser.newPage();
  await tab.goto(forwarded.href);
  await tab.close();
}

/**
 * The server build trusts its git extensions with every account. So a server's menu only disconnects one, and keeps
 * its tokens. The user then signs out in the Accounts menu, unless another server uses that account too.
 */
async function signOutOfAccountsOf(name) {
  const labels = await editor.accountLabels();
  const keyOf = (server, provider) => `${idOf(server)}-${provider}`;
  for (const [key, label] of Object.entries(labels)) {
    if (!key.startsWith(keyOf(name, ""))) continue;
    const provider = key.slice(keyOf(name, "").length);
    const isShared = setup.servers.some((other) => other.name !== name && labels[keyOf(other.name, provider)] === label);
    if (!isShared) await editor.ask("signOut", provider, label);
  }
}

const operations = {
  hello: () => ({ hello: hello() }),
  async configure(request) {
    await stopEditor();
    ({ setup } = request);
    awaitingSecret = setup.servers.filter((server) => server.oauth_client);
    const own = put(join(setup.home, "data/User/mcp.json"), { servers: entriesOf(setup.servers) });
    return { configuration: [own, ...(isInProject() ? writeProject(setup, entriesOf(setup.project_servers)) : [])] };
  },
  async trust_project() {
    await stopEditor();
    trustsProject = true;
  },
  async open_project() {
    await startEditor();
    await editor.ask("open", join(setup.working_directory, SOURCE_FILE));
    await startServersInProject();
    await sleep(PROJECT_MS);
  },
  async connect() {
    await startEditor();
    if (isInProject()) return startServersInProject();
    const errors = [];
    for (const { name } of setup.servers) await startServer(name).catch((error) => errors.push(error.message));
    if (errors.length) throw new Error(errors.join("\n"));
  },
  async log_in({ server }) {
    await startEditor();
    const gaveUp = new Promise((_, reject) => {
      visit = (page) => logInAt(page).then(() => sleep(LOGIN_END_MS)).then(() => reject(new Error("it is still waiting for the login")), reject);
    });
    await Promise.race([startServer(server), gaveUp]).finally(() => (visit = undefined));
  },
  async call({ server, arguments: input }) {
    const tool = await toolOf(server);
    if (!tool) throw new Error(`${server} offers no tool`);
    const text = await Promise.race([editor.ask("call", tool, input ?? {}), sleep(START_MS)]);
    if (text === undefined) throw new Error("it is still waiting for the server");
    return { text };
  },
  async log_out({ server }) {
    await startEditor();
    await editor.ask("run", "workbench.mcp.serverOptions", idOf(server));
    await choose(editor.window, /Sign Out|Disconnect Account/).finally(() => editor.window.keyboard.press("Escape"));
    await signOutOfAccountsOf(server);
    await sleep(LOGOUT_MS);
  },
  async disconnect() {
    if (editor) await Promise.all(setup.servers.map(({ name }) => editor.ask("stop", idOf(name))));
  },
  restart: stopEditor,
  reconfigure: (request) => operations.configure(request).then(() => {}),
  async shutdown() {
    await stopEditor();
    await chromium?.close();
  },
};

async function answer({ op, ...request }) {
  if (!operations[op]) return { outcome: "broken", text: "no such operation" };
  try {
    return { outcome: "done", ...(await operations[op](request)) };
  } catch (error) {
    return { outcome: error instanceof StartFailure ? "broken" : "refused", text: error.message };
  }
}

const requests = createInterface({ input: process.stdin });
requests.on("line", async (line) => {
  const { id, request } = JSON.parse(line);
  console.log(JSON.stringify({ id, ...(await answer(request)) }));
});
requests.on("close", () => operations.shutdown().finally(() => process.exit()));
