// Puts the extension's parts together. It shows what the server says, and decides nothing.

import * as vscode from "vscode";
import { serverCommands } from "./commands";
import { Consent } from "./consent";
import { Gutter } from "./coverage";
import { Diffs, SCHEME } from "./diffs";
import { currentKey } from "./key";
import { AgentTools } from "./mcp";
import { PANEL, Panel } from "./panel";
import type { Delivered, Execute } from "./protocol";
import { onInterpreterChange } from "./python";
import { RunsView } from "./runs";
import { Server } from "./server";
import { needsRestart } from "./settings";
import { StatusBar } from "./status";
import { Testing } from "./testing";
import { offerTypingOnce } from "./typing";
import { registerWalks } from "./walk";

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
  const [bar, runs, testing] = [new StatusBar(), new RunsView(execute), new Testing(execute)];
  const [diffs, gutter] = [new Diffs(execute), new Gutter(context.extensionUri)];
  const panel = new Panel(context, execute, diffs, (run) => server.watching(run));
  const tools = new AgentTools();
  const server: Server = new Server(context, log, consent, {
    found: (command) => tools.found(command),
    lifecycle: (stage) => {
      bar.lifecycle(stage);
      if (stage === "started") {
        void runs.load().then((loaded) => loaded.forEach((run) => panel.moved(run)));
      } else {
        testing.clear();
        gutter.clear();
      }
    },
    status: (status) => {
      bar.update(status);
      void offerTypingOnce(context.globalState, status);
    },
    outline: (outline) => {
      runs.update(outline);
      panel.moved(outline);
      diffs.moved();
    },
    panel: (run) => void panel.show({ run }),
    tests: (tests) => testing.update(tests),
    coverage: (coverage) => gutter.update(coverage),
    sides: (difference) => void diffs.showDifference(difference),
    merge: (files) => void diffs.showMerge(files),
    delivered: (delivered) => void saveCleanFiles(delivered),
  });
  const commands = {
    ...serverCommands(execute, runs, panel, context.secrets),
    choose: (uri?: vscode.Uri, line?: number) => diffs.toggle(uri, line),
    refreshRuns: () => runs.load(),
    restart: () => server.restart(),
    showOutput: () => log.show(),
  };
  context.subscriptions.push(
    log,
    bar,
    testing,
    gutter,
    ...Object.entries(commands).map(([name, handler]) =>
      vscode.commands.registerCommand(`greenloop.${name}`, handler),
    ),
    vscode.window.registerTreeDataProvider("greenloop.runs", runs),
    vscode.lm.registerMcpServerDefinitionProvider("greenloop", tools),
    vscode.window.registerWebviewPanelSerializer(PANEL, panel),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, diffs),
    vscode.languages.registerCodeLensProvider({ scheme: SCHEME }, diffs),
    registerWalks(),
    vscode.window.onDidChangeActiveTextEditor(() => bar.render()),
    vscode.window.onDidChangeVisibleTextEditors((editors) => gutter.draw(editors)),
    vscode.workspace.onDidChangeTextDocument((change) => gutter.edited(change)),
    vscode.workspace.onDidChangeWorkspaceFolders(({ removed }) => bar.forget(removed)),
    vscode.workspace.onDidChangeWorkspaceFolders(() => tools.refresh()),
    vscode.extensions.onDidChange(() => server.reconfigure()),
    // This hears a save while the server is still starting, too.
    vscode.workspace.onDidSaveTextDocument(async ({ languageId, uri }) => {
      if (languageId === "python" && (await consent.askOnce(uri))) {
        await server.reconfigure();
        await execute("greenloop.toggleOnSave", { uri: uri.toString(), on: true });
      }
    }),
    context.secrets.onDidChange(async () => {
      const key = await currentKey(context.secrets);
      const hasFolders = vscode.workspace.workspaceFolders?.length;
      await (hasFolders ? execute("greenloop.setKey", { key }) : server.restart());
    }),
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
  void onInterpreterChange(() => {
    tools.refresh();
    void server.reconfigure();
  }).then((watch) => watch && context.subscriptions.push(watch));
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
