// Finds the server, or sets one up from the source that the extension carries.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import * as fs from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import manifest from "../package.json";
import { activeInterpreter } from "./python";

export type Command = [program: string, ...args: string[]];

/** There is no server. `remedy` says which button can change that. */
export class Missing extends Error {
  constructor(
    message: string,
    readonly remedy: "setting" | "python" | "retry",
  ) {
    super(message);
  }
}

const READY = "ready";
const NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))";
const PYTHONS: Command[] = [
  ["python3"],
  ["python"],
  ...["3.14", "3.13", "3.12", "3.11"].map((version): Command => [`python${version}`]),
  ["py", "-3"],
];

export class Locator {
  /** A Python that the user has pointed at, because none was found. */
  chosenPython?: string;
  readonly home: string;
  private readonly source: string;

  constructor(
    context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.home = context.globalStorageUri.fsPath;
    this.source = context.asAbsolutePath("dist/bundled");
  }

  /** In order: the setting, our own environment, the same version on PATH, a new environment. */
  async find(): Promise<Command> {
    await fs.mkdir(this.home, { recursive: true });
    const named = vscode.workspace.getConfiguration("greenloop").get<string>("server.path");
    if (named) {
      if ((await this.run([named, "--version"])) === undefined) {
        throw new Missing(`greenloop.server.path is ${named}, which does not run.`, "setting");
      }
      return [named];
    }
    const stamp = await fs.readFile(path.join(this.source, "stamp"), "utf8");
    const own = (await this.environments()).find(
      (folder) =>
        path.basename(folder).startsWith(`server-${stamp}-`) &&
        existsSync(path.join(folder, READY)) &&
        existsSync(pythonIn(folder)), // a link, which an upgrade of Python can break
    );
    if (own) {
      return serverIn(own);
    }
    if ((await this.run(["greenloop", "--version"]))?.trim() === `greenloop ${manifest.version}`) {
      return ["greenloop"];
    }
    const title = "greenloop: setting up its server, once";
    return vscode.window.withProgress(
      { location: vscode.ProgressLocation.Notification, title },
      () => this.install(stamp),
    );
  }

  private async environments(): Promise<string[]> {
    const names = (await fs.readdir(this.home)).filter((name) => name.startsWith("server-"));
    return names.map((name) => path.join(this.home, name));
  }

  private async install(stamp: string): Promise<Command> {
    // A folder of its own, since another window may be doing the same.
    const folder = await fs.mkdtemp(path.join(this.home, `server-${stamp}-`));
    try {
      await this.makeEnvironment(folder);
      const pip = ["-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-input"];
      if ((await this.run([pythonIn(folder), ...pip, this.source], 900)) === undefined) {
        throw new Missing("pip could not install its server. Check the network.", "retry");
      }
      await fs.writeFile(path.join(folder, READY), "");
    } catch (error) {
      await remove(folder);
      throw error;
    }
    await this.removeOutdated(stamp);
    return serverIn(folder);
  }

  private async makeEnvironment(folder: string): Promise<void> {
    const known = [this.chosenPython, await activeInterpreter()];
    let problem = "its server needs Python 3.11 or later, and none was found.";
    for (const python of [
      ...known.flatMap((each): Command[] => (each ? [[each]] : [])),
      ...PYTHONS,
    ]) {
      if ((await this.run([...python, "-I", "-c", NEW_ENOUGH])) !== undefined) {
        if (
          (await this.run([...python, "-I", "-m", "venv", "--clear", folder], 120)) !== undefined
        ) {
          return;
        }
        problem = `${python[0]} cannot make an environment. On Debian, install python3-venv.`;
      }
    }
    throw new Missing(problem, "python");
  }

  /** The latest of the older ones stays, for the windows that are still running it. */
  private async removeOutdated(stamp: string): Promise<void> {
    const older = (await this.environments()).filter((folder) => !folder.includes(stamp));
    const dated = await Promise.all(
      older.map(async (folder) => ({ folder, at: (await fs.stat(folder)).mtimeMs })),
    );
    dated.sort((a, b) => b.at - a.at);
    await Promise.all(dated.slice(1).map(({ folder }) => remove(folder)));
  }

  /** What the command printed, or undefined if it failed. Never started in the workspace. */
  private run([program, ...args]: Command, seconds = 30): Promise<string | undefined> {
    this.log.info(`Running ${[program, ...args].join(" ")}`);
    const options = { cwd: this.home, timeout: seconds * 1000, maxBuffer: 2 ** 26 };
    return new Promise((resolve) => {
      execFile(program, args, options, (error, out) => {
        if (error) {
          this.log.info(error.message);
        }
        resolve(error ? undefined : out);
      });
    });
  }
}

function pythonIn(folder: string): string {
  return path.join(folder, process.platform === "win32" ? "Scripts/python.exe" : "bin/python");
}

function serverIn(folder: string): Command {
  return [pythonIn(folder), "-I", "-m", "greenloop"];
}

function remove(folder: string): Promise<void> {
  return fs.rm(folder, { recursive: true, force: true }).catch(() => undefined);
}
