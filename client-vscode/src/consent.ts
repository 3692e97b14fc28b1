// Whether this workspace's tests may run on a save. The user is asked once.

import * as vscode from "vscode";

const KEY = "runOnSave";

export class Consent {
  private asked = false;

  constructor(private readonly memory: vscode.Memento) {}

  get given(): boolean {
    return this.memory.get(KEY) === true;
  }

  async record(given: boolean): Promise<void> {
    await this.memory.update(KEY, given);
  }

  /** True if the user has just agreed. A question that is closed unanswered waits for a reload. */
  async askOnce(file: vscode.Uri): Promise<boolean> {
    const wanted = vscode.workspace.getConfiguration("greenloop", file).get("checkOnSave");
    if (this.asked || !wanted || this.memory.get(KEY) !== undefined) {
      return false;
    }
    this.asked = true;
    const yes = "Run tests on save";
    const answer = await vscode.window.showInformationMessage(
      "May greenloop run this workspace's tests when you save?",
      yes,
      "Not in this workspace",
    );
    if (answer) {
      await this.record(answer === yes);
    }
    return answer === yes;
  }
}
