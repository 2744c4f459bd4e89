// The bridge between the TypeScript SDK's client and its server, behind a gateway that goes wrong at random.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(import.meta.url);
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");
const sdk = require("@modelcontextprotocol/server");

function toolServer(acts) {
  const server = new sdk.Server({ name: "counter", version: "1" }, { capabilities: { tools: {}, prompts: { listChanged: true } } });
  server.setRequestHandler("tools/list", () => ({ tools: [] }));
  server.setRequestHandler("tools/call", async ({ params }, context) => {
    acts.push(params.arguments.number);
    if (params.name === "hang") await once(context.mcpReq.signal, "abort");
    return { content: [] };
  });
  return server;
}

function withSessions(acts) {
  const sessions = new Map();
  return {
    announce: () => sessions.forEach(({ server }) => server.sendPromptListChanged().catch(() => {})),
    async fetch(request) {
      const id = request.headers.get("mcp-session-id");
      if (id) return sessions.get(id)?.transport.handleRequest(request) ?? new Response(null, { status: 404 });
      const server = toolServer(acts);
      const transport = new sdk.WebStandardStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, { server, transport }),
      });
      await server.connect(transport);
      return transport.handleRequest(request);
    },
  };
}

function stateless(acts) {
  const handler = sdk.createMcpHandler(() => toolServer(acts), { legacy: "reject" });
  return { fetch: handler.fetch, announce: () => handler.notify.promptsChanged() };
}

async function startGateway(makeServer, tokenFile) {
  const gateway = { server: makeServer(), token: 0, random: undefined };
  const expire = () => {
    writeFileSync(`${tokenFile}.new`, JSON.stringify({ Authorization: `Bearer made-up-${++gateway.token}` }));
    renameSync(`${tokenFile}.new`, tokenFile);
  };
  const open = new Set();
  expire();
  gateway.http = createServer(async (request, response) => {
    const fault = gateway.random?.(20);
    if (fault <= 1) expire();
    if (fault === 2 || fault === 3) open.forEach((other) => other.destroy());
    if (fault === 3 || fault === 4) gateway.server = makeServer();
    const gone = new AbortController();
    open.add(response.setHeader("connection", "close").on("close", () => (open.delete(response), gone.abort())));
    if (fault === 1) return response.writeHead(302, { location: "/login" }).end();
    if (request.headers.authorization !== `Bearer made-up-${gateway.token}`) return response.writeHead(401).end();
    if (fault === 5) return response.writeHead(503).end();
    try {
      const { method, headers } = request;
      const body = method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
      const answer = await gateway.server.fetch(new Request("http://127.0.0.1/mcp", { method, headers, body, signal: gone.signal }));
      if (fault === 6 || fault === 7) {
        await answer.body?.cancel();
        return fault === 6 ? response.destroy() : response.writeHead(502).end('{"error":{"code":502}}');
      }
      response.writeHead(answer.status, { ...Object.fromEntries(answer.headers), connection: "close" }).flushHeaders();
      await pipeline(answer.body ? Readable.fromWeb(answer.body) : [], response);
    } catch {
      response.destroy();
    }
  });
  await once(gateway.http.listen(0, "127.0.0.1"), "listening");
  return gateway;
}

async function until(holds, what) {
  for (let tries = 0; !(await holds()); tries++) {
    assert.ok(tries < 300, what);
    await sleep(100);
  }
}

for (const [kind, makeServer, mode] of [["with sessions", withSessions, "legacy"], ["stateless", stateless, { pin: "2026-07-28" }]]) {
  for (let seed of [1, 2, 3]) {
    test(`${kind}, seed ${seed}`, async (run) => {
      const [folder, acts, errors] = [mkdtempSync(join(tmpdir(), "bridge-")), [], []];
      const gateway = await startGateway(() => makeServer(acts), join(folder, "token"));
      const args = ["bridge", `http://127.0.0.1:${gateway.http.address().port}/mcp`, "--helper", "cat token"];
      const transport = new StdioClientTransport({ command: "hostcheck-reference", args, cwd: folder, stderr: "ignore" });
      const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
      run.after(async () => {
        await client.close();
        gateway.http.close().closeAllConnections();
        rmSync(folder, { recursive: true });
      });
      let [notices, number] = [0, 0];
      client.setNotificationHandler("notifications/prompts/list_changed", () => void notices++);
      client.onerror = (error) => errors.push(error);
      await client.connect(transport);

      const call = (name, timeout) => client.callTool({ name, arguments: { number: ++number } }, { timeout }).then(Boolean, () => false);
      const descriptors = () => readdirSync(`/proc/${transport.pid}/fd`).length;
      async function recover() {
        await until(() => call("plain", 2000), "calls work");
        // Without a session, the host itself asks for notifications.
        const subscription = mode.pin && (await client.listen({ promptsListChanged: true }));
        await sleep(200);
        notices = 0;
        await until(async () => (gateway.server.announce(), await sleep(50), notices > 0), "notifications work");
        await subscription?.close?.();
        await sleep(200);
      }
      await recover();
      const before = descriptors();

      gateway.random = (below) => (seed = (seed * 48271) % 2147483647) % below;
      for (let round = 1; round <= 100; round++) await (round % 10 ? call("plain", 500) : call("hang", 40));
      gateway.random = undefined;

      await recover();
      await until(() => descriptors() <= before, "the descriptors are back");
      assert.ok(acts.length > 10);
      assert.equal(new Set(acts).size, acts.length, "no tool acted twice");
      // The client complains of an answer that crossed its own cancellation.
      assert.deepEqual(errors.filter((error) => !/unknown message ID/.test(error.message)), []);
    });
  }
}
