// Puts the extension's parts together. It shows what the server says, and decides nothing.

import * as vscode from "vscode";
import { serverCommands } from "./commands";
import { Consent } from "./consent";
import { askForKey } from "./key";
import type { Delivered, Execute } from "./protocol";
import { onInterpreterChange } from "./python";
import { Reviews, SCHEME } from "./review";
import { RunsView } from "./runs";
import { Server } from "./server";
import { needsRestart } from "./settings";
import { StatusBar } from "./status";
import { offerTypingOnce } from "./typing";

let stop: (() => Promise<void>) | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("greenloop", { log: true });
  const consent = new Consent(context.workspaceState);
  const execute: Execute = async (command, argument) => {
    const answer = await server.execute(command, argument);
    if (command === "greenloop.toggleOnSave" && typeof answer === "boolean") {
      await consent.record(answer);
      await server.reconfigure();
    }
    return answer;
  };
  const [bar, runs, reviews] = [new StatusBar(), new RunsView(execute), new Reviews()];
  const server: Server = new Server(context, log, consent, {
    lifecycle: (stage) => {
      bar.lifecycle(stage);
      void (stage === "started" && runs.load());
    },
    status: (status) => {
      bar.update(status);
      void offerTypingOnce(context.globalState, status);
    },
    outline: (outline) => {
      runs.update(outline);
      void reviews.closeIfSettled(outline);
    },
    review: (review) => void reviews.show(review),
    delivered: (delivered) => void saveCleanFiles(delivered),
  });
  const commands = {
    ...serverCommands(execute, runs, reviews),
    refreshRuns: () => runs.load(),
    restart: () => server.restart(),
    setKey: () => askForKey(context.secrets),
    showOutput: () => log.show(),
  };
  context.subscriptions.push(
    log,
    bar,
    reviews,
    ...Object.entries(commands).map(([name, handler]) =>
      vscode.commands.registerCommand(`greenloop.${name}`, handler),
    ),
    vscode.window.registerTreeDataProvider("greenloop.runs", runs),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, reviews),
    vscode.window.onDidChangeActiveTextEditor(() => bar.render()),
    vscode.window.tabGroups.onDidChangeTabs(() => reviews.offerButtons()),
    vscode.window.tabGroups.onDidChangeTabGroups(() => reviews.offerButtons()),
    vscode.workspace.onDidChangeWorkspaceFolders(({ removed }) => bar.forget(removed)),
    vscode.extensions.onDidChange(() => server.reconfigure()),
    context.secrets.onDidChange(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (needsRestart(change)) {
        await server.restart();
      } else if (
        change.affectsConfiguration("greenloop") ||
        change.affectsConfiguration("python")
      ) {
        await server.reconfigure();
      }
    }),
  );
  void onInterpreterChange(() => void server.reconfigure()).then(
    (watch) => watch && context.subscriptions.push(watch),
  );
  stop = () => server.stop();
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await stop?.();
}

/** A file that had unsaved typing stays unsaved: saving that is the user's to decide. */
async function saveCleanFiles({ were_clean }: Delivered): Promise<void> {
  const clean = new Set(were_clean.map((uri) => vscode.Uri.parse(uri).toString()));
  const documents = vscode.workspace.textDocuments.filter(({ uri }) => clean.has(uri.toString()));
  await Promise.all(documents.map(async (document) => document.save()));
}
