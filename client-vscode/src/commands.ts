// The commands. Each works out which folder or run is meant, and passes it to the server.

import * as vscode from "vscode";
import { askForKey } from "./key";
import type { Goal } from "./messages";
import type { Panel } from "./panel";
import type { Choice, Execute, Test } from "./protocol";
import { Row, type RunsView } from "./runs";
import { chooseTest, goToOrigin, pickTest, walk } from "./walk";

type Handler = (given?: unknown) => Promise<unknown>;

const WITH_A_GOAL = ["run", "plan", "ask"] as const;
const ON_A_FOLDER = [
  "fix",
  "check",
  "history",
  "stats",
  "toggleOnSave",
  "grant",
  "pin",
  "debug",
  "names",
  "compare",
];
const ON_A_RUN = [
  ...["apply", "applyUnproven", "applyAgain", "approve", "answer", "cancel", "discard"],
  ...["editPlan", "followUp", "restore", "resume", "retry", "review", "showRun", "undo"],
  ...["undoRest", "setKey", "refuse", "steer", "useAgent", "merge"],
];

export function serverCommands(
  execute: Execute,
  runs: RunsView,
  panel: Panel,
  secrets: vscode.SecretStorage,
) {
  const handlers: Record<string, Handler> = {};
  for (const kind of WITH_A_GOAL) {
    handlers[kind] = async (given) => {
      const argument: Goal["argument"] = isArgument(given) ? given : await currentFolder();
      return "goal" in argument
        ? execute(`greenloop.${kind}`, argument)
        : panel.show({ goal: { kind, argument } });
    };
  }
  for (const name of ON_A_FOLDER) {
    handlers[name] = async (given) =>
      execute(`greenloop.${name}`, isArgument(given) ? given : await currentFolder());
  }
  for (const name of ON_A_RUN) {
    handlers[name] = async (given) => {
      if (isArgument(given)) {
        return name === "review"
          ? execute("greenloop.showRun", { ...given, view: "diff" })
          : execute(`greenloop.${name}`, given);
      }
      const choice =
        given instanceof Row
          ? given.choices.find((each) => each.name === name)
          : (panel.choice(name) ?? (await pickRun(name, runs, execute)));
      if (choice && ["answer", "followUp", "steer", "refuse"].includes(name)) {
        const { uri, run_id } = choice.argument;
        return execute("greenloop.showRun", { uri, run_id }); // Its box has room for the words.
      }
      return choice && execute(choice.command, choice.argument);
    };
  }
  // For a run, the server asks for the key, so that it can then go on with that run.
  const setKeyForARun = handlers.setKey;
  handlers.setKey = (given) => (given ? setKeyForARun(given) : askForKey(secrets));
  handlers.checkAll = async () =>
    execute("greenloop.check", { ...(await currentFolder()), all: true });
  handlers.values = (given) => execute("greenloop.values", isArgument(given) ? given : cursor());
  handlers.walk = (given) => walk(execute, isArgument(given) ? given : cursor());
  handlers.chooseTest = (given) => chooseTest(execute, isArgument(given) ? given : cursor());
  handlers.origin = (given) => goToOrigin(isArgument(given) ? given : undefined);
  handlers.hideValues = async () => execute("greenloop.values", await currentFolder());
  handlers.tests = async (given) =>
    goToTest(execute, isArgument(given) ? given : await currentFolder());
  return handlers;
}

function cursor(): object {
  const editor = vscode.window.activeTextEditor;
  return { uri: editor?.document.uri.toString(), line: (editor?.selection.active.line ?? 0) + 1 };
}

/** Lists the tests, or those of one function, and goes to the one that is chosen. */
async function goToTest(execute: Execute, about: object): Promise<void> {
  const answer = await execute("greenloop.tests", { ...about, view: "none" });
  const { title, tests } = (answer ?? {}) as { title?: string; tests?: Test[] };
  const chosen = tests && (await pickTest(tests, title));
  if (chosen) {
    const line = (chosen.line ?? 1) - 1;
    const selection = new vscode.Range(line, 0, line, 0);
    await vscode.window.showTextDocument(vscode.Uri.parse(chosen.uri), { selection });
  }
}

/** A code action, a lens or a keybinding passes a plain object; VS Code's menus pass their own. */
function isArgument(given: unknown): given is object {
  const isPlain = given instanceof Object && Object.getPrototypeOf(given) === Object.prototype;
  return isPlain && !("groupId" in given);
}

async function currentFolder(): Promise<{ uri?: string }> {
  const file = vscode.window.activeTextEditor?.document.uri;
  const folders = vscode.workspace.workspaceFolders ?? [];
  if (!folders.length) {
    return file?.scheme === "file" ? { uri: file.toString() } : {};
  }
  const folder =
    (file && vscode.workspace.getWorkspaceFolder(file)) ??
    (folders.length > 1 ? await vscode.window.showWorkspaceFolderPick() : folders[0]);
  if (!folder) {
    throw new vscode.CancellationError();
  }
  return { uri: folder.uri.toString() };
}

/** Offers the runs that allow this, and does not ask if there is only one. */
async function pickRun(
  name: string,
  runs: RunsView,
  execute: Execute,
): Promise<Choice | undefined> {
  const items = (await runs.load()).flatMap((run) =>
    run.choices
      .filter((choice) => choice.name === name)
      .map((choice) => ({
        label: run.label,
        description: run.detail,
        choice,
      })),
  );
  if (items.length > 1) {
    return (await vscode.window.showQuickPick(items, { placeHolder: "Which run?" }))?.choice;
  }
  if (!items.length && name === "cancel") {
    await execute("greenloop.cancel", await currentFolder()); // a check may be going
  } else if (!items.length) {
    void vscode.window.showInformationMessage("greenloop: no recent run allows that.");
  }
  return items[0]?.choice;
}
