// The TypeScript SDK, which is one package in 1.x and another from 2.0 on.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

function versionOf(name) {
  for (const folder of createRequire(import.meta.url).resolve.paths(name).slice(0, 2)) {
    try {
      return JSON.parse(readFileSync(join(folder, name, "package.json"))).version;
    } catch {
      // It is not installed in this folder.
    }
  }
}

async function loadFirstLine() {
  const parts = ["client/index", "client/streamableHttp", "client/sse", "client/auth", "client/auth-extensions", "types"];
  const modules = await Promise.all(parts.map((part) => import(`@modelcontextprotocol/sdk/${part}.js`)));
  return Object.assign({}, ...modules);
}

export const version = versionOf("@modelcontextprotocol/client") ?? versionOf("@modelcontextprotocol/sdk");
export const isFirstLine = version.startsWith("1.");
export const sdk = await (isFirstLine ? loadFirstLine() : import("@modelcontextprotocol/client"));
