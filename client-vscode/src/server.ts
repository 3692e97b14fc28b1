// Starts, restarts and stops the language server, and carries messages to and from it.

import * as vscode from "vscode";
import {
  CloseAction,
  DidChangeConfigurationNotification,
  ErrorAction,
  ExecuteCommandRequest,
  LanguageClient,
  type LanguageClientOptions,
  type Middleware,
  RevealOutputChannelOn,
} from "vscode-languageclient/node";
import type { Consent } from "./consent";
import { askForKey, keyEnvironment } from "./key";
import { type Command, Locator } from "./locate";
import type {
  Coverage,
  Delivered,
  Difference,
  Merge,
  Outline,
  RunName,
  Status,
  Tests,
} from "./protocol";
import { inert } from "./protocol";
import { activeInterpreter } from "./python";
import { offerRemedy } from "./remedy";
import { folderSettings, userSettings } from "./settings";

const MOST_CRASHES = 4;
const CRASH_WINDOW_MS = 3 * 60_000;

export interface Listeners {
  found(command: Command): void;
  lifecycle(stage: "starting" | "started" | "stopped"): void;
  status(status: Status): void;
  outline(outline: Outline): void;
  panel(run: RunName): void;
  tests(tests: Tests): void;
  coverage(coverage: Coverage): void;
  sides(difference: Difference): void;
  merge(files: Merge): void;
  delivered(delivered: Delivered): void;
}

/** The commands are ours to register, so that they exist while the server does not. */
class Client extends LanguageClient {
  override registerFeature(feature: Parameters<LanguageClient["registerFeature"]>[0]): void {
    const method = "registrationType" in feature ? feature.registrationType.method : "";
    if (method !== ExecuteCommandRequest.method) {
      super.registerFeature(feature);
    }
  }
}

export class Server {
  private client?: Client;
  private turn: Promise<void> = Promise.resolve();
  private restartIsQueued = false;
  private crashes: number[] = [];
  private readonly locator: Locator;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
    private readonly consent: Consent,
    private readonly listeners: Listeners,
  ) {
    this.locator = new Locator(context, log);
  }

  /** However many are asked for while one is under way, one more follows. */
  restart(): Promise<void> {
    if (!this.restartIsQueued) {
      this.restartIsQueued = true;
      this.turn = this.turn.then(async () => {
        this.restartIsQueued = false;
        await this.stop();
        await this.start().catch((error: unknown) => this.giveUp(error));
      });
    }
    return this.turn;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error: unknown) => this.log.warn(String(error)));
  }

  async execute(command: string, argument: object = {}): Promise<unknown> {
    await this.turn;
    if (!this.client) {
      await this.restart();
    }
    return this.client?.sendRequest(ExecuteCommandRequest.type, { command, arguments: [argument] });
  }

  /** The server raises no pop-up about the run that the user is looking at. */
  watching(run_id: string | null): void {
    void this.client?.sendNotification("greenloop/watching", { run_id });
  }

  /** The server then asks for each folder's settings. */
  async reconfigure(): Promise<void> {
    await this.turn;
    const settings = { greenloop: this.fallback() };
    await this.client?.sendNotification(DidChangeConfigurationNotification.type, { settings });
  }

  /** What holds even if our answer about a folder's settings comes too late. */
  private fallback(): object {
    return this.consent.given ? {} : { checkOnSave: false };
  }

  private async start(): Promise<void> {
    this.listeners.lifecycle("starting");
    // The Python extension can be slow to wake, and the server will not wait long for settings.
    const [[command, ...args]] = await Promise.all([this.locator.find(), activeInterpreter()]);
    this.log.info(`The server is ${[command, ...args].join(" ")}`);
    this.listeners.found([command, ...args]);
    const env = { ...process.env, ...(await keyEnvironment(this.context.secrets)) };
    const launch = { command, args: [...args, "serve"], options: { cwd: this.locator.home, env } };
    const client = new Client("greenloop", "greenloop", launch, this.options());
    for (const name of [
      "status",
      "outline",
      "panel",
      "tests",
      "coverage",
      "delivered",
      "sides",
      "merge",
    ] as const) {
      client.onNotification(`greenloop/${name}`, (data) => this.listeners[name](data as never));
    }
    client.onRequest(
      "greenloop/ask",
      async ({ prompt, secret }: { prompt: string; secret: boolean }) => {
        if (secret) {
          return (await askForKey(this.context.secrets)) ?? null;
        }
        const box = { title: "greenloop", prompt: inert(prompt), ignoreFocusOut: true };
        return (await vscode.window.showInputBox(box)) ?? null;
      },
    );
    await client.start();
    this.client = client;
    this.listeners.lifecycle("started");
  }

  private giveUp(error: unknown): void {
    this.log.error(String(error));
    this.listeners.lifecycle("stopped");
    void offerRemedy(error, this.locator);
  }

  private crashed(): void {
    if (!this.client) {
      return; // it was starting or stopping, and that reports its own failure
    }
    this.crashes = [...this.crashes.filter((at) => Date.now() - at < CRASH_WINDOW_MS), Date.now()];
    if (this.crashes.length < MOST_CRASHES) {
      void this.restart();
    } else {
      this.crashes = [];
      void this.stop();
      this.giveUp(new Error(`its server has crashed ${MOST_CRASHES} times in three minutes.`));
    }
  }

  private options(): LanguageClientOptions {
    return {
      // Every file: a test may read an unsaved data file, and a patch may edit one.
      documentSelector: [{ scheme: "file" }],
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      markdown: { isTrusted: false, supportHtml: false },
      initializationOptions: {
        trusted: this.consent.given && Boolean(vscode.workspace.workspaceFolders?.length),
        settings: this.fallback(),
        userSettings: userSettings(),
        savesCleanFiles: true,
        syncsAllFiles: true,
        asksText: true,
        showsPanels: true,
        showsTests: true,
        showsCoverage: true,
        showsSides: true,
        walks: true,
        showsRuns: true,
      },
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => {
          setTimeout(() => this.crashed()); // once the client has finished closing
          return { action: CloseAction.DoNotRestart, handled: true };
        },
      },
      middleware: this.middleware(),
    };
  }

  private async settingsOf(folder?: string): Promise<object> {
    const chosen = await folderSettings(folder ? vscode.Uri.parse(folder) : undefined);
    return { ...chosen, ...this.fallback() };
  }

  private middleware(): Middleware {
    return {
      workspace: {
        configuration: ({ items }) =>
          Promise.all(items.map((item) => this.settingsOf(item.scopeUri))),
      },
      window: {
        showDocument: async (params, token, next) => {
          if (!params.uri.endsWith(".md")) {
            return await next(params, token);
          }
          await vscode.commands.executeCommand(
            "markdown.showPreview",
            vscode.Uri.parse(params.uri),
          );
          await vscode.commands.executeCommand("markdown.preview.refresh");
          return { success: true };
        },
      },
    };
  }
}
