// Feeds VS Code's Testing view with what the checks find, and passes its buttons on to the server.

import * as vscode from "vscode";
import { debugTests } from "./debug";
import type { Execute, Failure, TestNews, Tests } from "./protocol";
import { leavesOf, TestTree } from "./test-tree";
import { walk } from "./walk";

// VS Code forgets all but its latest runs, and with them the state of the tests that they held.
const RUNS_BETWEEN_FULL_REPORTS = 40;

export class Testing implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("greenloop", "greenloop");
  private readonly tree = new TestTree(this.controller);
  private readonly profile: vscode.TestRunProfile;
  private readonly running = new Map<string, vscode.TestRun>(); // By folder.
  private readonly latest = new Map<vscode.TestItem, TestNews>();
  private readonly onEnd = new WeakMap<vscode.TestRun, () => void>();
  private runs = 0;

  constructor(private readonly execute: Execute) {
    const { Run, Debug } = vscode.TestRunProfileKind;
    // With two defaults, "Run Tests" would run every test twice.
    const isDefault = !vscode.workspace.getConfiguration("python").get("testing.pytestEnabled");
    const run = this.run.bind(this);
    this.profile = this.controller.createRunProfile("greenloop", Run, run, isDefault);
    this.profile.supportsContinuousRun = true;
    this.controller.createRunProfile("greenloop", Debug, (r) => this.debug(r), isDefault);
    this.controller.createRunProfile("greenloop: walk through", Debug, async (request) => {
      for (const [uri, targets] of this.chosen(request)) {
        await walk(execute, { uri, targets: targets.length ? targets : ["."] });
      }
    });
    this.controller.refreshHandler = async () => {
      await Promise.all(folders().map((uri) => execute("greenloop.check", { uri })));
    };
  }

  update({ folder: spelled, tests, removed, is_running }: Tests): void {
    const folder = vscode.Uri.parse(spelled).toString();
    for (const news of tests) {
      const item = this.tree.place(folder, news);
      this.latest.set(item, news);
      if (news.status === "unknown") {
        this.controller.invalidateTestResults(item);
      } else if (news.is_new) {
        report(this.runIn(folder), item, news);
      }
    }
    const gone = new Set(removed);
    for (const [item, news] of gone.size ? this.latest : []) {
      if (gone.has(news.id) && this.tree.targetOf(item)?.folder === folder) {
        this.latest.delete(item);
        this.tree.remove(folder, news.id);
      }
    }
    if (!is_running) {
      this.end(folder);
    }
  }

  clear(): void {
    [...this.running.keys()].forEach((folder) => this.end(folder));
    this.latest.clear();
    this.tree.clear();
  }

  dispose(): void {
    this.controller.dispose();
  }

  /** A check that the user did not start here takes no focus, and opens no panel. */
  private runIn(folder: string): vscode.TestRun {
    const unasked = new vscode.TestRunRequest(undefined, undefined, this.profile, false, true);
    return this.running.get(folder) ?? this.begin(folder, unasked);
  }

  private begin(folder: string, request: vscode.TestRunRequest): vscode.TestRun {
    this.end(folder);
    const run = this.controller.createTestRun(request, "greenloop", false);
    this.running.set(folder, run);
    if (!request.include && ++this.runs % RUNS_BETWEEN_FULL_REPORTS === 0) {
      for (const [item, news] of this.latest) {
        // A failing test is reported by every check anyway.
        if (news.status !== "failed") {
          report(run, item, { ...news, output: "" });
        }
      }
    }
    return run;
  }

  private end(folder: string): void {
    const run = this.running.get(folder);
    if (run) {
      this.running.delete(folder);
      run.end();
      this.onEnd.get(run)?.();
    }
  }

  private async run(request: vscode.TestRunRequest, token: vscode.CancellationToken) {
    if (request.continuous) {
      await this.keepChecking(token);
      return;
    }
    const checks = [...this.chosen(request)].map(async ([uri, targets]) => {
      const run = this.begin(uri, request);
      const ended = new Promise<void>((resolve) => this.onEnd.set(run, resolve));
      request.include?.flatMap(leavesOf).forEach((item) => run.enqueued(item));
      const run_id = await this.execute("greenloop.check", { uri, targets, all: !targets.length });
      if (typeof run_id === "string") {
        run.token.onCancellationRequested(() => this.execute("greenloop.cancel", { uri, run_id }));
      } else {
        this.end(uri);
      }
      await ended; // VS Code ends a run once its handler has returned.
    });
    await Promise.all(checks);
  }

  /** A continuous run is what checks on save already are. Stopping it turns them off. */
  private async keepChecking(token: vscode.CancellationToken): Promise<void> {
    const turn = (on: boolean) =>
      Promise.all(folders().map((uri) => this.execute("greenloop.toggleOnSave", { uri, on })));
    token.onCancellationRequested(() => turn(false));
    await turn(true);
  }

  private async debug(request: vscode.TestRunRequest): Promise<void> {
    for (const [uri, targets] of this.chosen(request)) {
      await debugTests(this.execute, uri, targets);
    }
  }

  /** The names to run in each folder. None means all of its tests. */
  private chosen({ include, exclude }: vscode.TestRunRequest): Map<string, string[]> {
    if (!include && !exclude?.length) {
      return new Map(folders().map((uri) => [uri, []]));
    }
    let items = include ?? [...this.controller.items].map(([, item]) => item);
    if (exclude?.length) {
      const unwanted = new Set(exclude.flatMap(leavesOf));
      items = items.flatMap(leavesOf).filter((item) => !unwanted.has(item));
    }
    const chosen = new Map<string, string[]>();
    for (const { folder, name } of items.flatMap((item) => this.tree.targetOf(item) ?? [])) {
      chosen.set(folder, chosen.get(folder) ?? []);
      chosen.get(folder)?.push(name);
    }
    return chosen;
  }
}

function folders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.toString());
}

function report(run: vscode.TestRun, item: vscode.TestItem, news: TestNews): void {
  const text = [news.failure?.traceback, news.output].filter(Boolean).join("\n");
  if (text) {
    run.appendOutput(`${news.id}\n${text}\n`.replaceAll("\n", "\r\n"), undefined, item);
  }
  if (news.failure) {
    run.failed(item, messageOf(item, news.failure), news.seconds * 1000);
  } else if (news.status === "passed") {
    run.passed(item, news.seconds * 1000);
  } else if (news.status === "skipped") {
    run.skipped(item);
  }
}

function messageOf(item: vscode.TestItem, failure: Failure): vscode.TestMessage {
  const { message: text, expected, actual } = failure; // A string, so never Markdown.
  const hasSides = expected !== null && actual !== null;
  const message = hasSides
    ? vscode.TestMessage.diff(text, expected, actual)
    : new vscode.TestMessage(text);
  const at = (line: number) => new vscode.Position(line - 1, 0);
  // On the failing line, VS Code would draw this over the values.
  message.location = item.uri && new vscode.Location(item.uri, item.range ?? at(failure.line));
  message.stackTrace = [...failure.frames]
    .reverse()
    .map((f) => new vscode.TestMessageStackFrame(f.function, vscode.Uri.parse(f.uri), at(f.line)));
  return message;
}
