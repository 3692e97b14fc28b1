// The commands. Each works out which folder or run is meant, and passes it to the server.

import * as vscode from "vscode";
import type { Choice, Execute } from "./protocol";
import type { Reviews } from "./review";
import { Row, type RunsView } from "./runs";

type Handler = (given?: unknown) => Promise<unknown>;

const ON_A_FOLDER = [
  "run",
  "plan",
  "ask",
  "fix",
  "check",
  "history",
  "stats",
  "toggleOnSave",
  "pin",
];
const ON_A_RUN = [
  "apply",
  "applyUnproven",
  "approve",
  "answer",
  "cancel",
  "discard",
  "editPlan",
  "followUp",
  "resume",
  "retry",
  "review",
  "showRun",
  "undo",
];

export function serverCommands(execute: Execute, runs: RunsView, reviews: Reviews) {
  const handlers: Record<string, Handler> = {};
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
          : (reviews.choice(name) ?? (await pickRun(name, runs, execute)));
      return choice && execute(choice.command, choice.argument);
    };
  }
  handlers.checkAll = async () =>
    execute("greenloop.check", { ...(await currentFolder()), all: true });
  return handlers;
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
        description: `${run.detail} · ${run.run_id}`,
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
