// The editor's own agent is offered the MCP server, which starts and lists its tools.

import { drive } from "./workbench.mts";

await drive(async (bench) => {
  const { page } = bench;
  const pick = (text: string) =>
    page.locator(".quick-input-list .monaco-list-row", { hasText: text }).first().click();
  await bench.open("ages.py");
  await bench.status("off").waitFor();
  await bench.command("MCP: List Servers");
  await pick("greenloop");
  await pick("Start Server");
  await page.locator(".view-line", { hasText: /Discovered\s5\stools/ }).waitFor();
});
