// The editor's own agent is offered the MCP server, which starts and lists its tools.

import { readFileSync } from "node:fs";
import { drive, until, variable } from "./workbench.mts";

await drive(async (bench) => {
  await bench.open("ages.py");
  await bench.status("off").waitFor();
  await bench.command("MCP: List Servers");
  await bench.pick("Select an MCP Server", "greenloop");
  await bench.pick("Select action for 'greenloop'", "Start Server");
  // VS Code does not always open its log of the server, so this waits for the answer itself.
  await until(() => /"inputSchema".*\n/.test(readFileSync(variable("ANSWERS"), "utf8")));
});
