// Marks in the gutter which tests run each line. The marks differ in shape as well as colour.

import * as vscode from "vscode";
import type { Coverage } from "./protocol";

const KINDS = ["passing", "failing", "none", "pending"] as const;

export class Gutter implements vscode.Disposable {
  private readonly marks: vscode.TextEditorDecorationType[];
  private readonly byFile = new Map<string, Coverage>();

  constructor(home: vscode.Uri) {
    this.marks = KINDS.map((kind) =>
      vscode.window.createTextEditorDecorationType({
        gutterIconPath: vscode.Uri.joinPath(home, "media", `line-${kind}.svg`),
        gutterIconSize: "contain",
        rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
      }),
    );
  }

  update(coverage: Coverage): void {
    const file = vscode.Uri.parse(coverage.uri).toString();
    this.byFile.set(file, coverage);
    this.draw(vscode.window.visibleTextEditors.filter((e) => e.document.uri.toString() === file));
  }

  /** An edited line loses its mark until the next check, and the marks below it move. */
  edited({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    const coverage = this.byFile.get(document.uri.toString());
    if (!coverage || !contentChanges.length) {
      return;
    }
    for (const { range, text } of contentChanges) {
      const [first, last] = [range.start.line + 1, range.end.line + 1];
      const shift = text.split("\n").length - 1 - (last - first);
      const keepsTheLast = range.end.character === 0 && (text.endsWith("\n") || last > first);
      const below = keepsTheLast ? last - 1 : last;
      for (const kind of KINDS) {
        const kept = coverage[kind].filter((line) => line < first || line > below);
        coverage[kind] = kept.map((line) => (line > below ? line + shift : line));
      }
    }
    this.update(coverage);
  }

  clear(): void {
    this.byFile.clear();
    this.draw(vscode.window.visibleTextEditors);
  }

  draw(editors: readonly vscode.TextEditor[]): void {
    for (const editor of editors) {
      const coverage = this.byFile.get(editor.document.uri.toString());
      KINDS.forEach((kind, index) => {
        const lines = (coverage?.[kind] ?? []).map((n) => new vscode.Range(n - 1, 0, n - 1, 0));
        editor.setDecorations(this.marks[index], lines);
      });
    }
  }

  dispose(): void {
    this.marks.forEach((mark) => void mark.dispose());
  }
}
