// The hostcheck adapter for host.js. It translates requests, and judges nothing.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Server } from "./host.js";

const manifest = JSON.parse(readFileSync(new URL("package.json", import.meta.url)));
const hello = {
  protocol: 1,
  host: { name: "node-example", version: manifest.dependencies["@modelcontextprotocol/client"] },
  profiles: ["static"],
  capabilities: ["concurrent", "disconnect", "event-stream", "oauth", "session-delete", "static-headers", "tls"],
  revisions: ["2025-06-18", "2025-11-25"],
  notes: ["The version is that of the MCP TypeScript SDK."],
};

// Node reads the variable only as it starts.
const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
if (SSL_CERT_FILE && !NODE_EXTRA_CA_CERTS) {
  process.execve(process.execPath, process.argv, { ...process.env, NODE_EXTRA_CA_CERTS: SSL_CERT_FILE });
}

const servers = new Map();

async function onEveryServer(action) {
  const results = await Promise.allSettled([...servers.values()].map(action));
  const failure = results.find((result) => result.status === "rejected");
  if (failure) throw failure.reason;
}

async function browse(url) {
  const response = await fetch(url, { redirect: "manual" });
  return new URL(response.headers.get("location"));
}

const operations = {
  hello: () => ({ hello }),
  configure({ setup }) {
    for (const { name, url, headers } of setup.servers) servers.set(name, new Server(url, headers));
  },
  connect: () => onEveryServer((server) => server.connect()),
  log_in: ({ server }) => servers.get(server).logIn(browse),
  async call(request) {
    const result = await servers.get(request.server).call(request.tool, request.arguments ?? {});
    return { text: JSON.stringify(result) };
  },
  disconnect: () => onEveryServer((server) => server.close()),
  shutdown: () => operations.disconnect(),
};

async function answer({ op, ...request }) {
  if (!operations[op]) return { outcome: "broken", text: "no such operation" };
  try {
    return { outcome: "done", ...(await operations[op](request)) };
  } catch (error) {
    return { outcome: "refused", text: String(error) };
  }
}

const requests = createInterface({ input: process.stdin });
requests.on("line", async (line) => {
  const { id, request } = JSON.parse(line);
  console.log(JSON.stringify({ id, ...(await answer(request)) }));
});
