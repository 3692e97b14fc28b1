// By keyboard, a walk back from a failure to its cause. Then a fix that clashes with an edit.

import assert from "node:assert/strict";
import { driveByKeyboard } from "./keyboard.mts";
import { onDisk, until } from "./workbench.mts";

await driveByKeyboard(async (bench) => {
  const { page } = bench;
  const frame = (text: RegExp) =>
    page.locator(".debug-call-stack .stack-frame", { hasText: text }).first().waitFor();
  const variable = (text: RegExp) =>
    page.locator(".debug-variables .monaco-list-row", { hasText: text }).first().waitFor();
  await bench.open("pricing.py");
  await bench.status("off").waitFor();
  await bench.command("greenloop: Toggle Checks on Save");
  await bench.status("1 failed").waitFor();

  await bench.goTo(9, 12);
  await bench.command("greenloop: Walk Through a Test from Here");
  await page.locator(".quick-input-widget").getByPlaceholder("Choose a test").waitFor();
  await page.keyboard.press("Enter"); // The failing test comes first.
  await frame(/discount_percent · round 1 of 3/);
  await variable(/least\s*=\s*25/);
  await page.keyboard.press("F10");
  await frame(/discount_percent · round 2 of [34]/);
  await page.keyboard.press("F10");
  await variable(/least\s*=\s*10/);
  await bench.line(/least\s=\s5/).waitFor({ state: "detached" }); // That is another round's.
  await bench.command("Notifications: Clear All Notifications");
  await bench.photograph("walk");
  await page.keyboard.press("Control+F10");
  await variable(/least\s*=\s*25/);

  await bench.goTo(9, 13);
  await bench.command("greenloop: Go to the Line That Set This");
  await page.locator(".statusbar-item", { hasText: "Ln 16," }).waitFor();
  await variable(/full\s*=\s*9000/);
  await bench.command("Debug Console: Focus on Debug Console View");
  await page.locator(".repl-input-wrapper .monaco-editor.focused").waitFor();
  await page.keyboard.type("discount_percent(copies + 1) * 111");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Enter");
  await page.locator(".repl .evaluation-result", { hasText: "1110" }).waitFor();
  await page.keyboard.press("Shift+F5");
  await page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  await bench.command("View: Toggle Panel Visibility");

  await bench.command("greenloop: Fix");
  await bench.status("fix ready").waitFor();
  await bench.tab("pricing.py");
  await bench.goTo(9, 12);
  await page.keyboard.type("+");
  await bench.command("greenloop: Apply a Proven Change");
  await page.locator(".merge-editor", { hasText: "greenloop's" }).waitFor();
  await bench.photograph("merge");
  await bench.command("Merge Editor: Accept All Incoming Changes from Left");
  await page.locator(".merge-editor", { hasText: "0 Conflicts Remaining" }).waitFor();
  await page.locator(".tab.active.dirty").waitFor();
  await page.keyboard.press("Control+s");
  await page.locator(".tab.active.dirty").waitFor({ state: "detached" });
  await bench.command("View: Close Editor");
  await page.locator(".merge-editor").waitFor({ state: "detached" });
  await bench.command("greenloop: Apply a Proven Change");
  await bench.line(/if\scopies\s>=\sleast/).waitFor();
  await page.keyboard.press("Control+s");
  await until(() => onDisk("src/bookshop/pricing.py").includes("if copies >= least"));
  assert(!onDisk("src/bookshop/pricing.py").includes("<<<"));
});
