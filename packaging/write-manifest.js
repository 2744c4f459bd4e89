// Writes the package.json of this platform's binaries. It depends on nothing, so npm asks no registry.
const { writeFileSync } = require("node:fs");

const [version, folder] = process.argv.slice(2);
const suffix = process.platform === "win32" ? ".exe" : "";
const manifest = {
  name: "hostcheck",
  version,
  description: "Tests how an MCP host handles secrets and authority",
  license: "MIT OR Apache-2.0",
  // The binaries themselves. A launcher in Node would undo `nohup`.
  bin: { hostcheck: `hostcheck${suffix}`, "hostcheck-reference": `hostcheck-reference${suffix}` },
  os: [process.platform],
  cpu: [process.arch],
  libc: process.platform === "linux" ? ["glibc"] : undefined,
};
writeFileSync(`${folder}/package.json`, `${JSON.stringify(manifest, null, 2)}\n`);
