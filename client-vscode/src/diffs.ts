// Shows a change in VS Code's own diff editor, with a lens on each hunk to take it or leave it.

import * as vscode from "vscode";
import type { Difference, Execute, Merge, RunName, Sides } from "./protocol";

export const SCHEME = "greenloop-review";
const MOST_TEXTS = 400;

export class Diffs implements vscode.TextDocumentContentProvider, vscode.CodeLensProvider {
  private readonly texts = new Map<string, string>();
  private readonly runs = new Map<string, RunName>(); // By the query of their files' URIs.
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.changed.event;
  private serial = 0;

  constructor(private readonly execute: Execute) {}

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.toString()) ?? "";
  }

  async provideCodeLenses({ uri, lineCount }: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    return (await this.partsOf(uri)).map(({ line, is_taken }) => {
      const at = Math.min(line, lineCount) - 1;
      const title = is_taken ? "$(check) Taken · leave it out" : "$(close) Left out · take it";
      const command = { title, command: "greenloop.choose", arguments: [uri, line] };
      return new vscode.CodeLens(new vscode.Range(at, 0, at, 0), command);
    });
  }

  moved(): void {
    this.changed.fire();
  }

  /** Takes or leaves the hunk at this line, by default the cursor's. */
  async toggle(given?: vscode.Uri, givenLine?: number): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const uri = given ?? editor?.document.uri;
    const line = givenLine ?? (editor?.selection.active.line ?? 0) + 1;
    const [run, parts] = [this.runs.get(uri?.query ?? ""), uri ? await this.partsOf(uri) : []];
    const part = parts.filter((each) => each.line <= line).at(-1) ?? parts.at(0);
    if (run && part) {
      const all = (await this.sidesOf(run)).flatMap((file) => file.parts);
      const left = all.filter(({ name, is_taken }) => is_taken === (name === part.name));
      const without = [...new Set(left.map(({ name }) => name))];
      await this.execute("greenloop.choose", { uri: run.folder, run_id: run.run_id, without });
    }
  }

  /** One file in an editor of its own, or all of them in one. Without a line, VS Code finds the first change. */
  async show(run: RunName, path?: string, line?: number): Promise<void> {
    const query = this.newQuery();
    this.runs.set(query, run);
    const rows = (await this.sidesOf(run)).map((file) => ({
      ...file,
      uris: [this.side(query, "before", file), this.side(query, "after", file)],
    }));
    const one = rows.length === 1 ? rows[0] : rows.find((each) => each.path === path);
    if (one) {
      const selection = line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
      const title = `${one.path} (greenloop's change)`;
      await vscode.commands.executeCommand("vscode.diff", ...one.uris, title, { selection });
    } else {
      const changes = rows.map(({ uris, before, after }) => [
        uris[1],
        before === null ? undefined : uris[0],
        after === null ? undefined : uris[1],
      ]);
      await vscode.commands.executeCommand("vscode.changes", "greenloop's change", changes);
    }
  }

  async showDifference({ title, ...sides }: Difference): Promise<void> {
    const [query, file] = [this.newQuery(), { path: "behaviour.txt", ...sides }];
    const uris = [this.side(query, "before", file), this.side(query, "after", file)];
    await vscode.commands.executeCommand("vscode.diff", ...uris, `${title}: old ↔ new`);
  }

  /** VS Code has no public command for its merge editor. The marked file serves without it. */
  async showMerge(files: Merge): Promise<void> {
    const uri = (name: keyof Merge) => vscode.Uri.parse(files[name]);
    const input1 = { uri: uri("proposed"), title: "greenloop's" };
    const input2 = { uri: uri("yours"), title: "Yours" };
    const merge = { base: uri("base"), input1, input2, output: uri("result") };
    try {
      await vscode.commands.executeCommand("_open.mergeEditor", merge);
    } catch {
      await vscode.window.showTextDocument(merge.output);
    }
  }

  /** VS Code keeps a text by its URI. */
  private newQuery(): string {
    [...this.texts.keys()].slice(0, -MOST_TEXTS).forEach((key) => this.texts.delete(key));
    return `${Date.now()}-${++this.serial}`;
  }

  private side(query: string, name: "before" | "after", file: Omit<Sides, "parts">): vscode.Uri {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${file.path}`, query, fragment: name });
    this.texts.set(uri.toString(), file[name] ?? "");
    return uri;
  }

  private async sidesOf({ folder, run_id }: RunName): Promise<Sides[]> {
    const answer = await this.execute("greenloop.showRun", { uri: folder, run_id, view: "sides" });
    return (answer as { sides?: Sides[] } | undefined)?.sides ?? [];
  }

  private async partsOf(uri: vscode.Uri): Promise<Sides["parts"]> {
    const run = uri.fragment === "after" ? this.runs.get(uri.query) : undefined;
    const files = run ? await this.sidesOf(run) : [];
    return files.find(({ path }) => `/${path}` === uri.path)?.parts ?? [];
  }
}
