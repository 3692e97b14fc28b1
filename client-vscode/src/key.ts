// The API key. It is kept in SecretStorage, and the server holds it in memory.

import * as vscode from "vscode";

const NAME = "ANTHROPIC_API_KEY";

export async function keyEnvironment(secrets: vscode.SecretStorage): Promise<NodeJS.ProcessEnv> {
  const key = await secrets.get(NAME);
  return key ? { [NAME]: key } : {};
}

/** With none stored, the one in the editor's own environment counts again. */
export async function currentKey(secrets: vscode.SecretStorage): Promise<string> {
  return (await secrets.get(NAME)) ?? process.env[NAME] ?? "";
}

export async function askForKey(secrets: vscode.SecretStorage): Promise<string | undefined> {
  const typed = await vscode.window.showInputBox({
    title: "Anthropic API key",
    prompt: "It is kept in VS Code's secret storage. Leave this empty to remove it.",
    password: true,
    ignoreFocusOut: true,
    validateInput: (text) => (/^[!-~]*$/.test(text.trim()) ? null : "A key is one word."),
  });
  const key = typed?.trim();
  if (key !== undefined) {
    await (key ? secrets.store(NAME, key) : secrets.delete(NAME));
    const said = key ? "The API key is stored." : "The stored API key is removed.";
    void vscode.window.showInformationMessage(`greenloop: ${said}`);
  }
  return key;
}
