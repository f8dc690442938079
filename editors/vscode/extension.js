const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = (context) => {
  const command = workspace.getConfiguration("reqlang").get("path");
  const fileEvents = workspace.createFileSystemWatcher("**/*.req");
  context.subscriptions.push(fileEvents);
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "req" }));
  const options = { documentSelector, synchronize: { fileEvents } };
  client = new LanguageClient("reqlang", { command, args: ["lsp"] }, options);
  return client.start();
};

exports.deactivate = () => client?.stop();
