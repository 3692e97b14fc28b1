// Offers greenloop's MCP server to the editor's own agent, one for each folder.

import * as vscode from "vscode";
import manifest from "../package.json";
import type { Command } from "./locate";
import { folderSettings } from "./settings";

export class AgentTools implements vscode.McpServerDefinitionProvider {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeMcpServerDefinitions = this.changed.event;
  private command?: Command;

  /** Nothing is offered until the language server has been found, or installed. */
  found(command: Command): void {
    this.command = command;
    this.refresh();
  }

  refresh(): void {
    this.changed.fire();
  }

  async provideMcpServerDefinitions(): Promise<vscode.McpStdioServerDefinition[]> {
    const [command, folders] = [this.command, vscode.workspace.workspaceFolders ?? []];
    if (!command) {
      return [];
    }
    const [program, ...before] = command;
    return await Promise.all(
      folders.map(async ({ name, uri }) => {
        // VS Code would show the model the JSON in place of the text.
        const args = [...before, "mcp", "--text-only", "-C", uri.fsPath];
        const { python } = await folderSettings(uri);
        if (typeof python === "string") {
          args.push("--python", python);
        }
        const label = folders.length > 1 ? `greenloop (${name})` : "greenloop";
        return new vscode.McpStdioServerDefinition(label, program, args, {}, manifest.version);
      }),
    );
  }
}
