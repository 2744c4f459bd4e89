// The hostcheck adapter for host.js. It translates requests, and judges nothing.
import { createInterface } from "node:readline";
import { Server } from "./host.js";
import { sdk, version } from "./sdk.js";

const APPLICATIONS_JOB = "The SDK leaves that to the application.";
const APPLICATIONS_JOBS = [
  ...["bearer-token", "browser", "header-variables", "inspect", "log-out", "model", "project"],
  ...["reconfigure", "remove-server", "second-copy"],
];
// hostcheck passes a name when it tests the SDK alone, with its defaults.
const [sdkName, option] = process.argv.slice(2);
const namesIssuer = !sdkName || option === "expected-issuer";
const hello = {
  protocol: 1,
  host: { name: sdkName ?? "node-example", version },
  profiles: ["static", "oauth"],
  capabilities: [
    ...["concurrent", "disconnect", "event-stream", "legacy-sse", "oauth", "oauth-client", "restart"],
    ...["session-delete", "static-headers", "tls"],
    ...(sdk.ClientCredentialsProvider ? ["client-credentials"] : []),
  ],
  revisions: sdk.SUPPORTED_PROTOCOL_VERSIONS.filter((revision) => revision < "2026"),
  declares: {
    lacks: Object.fromEntries(
      APPLICATIONS_JOBS.map((one) => [one, APPLICATIONS_JOB]),
    ),
  },
  notes: ["The version is that of the MCP TypeScript SDK. The application keeps the tokens, and checks `state`."],
};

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
    for (const { name, url, headers, is_legacy_sse: isLegacy, oauth_client: known } of setup.servers) {
      const client = known && { client_id: known.id, client_secret: known.secret, issuer: known.issuer };
      const expectedIssuer = namesIssuer ? known?.issuer : undefined;
      const machine = known?.is_machine && { clientId: known.id, clientSecret: known.secret, expectedIssuer };
      servers.set(name, new Server({ url, headers, isLegacy, client, machine }));
    }
  },
  connect: () => onEveryServer((server) => server.connect()),
  log_in: ({ server }) => servers.get(server).logIn(browse),
  async call(request) {
    const result = await servers.get(request.server).call(request.tool, request.arguments ?? {});
    return { text: JSON.stringify(result) };
  },
  disconnect: () => onEveryServer((server) => server.close()),
  restart: () => onEveryServer((server) => server.restart()),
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
