const { spawn } = require("node:child_process");
const { constants } = require("node:os");

// Runs the binary of this platform's package, as if it were this process.
module.exports = (command) => {
  const platform = `@hostcheck/${process.platform}-${process.arch}`;
  let binary;
  try {
    binary = require.resolve(`${platform}/${command}${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    console.error(`error: ${platform} is not installed. Install with optional dependencies, or build hostcheck with cargo.`);
    process.exit(2);
  }
  const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
  child.on("error", (error) => {
    console.error(`error: cannot start ${binary}: ${error.message}`);
    process.exit(2);
  });
};
