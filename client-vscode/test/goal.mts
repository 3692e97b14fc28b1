// A missing server and a missing key are mended. Then a goal, by keyboard: its question, its plan,
// a failure, a reflection and a verified diff. At the end come a question and its follow-up.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { driveByKeyboard } from "./keyboard.mts";
import { onDisk, until, variable } from "./workbench.mts";

const servers = () => readFileSync(variable("SERVER_PIDS"), "utf8").trim().split("\n");

await driveByKeyboard(async (bench) => {
  const { page, panel } = bench;
  const write = async (label: string, text: string) => {
    await panel.locator(".box", { hasText: label }).locator("textarea:focus").waitFor();
    await page.keyboard.type(text);
    await page.keyboard.press("Control+Enter");
  };
  const before = onDisk("ages.py");
  await bench.open("ages.py");
  await bench.press("greenloop.server.path is", "Use the built-in server");
  await bench.status("off").waitFor();

  await page.keyboard.press("Control+k");
  await page.keyboard.press("g");
  await write("What should change?", "Count people as adults sooner.\nThe law has changed.");
  for (const [words, key] of [
    ["needs a model", "a-wrong-key"],
    ["key was refused", variable("KEY")],
  ]) {
    await bench.verdict(words).waitFor();
    await bench.photograph("key");
    await bench.use(bench.button("Set the API key"));
    await bench.answer("secret storage", key);
  }
  await bench.verdict(/From what age\?[^]*or the day after\?/).waitFor();
  await bench.command("Notifications: Clear All Notifications");
  await bench.photograph("question");
  await bench.reach(panel.getByLabel("Your answer"));
  await write("Your answer", "From 18");

  await bench.status("plan ready").waitFor();
  await bench.verdict("planned").waitFor();
  await bench.use(bench.button("Move Lower the limit up"));
  await bench.write(panel.getByLabel("Instruction of task 1"), "Lower it, in my own words");
  await bench.use(panel.getByLabel("Do Rewrite it all"), "Space");
  await bench.photograph("plan");
  await bench.use(bench.button("Run the plan"));

  await panel
    .locator(".steps", { hasText: /attempt 1[^]*test_child[^]*The limit was right/ })
    .waitFor();
  await panel.locator(".steps", { hasText: "<img src=x> [Help](command:" }).waitFor();
  assert.equal(await panel.locator("img, a").count(), 0);
  await bench.use(panel.getByText("Its diff"));
  await panel.locator(".steps .added", { hasText: "age > 16" }).waitFor();
  await bench.verdict("planned").waitFor(); // A replan waits for approval too.
  await bench.use(bench.button("Run the plan"));
  await bench.verdict(/verified[^]*\d s · [\d,]+ tokens, about \$/).waitFor();
  assert.equal(onDisk("ages.py"), before);
  await bench.photograph("verified");

  await bench.use(bench.button("Discard"));
  await bench.use(bench.button("Restore"));
  await bench.verdict("Apply").waitFor();
  await bench.command("greenloop: Apply a Proven Change");
  await until(() => onDisk("ages.py") === before.replace(">", ">="));
  assert.equal(servers().length, 1);

  // A server that crashes comes back, and still knows the run.
  process.kill(Number(servers()[0]), "SIGKILL");
  await until(() => servers().length === 2);
  await bench.status("off").waitFor();
  await bench.command("greenloop: Undo an Applied Change");
  await bench.verdict("Apply again").waitFor();
  await until(() => onDisk("ages.py") === before);

  await bench.command("greenloop: Ask About the Code");
  await write("What do you want to know", "Who is an adult?");
  await panel.getByText("Whoever is over 18.").first().waitFor();
  await bench.verdict("answered").waitFor();
  await bench.use(bench.button("ages.py:2").first());
  await page.locator(".statusbar-item", { hasText: "Ln 2," }).waitFor();
  await bench.tab("Who is an adult?");
  await bench.write(panel.getByLabel("Follow up"), "Make it 21 in @is_ad");
  await panel.getByRole("option", { name: /^is_adult/ }).waitFor();
  await page.keyboard.press("Enter");
  await page.keyboard.press("Control+Enter");
  await panel.getByRole("heading", { name: "Make it 21 in is_adult" }).waitFor();

  // The thread, and an edit to its plan, outlive the window.
  await bench.write(panel.getByLabel("Instruction of task 1"), "Raise it, in my own words");
  await Promise.all([page.waitForEvent("load"), bench.command("Developer: Reload Window")]);
  await panel.locator(".earlier", { hasText: "Whoever is over 18." }).waitFor();
  const instruction = await panel.getByLabel("Instruction of task 1").inputValue();
  assert.equal(instruction, "Raise it, in my own words");
  await bench.photograph("thread");
});
