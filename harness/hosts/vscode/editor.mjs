// One run of code-server, with a window in Chromium and the extension that takes commands.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

export const PACKAGE = join(import.meta.dirname, "../node_modules/code-server");

const SETTINGS = {
  "chat.mcp.autostart": "never",
  "extensions.autoCheckUpdates": false,
  // So that it trusts the authority of the mocks.
  "http.systemCertificates": false,
  "remote.autoForwardPorts": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};
/** These spare a seventh of a start: extensions that run in the browser, colours in text, and bars that nobody reads. */
const LEAN_SETTINGS = {
  "editor.experimental.asyncTokenization": false,
  "editor.maxTokenizationLineLength": 0,
  "extensions.webWorker": false,
  "window.commandCenter": false,
  "window.menuBarVisibility": "hidden",
  "workbench.activityBar.location": "hidden",
  "workbench.iconTheme": null,
  "workbench.layoutControl.enabled": false,
  "workbench.statusBar.visible": false,
  "workbench.tips.enabled": false,
};
const MANIFEST = {
  name: "driver",
  publisher: "hostcheck",
  version: "1.0.0",
  engines: { vscode: "^1.100.0" },
  main: "./extension.cjs",
  activationEvents: ["*"],
  extensionKind: ["workspace"],
  capabilities: { untrustedWorkspaces: { supported: true } },
};

export function put(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify(content));
  return path;
}

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

export async function freePort() {
  const server = await listen();
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** On a busy machine code-server gives up on its own child. That says nothing of how the editor treats a server. */
export class StartFailure extends Error {}

export class Editor {
  #process;
  #extension;
  #waiting = new Map();
  #lastId = 0;

  /** The browser keeps the logins for each origin, so `port` stays the same across restarts. */
  async start(setup, browser, port, { isInProject, trustsFolder }) {
    const [data, extensions] = [join(setup.home, "data"), join(setup.home, "extensions")];
    const tasks = trustsFolder && { "task.allowAutomaticTasks": "on" };
    put(join(data, "User/settings.json"), { ...SETTINGS, ...(!isInProject && LEAN_SETTINGS), ...tasks });
    const driver = dirname(put(join(extensions, "hostcheck.driver-1.0.0/package.json"), MANIFEST));
    copyFileSync(join(import.meta.dirname, "extension.cjs"), join(driver, "extension.cjs"));

    const none = join(setup.home, "no-extensions");
    mkdirSync(none, { recursive: true });
    const listener = await listen();
    const words = [
      ...[join(PACKAGE, "out/node/entry.js"), "--auth", "none", "--bind-addr", `127.0.0.1:${port}`],
      ...["--user-data-dir", data, "--extensions-dir", extensions],
      ...["--disable-telemetry", "--disable-update-check"],
      ...(trustsFolder ? ["--disable-workspace-trust"] : []),
      // Its hundred own extensions have no part in MCP, and are much of its start.
      ...(isInProject ? [] : ["--vscode-option", `builtin-extensions-dir=${none}`]),
      ...(setup.debug_logging ? ["--log", "trace"] : []),
    ];
    const env = {
      ...process.env,
      HOSTCHECK_ADAPTER_PORT: listener.address().port,
      NODE_COMPILE_CACHE: join(setup.home, "../../node-compile-cache"),
      // With its default, no login works.
      VSCODE_PROXY_URI: "",
      EXTENSIONS_GALLERY: "{}",
    };
    this.#process = spawn(process.execPath, words, { env, cwd: setup.working_directory, stdio: ["ignore", "pipe", "inherit"] });
    await new Promise((resolve, reject) => {
      this.#process.on("exit", () => reject(new StartFailure("code-server ended as it started")));
      createInterface({ input: this.#process.stdout }).on("line", (line) => {
        appendFileSync(setup.stdout, `${line}\n`);
        if (line.includes("HTTP server listening")) resolve();
      });
    });

    this.origin = `http://127.0.0.1:${port}`;
    this.window = await browser.newPage();
    const connected = once(listener, "connection");
    await this.window.goto(`${this.origin}/?folder=${encodeURIComponent(setup.working_directory)}`, { timeout: 0 });
    [this.#extension] = await connected;
    listener.close();
    this.#extension.on("error", () => {});
    createInterface({ input: this.#extension }).on("line", (line) => {
      const { id, result, error } = JSON.parse(line);
      const { resolve, reject } = this.#waiting.get(id);
      if (error) reject(new Error(error));
      else resolve(result);
    });
  }

  /** One of the operations of extension.cjs. */
  ask(operation, ...values) {
    const id = ++this.#lastId;
    this.#extension.write(`${JSON.stringify({ id, operation, values })}\n`);
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  /** The account that each server uses, by a key of the server's id, a hyphen and the id of the account's provider. */
  accountLabels() {
    return this.window.evaluate(async () => {
      const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
      const database = await done(indexedDB.open("vscode-web-state-db-global"));
      const table = database.transaction("ItemTable").objectStore("ItemTable");
      const ofServers = IDBKeyRange.bound("mcp.config.", "mcp.config/");
      const [keys, labels] = await Promise.all([done(table.getAllKeys(ofServers)), done(table.getAll(ofServers))]);
      database.close();
      return Object.fromEntries(keys.map((key, index) => [key, labels[index]]));
    });
  }

  async stop() {
    await this.window?.close({ runBeforeUnload: false });
    this.#extension?.destroy();
    if (this.#process?.kill()) await once(this.#process, "exit");
  }
}
