// Writes the package.json of the launcher, and that of this platform's binaries.
const { writeFileSync } = require("node:fs");

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-arm64", "win32-x64"];
const [version, launcher, binaries] = process.argv.slice(2);

function write(folder, manifest) {
  const whole = { ...manifest, version, license: "MIT OR Apache-2.0" };
  writeFileSync(`${folder}/package.json`, `${JSON.stringify(whole, null, 2)}\n`);
}

write(launcher, {
  name: "hostcheck",
  description: "Tests how an MCP host handles secrets and authority",
  bin: { hostcheck: "hostcheck.js", "hostcheck-reference": "hostcheck-reference.js" },
  engines: { node: ">=18" },
  optionalDependencies: Object.fromEntries(PLATFORMS.map((platform) => [`@hostcheck/${platform}`, version])),
});
write(binaries, {
  name: `@hostcheck/${process.platform}-${process.arch}`,
  description: "The binaries of hostcheck for one platform",
  os: [process.platform],
  cpu: [process.arch],
  libc: process.platform === "linux" ? ["glibc"] : undefined,
});
