// The status bar item, which speaks for the folder that the user is working in.

import * as vscode from "vscode";
import type { Status } from "./protocol";

const RUNS = "greenloop.runs.focus";
const PROBLEMS = "workbench.actions.view.problems";
const LOOKS: Record<Status["state"], { icon: string; click: string }> = {
  running: { icon: "sync~spin", click: RUNS },
  checking: { icon: "sync~spin", click: "greenloop.showOutput" },
  fix_ready: { icon: "lightbulb", click: "greenloop.review" },
  waiting: { icon: "question", click: RUNS },
  failing: { icon: "error", click: PROBLEMS },
  syntax_error: { icon: "circle-slash", click: PROBLEMS },
  error: { icon: "warning", click: "greenloop.showOutput" },
  green: { icon: "pass", click: "greenloop.check" },
  idle: { icon: "beaker", click: "greenloop.check" },
  off: { icon: "debug-pause", click: "greenloop.toggleOnSave" },
};

export class StatusBar implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem(
    "status",
    vscode.StatusBarAlignment.Left,
  );
  private readonly byFolder = new Map<string, Status>(); // the latest news last

  constructor() {
    this.item.name = "greenloop";
    this.item.show();
  }

  lifecycle(stage: "starting" | "started" | "stopped"): void {
    if (stage === "starting") {
      this.byFolder.clear();
      this.show("sync~spin", "greenloop", "Starting the server", "greenloop.showOutput");
    } else if (stage === "stopped") {
      this.byFolder.clear();
      this.show("warning", "greenloop", "The server is not running", "greenloop.restart");
    } else if (!this.byFolder.size) {
      this.show("beaker", "greenloop", "Open a Python project", "greenloop.showOutput");
    }
  }

  update(status: Status): void {
    const folder = vscode.Uri.parse(status.folder).toString();
    this.byFolder.delete(folder);
    this.byFolder.set(folder, status);
    this.render();
  }

  forget(folders: readonly vscode.WorkspaceFolder[]): void {
    folders.forEach(({ uri }) => this.byFolder.delete(uri.toString()));
    this.render();
  }

  render(): void {
    const file = vscode.window.activeTextEditor?.document.uri;
    const folder = file && vscode.workspace.getWorkspaceFolder(file)?.uri.toString();
    const status = this.byFolder.get(folder ?? "") ?? [...this.byFolder.values()].at(-1);
    if (status) {
      const { icon, click } = LOOKS[status.state];
      const about = { uri: status.folder, run_id: status.run_id };
      this.show(
        icon,
        status.text,
        status.detail,
        click,
        click === RUNS || click === PROBLEMS ? [] : [about],
      );
    }
  }

  private show(icon: string, text: string, detail: string, command: string, args: object[] = []) {
    this.item.text = `$(${icon}) ${text}`;
    this.item.tooltip = `greenloop: ${detail}`; // a string, so never Markdown
    this.item.command = { title: "greenloop", command, arguments: args };
  }

  dispose(): void {
    this.item.dispose();
  }
}
