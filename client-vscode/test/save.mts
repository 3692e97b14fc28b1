// From a fresh install: save, squiggle, lightbulb, diff, apply, green, undo.

import assert from "node:assert/strict";
import { drive, onDisk } from "./workbench.mts";

const PRICING = "src/bookshop/pricing.py";

await drive(async (bench) => {
  const { page } = bench;
  const good = onDisk(PRICING);
  await page.getByRole("treeitem", { name: "tests" }).click();
  await bench.open("test_orders.py");
  await page.getByRole("treeitem", { name: "src" }).click();
  await bench.open("pricing.py");
  await bench.status("off").waitFor({ timeout: 240_000 }); // it has set up its own server

  await bench.goTo(9, 20);
  await page.keyboard.press("Delete");
  await page.keyboard.press("Control+s");
  await bench.press("May greenloop run", "Run tests on save");
  await bench.status("fix ready").waitFor();
  assert.equal(onDisk(PRICING), good.replace("copies >= least", "copies > least"));

  await page.locator(".tab", { hasText: "test_orders.py" }).click();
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

  await page.locator(".multiDiffEntry", { hasText: /copies\s>=\sleast/ }).waitFor();
  await page.locator(".panel .view-line", { hasText: /Scope:/ }).waitFor();
  await bench.photograph("review");
  await page.getByRole("button", { name: "Apply a Proven Change" }).click();
  await bench.status("green").waitFor();
  await page.locator(".tab", { hasText: "Review:" }).waitFor({ state: "detached" });
  await page.locator(".squiggly-error").waitFor({ state: "detached" });
  await page.locator(".tab.dirty").waitFor({ state: "detached" });
  assert.equal(onDisk(PRICING), good);

  await page.locator(".tab", { hasText: "pricing.py" }).click();
  await page.locator(".view-line", { hasText: /copies\s>=\sleast/ }).click();
  await page.keyboard.press("Control+z");
  await page.keyboard.press("Control+s");
  await bench.status(/failing|fix ready/).waitFor();
  assert.equal(onDisk(PRICING), good.replace("copies >= least", "copies > least"));
});
