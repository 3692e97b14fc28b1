// Holds the one panel in which a goal is written and a run is followed. panel/ draws it.

import * as vscode from "vscode";
import type { Diffs } from "./diffs";
import type { FromPanel, Subject, ToPanel } from "./messages";
import type { Choice, Execute, Name, Page, RunName } from "./protocol";

export const PANEL = "greenloop.panel";
const DRAFTS = "drafts";
const REDRAW_MS = 150;

export class Panel implements vscode.WebviewPanelSerializer<{ subject?: Subject }> {
  private view?: vscode.WebviewPanel;
  private subject?: Subject;
  private page?: Page;
  private redraw?: NodeJS.Timeout;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly execute: Execute,
    private readonly diffs: Diffs,
    private readonly watching: (run: string | null) => void,
  ) {}

  async show(subject: Subject): Promise<void> {
    this.subject = subject;
    if (this.view) {
      this.view.reveal();
      await this.draw();
    } else {
      const options = { retainContextWhenHidden: true, enableFindWidget: true };
      const column = vscode.ViewColumn.Active;
      this.adopt(vscode.window.createWebviewPanel(PANEL, "greenloop", column, options));
    }
  }

  /** VS Code calls this after a reload, with what the panel last saved. */
  deserializeWebviewPanel(view: vscode.WebviewPanel, saved?: { subject?: Subject }): Promise<void> {
    if (this.view || !saved?.subject) {
      view.dispose();
    } else {
      this.subject = saved.subject;
      this.adopt(view);
    }
    return Promise.resolve();
  }

  moved(run: RunName): void {
    if (run.run_id === this.run?.run_id) {
      this.redraw ??= setTimeout(() => void this.draw(), REDRAW_MS);
    }
  }

  /** What the run in front of the user offers under this name, if it does. */
  choice(name: string): Choice | undefined {
    return this.view?.active ? this.page?.choices.find((each) => each.name === name) : undefined;
  }

  private get run(): RunName | undefined {
    return this.subject && "run" in this.subject ? this.subject.run : undefined;
  }

  private adopt(view: vscode.WebviewPanel): void {
    const { webview } = (this.view = view);
    const dist = vscode.Uri.joinPath(this.context.extensionUri, "dist");
    const link = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
    const policy = `default-src 'none'; style-src ${webview.cspSource}; script-src ${webview.cspSource}`;
    webview.options = { enableScripts: true, localResourceRoots: [dist] };
    webview.html = `<!doctype html><html lang="en"><meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${policy}">
      <link rel="stylesheet" href="${link("panel.css")}">
      <body><script src="${link("panel.js")}"></script></body></html>`;
    webview.onDidReceiveMessage((message: FromPanel) => this.hear(message));
    view.onDidChangeViewState(() => this.tellWhatIsSeen());
    view.onDidDispose(() => {
      this.view = this.subject = this.page = undefined;
      this.tellWhatIsSeen();
    });
  }

  private tellWhatIsSeen(): void {
    this.watching((this.view?.visible && this.run?.run_id) || null);
  }

  private post(message: ToPanel): void {
    void this.view?.webview.postMessage(message);
  }

  private async draw(): Promise<void> {
    clearTimeout(this.redraw);
    this.redraw = undefined;
    this.tellWhatIsSeen();
    const subject = this.subject;
    if (subject && "goal" in subject) {
      this.page = undefined;
      this.retitle("New goal");
      this.post(subject);
    } else if (subject) {
      const answer = await this.ask<{ panel?: Page; summary: string }>(subject.run, "panel");
      if (subject === this.subject) {
        const page = (this.page = answer?.panel);
        this.retitle(page?.title ?? "greenloop");
        this.post(page ? { page } : { problem: answer?.summary ?? "The server is not running." });
      }
    }
  }

  private async ask<T>({ folder, run_id }: RunName, view: string): Promise<T | undefined> {
    return (await this.execute("greenloop.showRun", { uri: folder, run_id, view })) as T;
  }

  private retitle(title: string): void {
    const line = title.split("\n")[0];
    if (this.view) {
      this.view.title = line.length > 30 ? `${line.slice(0, 29)}…` : line;
    }
  }

  private async hear(message: FromPanel): Promise<void> {
    const run = this.run;
    if ("ready" in message) {
      this.post({ drafts: this.context.workspaceState.get(DRAFTS, {}) });
      await this.draw();
    } else if ("drafts" in message) {
      await this.context.workspaceState.update(DRAFTS, message.drafts);
    } else if ("names" in message) {
      const goal = this.subject && "goal" in this.subject ? this.subject.goal : undefined;
      const about = { uri: run?.folder ?? goal?.argument.uri, text: message.names };
      const answer = (await this.execute("greenloop.names", about)) as { names?: Name[] } | null;
      this.post({ names: answer?.names ?? [], text: message.names });
    } else if ("command" in message) {
      await this.carryOut(message.command, message.argument).finally(() =>
        this.post({ done: true }),
      );
    } else if (run && "without" in message) {
      await this.execute("greenloop.choose", { uri: run.folder, run_id: run.run_id, ...message });
    } else if (run && "open" in message) {
      await this.open(run, message.open, message.line);
    } else if (run && "compare" in message) {
      await this.diffs.show(run, message.compare);
    }
  }

  /** A place in a changed file is counted in the change, which may not be in the files yet. */
  private async open(run: RunName, path: string, line: number): Promise<void> {
    const isChanged = this.page?.files.some((file) => file.path === path);
    if (isChanged && this.page?.fate !== "applied") {
      await this.diffs.show(run, path, line);
    } else if (!path.split("/").includes("..")) {
      const file = vscode.Uri.joinPath(vscode.Uri.parse(run.folder), path);
      const selection = new vscode.Range(line - 1, 0, line - 1, 0);
      await vscode.commands.executeCommand("vscode.open", file, { selection });
    }
  }

  /** If the command leads to another run, the panel follows it. */
  private async carryOut(command: string, argument: { uri?: string }): Promise<void> {
    const subject = this.subject;
    const answer = (await this.execute(command, argument)) as string | Partial<RunName> | null;
    const run_id = typeof answer === "string" ? answer : answer?.run_id;
    if (run_id && subject === this.subject) {
      this.subject = { run: { folder: argument.uri ?? "", run_id } };
    }
    await this.draw();
  }
}
