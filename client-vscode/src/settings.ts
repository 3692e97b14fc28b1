// The settings as the server wants them: only those that were set, and by whom.

import * as vscode from "vscode";
import manifest from "../package.json";
import { expand, pythonSettings } from "./python";

const SERVER_SETTINGS = Object.entries(manifest.contributes.configuration[0].properties).map(
  ([key, { scope }]: [string, { scope: string }]) => ({
    name: key.slice("greenloop.".length),
    userOnly: scope === "application",
  }),
);

/** The settings that no workspace may choose. The server reads them once, as it starts. */
export function userSettings(): Record<string, unknown> {
  const section = vscode.workspace.getConfiguration("greenloop");
  const own = SERVER_SETTINGS.filter(({ userOnly }) => userOnly);
  return Object.fromEntries(own.map(({ name }) => [name, section.inspect(name)?.globalValue]));
}

export function needsRestart(change: vscode.ConfigurationChangeEvent): boolean {
  const names = SERVER_SETTINGS.filter(({ userOnly }) => userOnly).map(({ name }) => name);
  return [...names, "server.path"].some((name) => change.affectsConfiguration(`greenloop.${name}`));
}

/** Extensions that show a checker's findings themselves. */
const CHECKERS = {
  "charliermarsh.ruff": "ruff",
  "ms-python.mypy-type-checker": "mypy",
  "matangover.mypy": "mypy",
  "ms-python.vscode-pylance": "pyright",
  "ms-pyright.pyright": "pyright",
  "detachhead.basedpyright": "pyright",
  "astral-sh.ty": "ty",
};

/** A default is never sent: it would win over the project's own pyproject.toml. */
export async function folderSettings(
  folder: vscode.Uri | undefined,
): Promise<Record<string, unknown>> {
  const section = vscode.workspace.getConfiguration("greenloop", folder);
  const settings = await pythonSettings(folder);
  const hidden = Object.entries(CHECKERS).filter(([id]) => vscode.extensions.getExtension(id));
  if (hidden.length > 0) {
    settings.hideChecks = hidden.map(([, name]) => name);
  }
  for (const { name } of SERVER_SETTINGS.filter(({ userOnly }) => !userOnly)) {
    const set = section.inspect(name);
    if ((set?.workspaceFolderValue ?? set?.workspaceValue ?? set?.globalValue) != null) {
      const value = section.get(name);
      settings[name] = name === "python" ? expand(String(value), folder) : value;
    }
  }
  return settings;
}
