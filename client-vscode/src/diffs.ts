// Shows all the files of a change, whole and highlighted, in VS Code's own diff editor.

import * as vscode from "vscode";
import type { Sides } from "./protocol";

export const SCHEME = "greenloop-review";

export class Diffs implements vscode.TextDocumentContentProvider {
  private texts = new Map<string, string>();
  private serial = 0;

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.toString()) ?? "";
  }

  async show(files: Sides[]): Promise<void> {
    this.texts = new Map();
    const query = `${Date.now()}-${++this.serial}`; // VS Code keeps a text by its URI.
    const side = (name: string, path: string, text: string | null) => {
      const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query, fragment: name });
      this.texts.set(uri.toString(), text ?? "");
      return text === null ? undefined : uri;
    };
    const rows = files.map(({ path, before, after }) => {
      const sides = [side("before", path, before), side("after", path, after)];
      return [sides[1] ?? sides[0], ...sides];
    });
    await vscode.commands.executeCommand("vscode.changes", "greenloop's change", rows);
  }
}
