// The API key. It is kept in SecretStorage, and reaches the server through its environment.

import * as vscode from "vscode";

const NAME = "ANTHROPIC_API_KEY";

export async function keyEnvironment(secrets: vscode.SecretStorage): Promise<NodeJS.ProcessEnv> {
  const key = await secrets.get(NAME);
  return key ? { [NAME]: key } : {};
}

export async function askForKey(secrets: vscode.SecretStorage): Promise<void> {
  const key = await vscode.window.showInputBox({
    title: "Anthropic API key",
    prompt: "It is kept in VS Code's secret storage. Leave this empty to remove it.",
    password: true,
    ignoreFocusOut: true,
  });
  if (key !== undefined) {
    await (key.trim() ? secrets.store(NAME, key.trim()) : secrets.delete(NAME));
  }
}
