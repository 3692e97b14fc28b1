// From a fresh install: a save, the values, the lightbulb, the proof, a reload, and Ctrl+Z.

import assert from "node:assert/strict";
import { drive, onDisk } from "./workbench.mts";

const PRICING = "src/bookshop/pricing.py";

await drive(async (bench) => {
  const { page, panel } = bench;
  const good = onDisk(PRICING);
  const bad = good.replace("copies >= least", "copies > least");
  await page.getByRole("treeitem", { name: "tests" }).click();
  await bench.open("test_orders.py");
  await page.getByRole("treeitem", { name: "src" }).click();
  await bench.open("pricing.py");

  // This save comes while the extension is still installing its server.
  await bench.status("starting").waitFor();
  await page.keyboard.press("Control+s");
  await bench.press("May greenloop run", "Run tests on save");
  await bench.status(/greenloop: 6 passed\s*$/).waitFor({ timeout: 240_000 });
  await bench.press("as you type", "Only on save");
  await page
    .locator(".codelens-decoration", { hasText: /4\stests/ })
    .first()
    .waitFor();
  await bench.photograph("green");

  await bench.goTo(9, 20);
  await page.keyboard.press("Delete");
  await page.keyboard.press("Control+s");
  await bench.status("1 failed · fix ready").waitFor();
  assert.equal(onDisk(PRICING), bad);
  await bench.line(/copies\s=\s10/).waitFor();
  await bench.photograph("values");

  await bench.tab("test_orders.py");
  await page.locator(".squiggly-error").waitFor();
  await page.locator(".codelens-decoration", { hasText: "Fix with greenloop" }).waitFor();
  await bench.goTo(28, 12);
  await bench.command("Show or Focus Hover");
  await page.locator(".monaco-hover", { hasText: /expected:\s8100/ }).waitFor();
  await bench.photograph("hover");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Control+.");
  const actions = page.locator(".action-widget .monaco-list-row");
  await actions.filter({ hasText: "`>` → `>=` (6 tests pass)" }).waitFor();
  await bench.photograph("lightbulb");
  await page.keyboard.press("ArrowDown");
  await actions.filter({ hasText: "Review the change" }).and(page.locator(".focused")).waitFor();
  await page.keyboard.press("Enter");
  await panel.locator(".added", { hasText: /copies >= least.*ran/ }).waitFor();
  await bench.photograph("review");

  await Promise.all([page.waitForEvent("load"), bench.command("Developer: Reload Window")]);
  await bench.verdict("verified").waitFor();
  await bench.status("1 failed · fix ready").waitFor();
  await bench.tab("pricing.py");
  await page.locator(".squiggly-warning").waitFor();

  // A click can be lost just after a reload, as the status is drawn anew.
  const open = () => bench.button("Open in the diff editor").click({ timeout: 20_000 });
  await bench.status("fix ready").click();
  await open().catch(() => bench.status("fix ready").click().then(open));
  await page.locator(".monaco-diff-editor", { hasText: /copies\s>=\sleast/ }).waitFor();
  await bench.command("View: Close Editor");
  await bench.button("Apply").dblclick();
  await bench.status("6 passed").waitFor();
  await bench.verdict("applied").waitFor();
  await page.locator(".tab.dirty").waitFor({ state: "detached" });
  assert.equal(onDisk(PRICING), good);

  await bench.tab("pricing.py");
  await bench.line(/copies\s>=\sleast/).click();
  await page.keyboard.press("Control+z");
  await page.keyboard.press("Control+s");
  await bench.status("1 failed").waitFor();
  assert.equal(onDisk(PRICING), bad);
  await page.getByRole("tab", { name: "greenloop", exact: true }).click();
  await bench.pressOnRow("undone", "Apply an Undone Change Again");
  await bench.status("6 passed").waitFor();
});
