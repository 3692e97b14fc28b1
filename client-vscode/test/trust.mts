// In Restricted Mode nothing starts. Once the folder is trusted, the walkthrough leads to a fix.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { drive, onDisk, variable } from "./workbench.mts";

await drive(async (bench) => {
  const { page } = bench;
  await page.getByRole("button", { name: /No, I don't trust/ }).click();
  await page.locator(".statusbar-item", { hasText: "Restricted Mode" }).waitFor();
  await bench.open("ages.py");
  await page.keyboard.press("Control+End");
  await page.keyboard.press("Enter");
  await page.locator(".tab.dirty").waitFor();
  await page.keyboard.press("Control+s");
  await page.locator(".tab.dirty").waitFor({ state: "detached" });
  await bench.command("Extensions: Show Installed Extensions");
  await page.locator(".extension-list-item", { hasText: "greenloop" }).click();
  await page.locator(".extension-editor", { hasText: "runs the workspace's tests" }).waitFor();
  await bench.photograph("restricted");
  assert.equal(await bench.status("").count(), 0);
  assert(!existsSync(variable("SERVER_PIDS")));

  await bench.command("Workspaces: Manage Workspace Trust");
  await page.getByRole("button", { name: "Trust", exact: true }).click();
  await bench.status("off").waitFor();
  assert(!existsSync(variable("TESTS_RAN"))); // trust alone is no consent to run them

  await bench.command("Welcome: Open Walkthrough");
  await bench.answer("", "Get started with greenloop");
  const step = (title: string) => page.locator(".getting-started-step", { hasText: title });
  await step("Save, and see what broke").getByText("Check now").click();
  await bench.status("1 failed").waitFor();
  await bench.photograph("walkthrough");
  await step("Give a goal in words").click();
  await step("Give a goal in words").getByText("Set the API key").click();
  await page.locator(".quick-input-widget", { hasText: "secret storage" }).waitFor();
  await page.keyboard.press("Escape");
  await step("Give a goal in words").getByText("Run a goal").click();
  await bench.panel.getByLabel("What should change?").waitFor();
  await bench.command("View: Close Editor");
  await step("Take a proven fix").click();
  await step("Take a proven fix").getByText("Fix what fails").click();

  // The pop-up outlives the run's discarding, and then does nothing.
  await bench.notice("verified").waitFor();
  await bench.command("greenloop: Discard a Change");
  await bench.status(/1 failed\s*$/).waitFor();
  await bench.press("verified", "Apply");
  await bench.notice("Nothing was done").waitFor();
  assert.match(onDisk("ages.py"), /age > 18/);
  await bench.command("greenloop: Restore a Discarded Change");
  await bench.status("fix ready").waitFor();
  await bench.command("greenloop: Apply a Proven Change");
  await bench.status("3 passed").waitFor();
  assert.match(onDisk("ages.py"), /age >= 18/);
});
