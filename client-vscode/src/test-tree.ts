// The Testing view's tree: files, classes, functions and their parameters, from the tests' ids.

import * as vscode from "vscode";
import type { Test } from "./protocol";

/** What an item stands for: a name that the server takes as a target, in one folder. */
export interface Target {
  folder: string;
  name: string;
}

export class TestTree {
  private readonly items = new Map<string, vscode.TestItem>();
  private readonly targets = new WeakMap<vscode.TestItem, Target>();
  private serial = 0;

  constructor(private readonly controller: vscode.TestController) {}

  targetOf(item: vscode.TestItem): Target | undefined {
    return this.targets.get(item);
  }

  /** Finds or makes a test's item, and moves it to its line. */
  place(folder: string, test: Test): vscode.TestItem {
    const uri = vscode.Uri.parse(test.uri);
    const range = test.line ? new vscode.Range(test.line - 1, 0, test.line - 1, 0) : undefined;
    let item: vscode.TestItem | undefined;
    if ((vscode.workspace.workspaceFolders?.length ?? 0) > 1) {
      const root = vscode.Uri.parse(folder);
      item = this.item({ folder, name: "." }, root.path.split("/").pop() ?? "", root);
    }
    for (const { name, label } of stepsTo(test.id)) {
      item = this.item({ folder, name }, label, uri, item);
    }
    const leaf = item!;
    const family = leaf.parent && test.id.endsWith("]") ? leaf.parent : leaf;
    for (const each of range ? [leaf, family] : []) {
      if (each.range?.start.line !== range?.start.line) {
        each.range = range;
      }
    }
    if (test.line) {
      this.sort(family, test.line);
    }
    return leaf;
  }

  /** A file's tests stand in its own order, and a class where its first test is. */
  private sort(item: vscode.TestItem, line: number): void {
    item.sortText = String(line).padStart(9, "0");
    let holder = item.parent;
    while (holder && this.targets.get(holder)?.name.includes("::")) {
      holder.sortText = [...holder.children].map(([, each]) => each.sortText).sort()[0];
      holder = holder.parent;
    }
  }

  /** A parent goes with its last child. A file that could not be collected may have gained some. */
  remove(folder: string, name: string): void {
    let item = this.items.get(keyOf({ folder, name }));
    while (item && !item.children.size) {
      const parent: vscode.TestItem | undefined = item.parent;
      this.items.delete(item.id);
      (parent?.children ?? this.controller.items).delete(item.id);
      item = parent;
    }
  }

  clear(): void {
    this.items.clear();
    this.controller.items.replace([]);
  }

  private item(target: Target, label: string, uri: vscode.Uri, parent?: vscode.TestItem) {
    let item = this.items.get(keyOf(target));
    if (!item) {
      item = this.controller.createTestItem(keyOf(target), label.replaceAll("$(", "\\$("), uri);
      // Cases keep the order in which they come. A file is sorted by its name.
      item.sortText = target.name.includes("::")
        ? `9${String(++this.serial).padStart(8, "0")}`
        : label;
      this.items.set(item.id, item);
      this.targets.set(item, target);
      (parent?.children ?? this.controller.items).add(item);
    }
    return item;
  }
}

export function leavesOf(item: vscode.TestItem): vscode.TestItem[] {
  return item.children.size ? [...item.children].flatMap(([, each]) => leavesOf(each)) : [item];
}

function keyOf({ folder, name }: Target): string {
  return JSON.stringify([folder, name]);
}

/** A path may hold brackets, and parameters may hold `::`. */
function stepsTo(id: string): { name: string; label: string }[] {
  const bracket = id.includes("::") ? id.indexOf("[", id.indexOf("::")) : -1;
  const parts = (bracket < 0 ? id : id.slice(0, bracket)).split("::");
  const steps = parts.map((label, n) => ({ name: parts.slice(0, n + 1).join("::"), label }));
  return bracket < 0 ? steps : [...steps, { name: id, label: id.slice(bracket) }];
}
