// Shows all the files of a change in VS Code's diff editor, with the proof in the panel below.

import * as vscode from "vscode";
import type { Choice, Outline, Review } from "./protocol";

export const SCHEME = "greenloop-review";

export class Reviews implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly proof = vscode.window.createOutputChannel("greenloop proof", "plaintext");
  private texts = new Map<string, string>();
  private shown?: { review: Review; label: string };
  private serial = 0;

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.toString()) ?? "";
  }

  async show(review: Review): Promise<void> {
    await this.close();
    const query = `${review.run_id}-${++this.serial}`; // VS Code keeps a text by its URI
    const side = (name: string, path: string, text: string | null) => {
      const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query, fragment: name });
      this.texts.set(uri.toString(), text ?? "");
      return text === null ? undefined : uri;
    };
    const rows = review.files.map(({ path, before, after }) => {
      const sides = [side("before", path, before), side("after", path, after)];
      return [sides[1] ?? sides[0], ...sides];
    });
    const label = `Review: ${review.title}`;
    this.shown = { review, label };
    const next = review.choices.map(({ title }) => title).join(" or ");
    const lines = [review.outcome.toUpperCase(), ...review.proof.map((line) => `• ${line}`)];
    this.proof.replace([...lines, next && `${next} with the buttons at the top right.`].join("\n"));
    this.proof.show(true);
    await vscode.commands.executeCommand("vscode.changes", label, rows);
    this.offerButtons();
  }

  /** Says which buttons the editor's title is to have. */
  offerButtons(): void {
    const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
    const choices = tab && this.isOurs(tab) ? (this.shown?.review.choices ?? []) : [];
    const names = choices.map(({ name }) => `<${name}>`).join("");
    void vscode.commands.executeCommand("setContext", "greenloop.reviewChoices", names);
  }

  /** What the review in front of the user offers under this name, if it does. */
  choice(name: string): Choice | undefined {
    const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
    return tab && this.isOurs(tab)
      ? this.shown?.review.choices.find((each) => each.name === name)
      : undefined;
  }

  /** A review of a run that has moved on would offer what can no longer be done. */
  async closeIfSettled(run: Outline): Promise<void> {
    if (run.run_id === this.shown?.review.run_id && !run.choices.some((c) => c.name === "review")) {
      await this.close();
    }
  }

  dispose(): void {
    this.proof.dispose();
  }

  private isOurs(tab: vscode.Tab): boolean {
    return this.shown !== undefined && tab.label.startsWith(this.shown.label);
  }

  private async close(): Promise<void> {
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    const ours = tabs.filter((tab) => this.isOurs(tab));
    this.shown = undefined;
    this.proof.clear();
    this.proof.hide();
    await vscode.window.tabGroups.close(ours);
    this.texts = new Map();
  }
}
