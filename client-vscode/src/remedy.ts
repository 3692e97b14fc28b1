// Explains a server that is missing or will not stay up, with a button that puts it right.

import * as vscode from "vscode";
import { type Locator, Missing } from "./locate";
import { inert } from "./protocol";

const BUTTONS = {
  setting: "Use the built-in server",
  python: "Choose a Python",
  retry: "Try again",
};

export async function offerRemedy(error: unknown, locator: Locator): Promise<void> {
  const remedy = error instanceof Missing ? error.remedy : "retry";
  const reason = error instanceof Error ? error.message : String(error);
  const chosen = await vscode.window.showErrorMessage(
    inert(`greenloop: ${reason}`),
    BUTTONS[remedy],
    "Show the output",
  );
  if (chosen !== BUTTONS[remedy]) {
    await (chosen && vscode.commands.executeCommand("greenloop.showOutput"));
    return;
  }
  if (remedy === "setting") {
    // The change of this setting restarts the server.
    await vscode.workspace.getConfiguration("greenloop").update("server.path", undefined, true);
    return;
  }
  if (remedy === "python") {
    const files = await vscode.window.showOpenDialog({ title: "Python 3.11 or later" });
    locator.chosenPython = files?.[0]?.fsPath;
  }
  await vscode.commands.executeCommand("greenloop.restart");
}
