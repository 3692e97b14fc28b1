// The status bar item, which speaks for the folder that the user is working in.

import * as vscode from "vscode";
import type { Status } from "./protocol";

const RUN = "greenloop.showRun";
const PROBLEMS = "workbench.actions.view.problems";
const TESTS = "workbench.view.testing.focus";
const OUTPUT = "greenloop.showOutput";
const [RED, AMBER] = ["statusBarItem.errorBackground", "statusBarItem.warningBackground"];
const LOOKS: Record<Status["state"], { icon: string; click: string; background?: string }> = {
  running: { icon: "sync~spin", click: RUN },
  checking: { icon: "sync~spin", click: TESTS },
  fix_ready: { icon: "lightbulb", click: RUN, background: AMBER },
  waiting: { icon: "question", click: RUN, background: AMBER },
  needs_access: { icon: "shield", click: "greenloop.grant", background: AMBER },
  failing: { icon: "error", click: PROBLEMS, background: RED },
  syntax_error: { icon: "circle-slash", click: PROBLEMS, background: RED },
  error: { icon: "warning", click: OUTPUT, background: AMBER },
  green: { icon: "pass-filled", click: TESTS },
  idle: { icon: "beaker", click: "greenloop.check" },
  off: { icon: "play", click: "greenloop.toggleOnSave" },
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
      this.show("sync~spin", "starting", "Starting the server", OUTPUT);
    } else if (stage === "stopped") {
      this.byFolder.clear();
      this.show("warning", "stopped", "The server is not running", "greenloop.restart");
    } else if (!this.byFolder.size) {
      this.show("beaker", "no project", "Open a Python project", OUTPUT);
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
    if (!status) {
      return;
    }
    const { icon, click, background } = LOOKS[status.state];
    const about = {
      uri: status.folder,
      run_id: status.state === "needs_access" ? null : status.run_id,
    };
    const isProvisional = status.state === "green" && !status.settled;
    const own = status.state === "off" ? "off, click to start" : status.text;
    const text = [own, status.aside].filter(Boolean).join(" · ");
    const detail = [status.detail, status.aside_detail].filter(Boolean).join("\n");
    const args = click.startsWith("greenloop.") ? [about] : [];
    this.show(isProvisional ? "circle-large-outline" : icon, text, detail, click, args);
    this.item.backgroundColor = background ? new vscode.ThemeColor(background) : undefined;
    if (status.state === "green") {
      this.item.color = new vscode.ThemeColor("greenloop.passedForeground");
    }
  }

  private show(icon: string, text: string, detail: string, command: string, args: object[] = []) {
    this.item.text = `$(${icon}) greenloop: ${text.replaceAll("$(", "\\$(")}`;
    this.item.tooltip = detail; // A string, so never Markdown.
    this.item.command = { title: "greenloop", command, arguments: args };
    this.item.color = this.item.backgroundColor = undefined;
  }

  dispose(): void {
    this.item.dispose();
  }
}
