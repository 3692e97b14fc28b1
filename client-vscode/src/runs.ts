// The Runs view. The server outlines each run, and this only draws the outlines.

import * as vscode from "vscode";
import type { Choice, Execute, Outline, RunName, Step } from "./protocol";

const ICONS: Record<Step["look"], [icon: string, colour?: string]> = {
  running: ["loading~spin"],
  pending: ["circle-large-outline"],
  good: ["pass", "testing.iconPassed"],
  bad: ["error", "testing.iconFailed"],
  warning: ["warning", "list.warningForeground"],
  thought: ["lightbulb", "editorLightBulb.foreground"],
  note: ["dash"],
};
const REDRAW_MS = 100;

export class Row extends vscode.TreeItem {
  readonly children: Row[];

  constructor(
    step: Step,
    id: string,
    open: boolean,
    run: RunName,
    readonly choices: Choice[] = [],
  ) {
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    super(step.label, step.children.length ? (open ? Expanded : Collapsed) : None);
    const [icon, colour] = ICONS[step.look];
    // A row is known anew when it gains children, or it would stay shut.
    this.id = step.children.length ? `${id}+` : id;
    this.description = step.detail;
    this.tooltip = step.tooltip; // a string, so never Markdown
    this.iconPath = new vscode.ThemeIcon(icon, colour ? new vscode.ThemeColor(colour) : undefined);
    this.contextValue = choices.map(({ name }) => `<${name}>`).join("");
    const about = { uri: run.folder, run_id: run.run_id };
    this.command = { title: "Show the run", command: "greenloop.showRun", arguments: [about] };
    this.children = step.children.map(
      (child, index) => new Row(child, `${id}/${index}`, child.open, run),
    );
  }
}

export class RunsView implements vscode.TreeDataProvider<Row> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private runs: Outline[] = []; // the latest first
  private redraw?: NodeJS.Timeout;
  private heard = new Map<string, Outline>(); // since the history was asked for

  constructor(private readonly execute: Execute) {}

  update(outline: Outline): void {
    this.heard.set(outline.run_id, outline);
    const index = this.runs.findIndex(({ run_id }) => run_id === outline.run_id);
    this.runs.splice(Math.max(index, 0), index < 0 ? 0 : 1, outline);
    this.redraw ??= setTimeout(() => {
      this.redraw = undefined;
      this.changed.fire();
    }, REDRAW_MS);
  }

  /** Reads the history, which also has the runs of terminals and other windows. */
  async load(): Promise<Outline[]> {
    const heard = (this.heard = new Map());
    const answers = await Promise.all(
      (vscode.workspace.workspaceFolders ?? []).map(({ uri }) =>
        this.execute("greenloop.history", { uri: uri.toString(), view: "none" }),
      ),
    );
    if (answers.length) {
      this.runs = answers.flatMap((each) => (each as { outlines?: Outline[] })?.outlines ?? []);
      [...heard.values()].forEach((outline: Outline) => this.update(outline));
      this.changed.fire();
    }
    return this.runs;
  }

  getChildren(row?: Row): Row[] {
    return (
      row?.children ?? this.runs.map((run) => new Row(run, run.run_id, false, run, run.choices))
    );
  }

  getTreeItem(row: Row): Row {
    return row;
  }
}
