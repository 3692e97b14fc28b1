// A missing server is mended; then a goal, its plan, a failure, a reflection and a verified diff.
// At the end come a question and its follow-up.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { drive, onDisk, until, variable } from "./workbench.mts";

const servers = () => readFileSync(variable("SERVER_PIDS"), "utf8").trim().split("\n");

await drive(async (bench) => {
  const { page } = bench;
  const before = onDisk("ages.py");
  await bench.open("ages.py");
  await bench.press("greenloop.server.path is", "Use the built-in server");
  await bench.status("off").waitFor();
  await bench.command("greenloop: Set the API Key");
  await bench.answer("secret storage", variable("KEY"));
  await until(() => servers().length === 2);
  await bench.status("off").waitFor();

  await page.getByRole("tab", { name: "greenloop" }).click();
  await page.locator(".view-line").first().click();
  await page.keyboard.press("Control+k");
  await page.keyboard.press("g");
  await page.locator(".quick-input-widget", { hasText: "What should change?" }).waitFor();
  await page.keyboard.press("Escape");
  await bench.command("greenloop: Run a Goal");
  await bench.answer("What should change?", "Count people of 18 as adults");
  await bench.status("plan ready").waitFor();
  await bench.row("Lower the limit").waitFor();
  await bench.photograph("plan");
  await bench.pressOnRow("Count people", "Run Its Plan");

  await bench.row(/Attempt 1.*test_child/).waitFor();
  await bench.row("The limit was right").waitFor();
  await bench.row("Include the limit").waitFor();
  await bench.status("plan ready").waitFor(); // A replan waits for approval too.
  await bench.pressOnRow("Count people", "Run Its Plan");
  await bench.row(/Count people.*verified · \$/).waitFor();
  await bench.photograph("runs");
  await bench.command("Notifications: Show Notifications");
  await bench.notice("Reflection: The limit was right").waitFor();
  assert.equal(await page.locator(".notification-list-item-message a").count(), 0);
  await bench.command("Notifications: Clear All Notifications");

  await bench.status("fix ready").click();
  await page.locator(".multiDiffEntry", { hasText: /age\s>=\s18/ }).waitFor();
  assert.equal(onDisk("ages.py"), before);
  await page.locator(".panel .view-line", { hasText: /Scope:/ }).waitFor();
  await bench.photograph("review");
  await bench.command("greenloop: Apply a Proven Change");
  await bench.row(/Count people.*applied/).waitFor();
  await until(() => onDisk("ages.py") === before.replace(">", ">="));

  // A server that crashes comes back, and still knows the run.
  process.kill(Number(servers()[1]), "SIGKILL");
  await until(() => servers().length === 3);
  await bench.status("off").waitFor();
  await bench.pressOnRow("Count people", "Undo an Applied Change");
  await bench.row(/Count people.*undone/).waitFor();
  await until(() => onDisk("ages.py") === before);

  await bench.command("greenloop: Ask About the Code");
  await bench.answer("What do you want to know", "Who is an adult?");
  await bench.row(/Who is an adult.*answered/).waitFor();
  await bench.pressOnRow("Who is an adult", "Follow Up");
  await bench.answer("What should change now?", "Then make it 21");
  await bench.row("Raise the limit").waitFor();
});
