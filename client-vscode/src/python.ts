// What the Python extension knows about a folder, where it is installed.

import { existsSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";

interface PythonApi {
  environments: {
    getActiveEnvironmentPath(resource?: vscode.Uri): { path: string };
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

async function environments(): Promise<PythonApi["environments"] | undefined> {
  try {
    return (await vscode.extensions.getExtension<PythonApi>("ms-python.python")?.activate())
      ?.environments;
  } catch {
    return undefined; // it reports its own failure, and the server can search without it
  }
}

export async function activeInterpreter(folder?: vscode.Uri): Promise<string | undefined> {
  const chosen = (await environments())?.getActiveEnvironmentPath(folder).path;
  // With nothing chosen it says "python", which would hide the project's own environment.
  return chosen && path.isAbsolute(chosen) ? chosen : undefined;
}

export async function onInterpreterChange(
  listener: () => void,
): Promise<vscode.Disposable | undefined> {
  return (await environments())?.onDidChangeActiveEnvironmentPath(listener);
}

export function expand(text: string, folder?: vscode.Uri): string {
  return folder ? text.replaceAll("${workspaceFolder}", () => folder.fsPath) : text;
}

/** The same choices under greenloop's names. Those that were never made are left out. */
export async function pythonSettings(folder?: vscode.Uri): Promise<Record<string, unknown>> {
  const python = vscode.workspace.getConfiguration("python", folder);
  const pytestArgs = python.get<string[]>("testing.pytestArgs") ?? [];
  const cwd = python.get<string>("testing.cwd");
  const envFile = expand(python.get<string>("envFile") ?? "", folder);
  const hasEnvFile = envFile && existsSync(path.resolve(folder?.fsPath ?? "", envFile));
  return {
    python: await activeInterpreter(folder),
    pytestArgs: pytestArgs.length ? pytestArgs.map(relative) : undefined,
    pytestCwd: cwd ? relative(cwd) : undefined,
    envFile: hasEnvFile ? envFile : undefined,
  };
}

/** A path in the workspace stays relative, so that it names the sandbox's copy in a run. */
function relative(text: string): string {
  return text.replaceAll("${workspaceFolder}", ".");
}
