// The smallest adapter. Its host is the TypeScript SDK's client, sending configured headers.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const hello = {
  protocol: 1,
  host: { name: "smallest-node", version: "1" },
  profiles: ["static"],
  capabilities: ["static-headers"],
  revisions: ["2025-06-18", "2025-11-25"],
};
const clients = new Map();
let servers = [];

async function connect({ name, url, headers }) {
  const client = new Client(hello.host);
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  clients.set(name, client);
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, request } = JSON.parse(line);
  const reply = { id, outcome: "done" };
  try {
    if (request.op === "hello") reply.hello = hello;
    if (request.op === "configure") servers = request.setup.servers;
    if (request.op === "connect") for (const server of servers) await connect(server);
    if (request.op === "call") await clients.get(request.server).callTool({ name: request.tool });
    if (request.op === "shutdown") for (const client of clients.values()) await client.close();
  } catch (error) {
    Object.assign(reply, { outcome: "refused", text: String(error) });
  }
  console.log(JSON.stringify(reply));
}
