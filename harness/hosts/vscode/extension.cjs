// Runs inside VS Code, and gives the editor's own commands for the adapter. It speaks JSON lines on a socket.
const { connect } = require("node:net");
const { createInterface } = require("node:readline");
const vscode = require("vscode");

const run = vscode.commands.executeCommand;

const operations = {
  run: (command, ...values) => void run(command, ...values).then(undefined, () => {}),
  start: (id) => run("workbench.mcp.startServer", id, { waitForLiveTools: true }).then(() => {}),
  stop: (id) => run("workbench.mcp.stopServer", id).then(() => {}),
  signOut: (providerId, accountLabel) => run("_signOutOfAccount", { providerId, accountLabel }).then(() => {}),
  open: (file) => vscode.window.showTextDocument(vscode.Uri.file(file)).then(() => {}),
  /** A tool's name comes from what its server calls itself, and two entries may have one server. */
  toolOf: (entry) => vscode.lm.tools.find(({ source }) => source?.label === entry)?.name,
  async call(name, input) {
    const result = await vscode.lm.invokeTool(name, { input });
    return result.content.map((part) => part.value ?? "").join("\n");
  },
  /** The text of the server's output panel, where the editor shows its errors. */
  async output(id) {
    await run("workbench.mcp.showOutput", id);
    const shown = vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === "output");
    return shown.find(({ uri }) => uri.path.endsWith(id) || uri.path.includes(`${id}.`))?.getText() ?? "";
  },
};

exports.activate = () => {
  const adapter = connect(Number(process.env.HOSTCHECK_ADAPTER_PORT), "127.0.0.1");
  createInterface({ input: adapter }).on("line", async (line) => {
    const { id, operation, values } = JSON.parse(line);
    const answer = await Promise.resolve(operations[operation](...values)).then(
      (result) => ({ result }),
      (error) => ({ error: String(error) }),
    );
    adapter.write(`${JSON.stringify({ id, ...answer })}\n`);
  });
};
