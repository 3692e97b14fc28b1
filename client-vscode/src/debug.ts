// Starts tests under the Python Debugger extension, as the server says that they are to be started.

import * as vscode from "vscode";
import type { Execute } from "./protocol";

const DEBUGGER = "ms-python.debugpy";

export async function debugTests(execute: Execute, uri: string, targets: string[]): Promise<void> {
  if (!vscode.extensions.getExtension(DEBUGGER)) {
    const message = "greenloop: debugging a test needs the Python Debugger extension.";
    void vscode.window.showErrorMessage(message, "Show it").then((chosen) => {
      return chosen && vscode.commands.executeCommand("workbench.extensions.search", DEBUGGER);
    });
    return;
  }
  const how = (await execute("greenloop.debug", { uri, targets })) as { python?: string } | null;
  if (how?.python) {
    const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(uri));
    const launch = { type: "debugpy", request: "launch", name: "greenloop" };
    await vscode.debug.startDebugging(folder, { ...launch, ...how, console: "internalConsole" });
  }
}
