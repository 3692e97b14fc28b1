// A walk through a test, in VS Code's own debugging views. The server is the debug adapter.

import * as vscode from "vscode";
import { type Execute, inert, type Test } from "./protocol";

const TYPE = "greenloop";
const ICONS = { passed: "pass", failed: "error", skipped: "debug-step-over", unknown: "circle" };

export function registerWalks(): vscode.Disposable {
  return vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, {
    createDebugAdapterDescriptor: ({ configuration }) =>
      new vscode.DebugAdapterServer(configuration.port as number, "127.0.0.1"),
  });
}

export async function pickTest(tests: Test[], title?: string): Promise<Test | undefined> {
  const items = tests.map((test) => ({
    label: test.id.replace(/^.*?::/, "").replaceAll("$(", "\\$("),
    description: `${test.id.split("::")[0]} · ${Math.round(test.seconds * 1000)} ms`,
    iconPath: new vscode.ThemeIcon(ICONS[test.status]),
    test,
  }));
  const placeHolder = items.length ? "Choose a test" : "There is none";
  return (await vscode.window.showQuickPick(items, { title, placeHolder }))?.test;
}

export async function walk(execute: Execute, about: object): Promise<void> {
  const answer = (await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "greenloop: recording the test" },
    () => execute("greenloop.walk", about),
  )) as { tests?: Test[]; port?: number; test?: string } | null;
  const chosen = answer?.tests && (await pickTest(answer.tests, "Walk through"));
  if (chosen) {
    await walk(execute, { ...about, targets: [chosen.id] });
  } else if (answer?.port) {
    const launch = { type: TYPE, request: "launch", name: answer.test ?? TYPE, ...answer };
    await vscode.debug.startDebugging(undefined, launch, { suppressSaveBeforeStart: true });
  }
}

export async function chooseTest(execute: Execute, about: object): Promise<void> {
  const { tests } = ((await execute("greenloop.walk", { ...about, view: "none" })) ?? {}) as {
    tests?: Test[];
  };
  const chosen = tests && (await pickTest(tests, "Show the values from"));
  if (chosen) {
    await execute("greenloop.values", { ...about, targets: [chosen.id] });
  }
}

interface Clicked {
  container?: { variablesReference?: number };
  variable?: { name: string };
}

/** For the variable that was clicked in the Variables view, or else the word at the cursor. */
export async function goToOrigin(clicked?: Clicked): Promise<void> {
  const [session, editor] = [vscode.debug.activeDebugSession, vscode.window.activeTextEditor];
  const word = editor?.document.getWordRangeAtPosition(editor.selection.active);
  const name = clicked?.variable?.name ?? (word && editor?.document.getText(word));
  const { variablesReference } = clicked?.container ?? {};
  try {
    await session?.customRequest("origin", { name: name ?? "", variablesReference });
  } catch (error) {
    void vscode.window.showInformationMessage(`greenloop: ${inert((error as Error).message)}`);
  }
}
