// Offers checks while typing, once, after the user has seen a save turn green.

import * as vscode from "vscode";
import type { Status } from "./protocol";

const KEY = "offeredTyping";
const SETTING = "checkWhileTyping";

export async function offerTypingOnce(memory: vscode.Memento, status: Status): Promise<void> {
  if (status.state !== "green" || !status.settled || memory.get(KEY)) {
    return;
  }
  const settings = vscode.workspace.getConfiguration("greenloop");
  const chosen = settings.inspect<boolean>(SETTING);
  await memory.update(KEY, true);
  if ((chosen?.globalValue ?? chosen?.workspaceValue) !== undefined) {
    return;
  }
  const yes = "Check while I type";
  const answer = await vscode.window.showInformationMessage(
    "greenloop can also run the likely tests as you type, confined and without saving.",
    yes,
    "Only on save",
  );
  if (answer === yes) {
    await settings.update(SETTING, true, vscode.ConfigurationTarget.Global);
  }
}
