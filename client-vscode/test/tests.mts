// The Testing view beside another extension's, the gutter, the lenses, and a noisy failure.

import { existsSync } from "node:fs";
import { drive, until, variable } from "./workbench.mts";

await drive(async (bench) => {
  const { page } = bench;
  const test = (label: RegExp) =>
    page.locator(".test-explorer").getByRole("treeitem", { name: label });
  const press = async (label: RegExp, button: string) => {
    await test(label).hover();
    await test(label).getByRole("button", { name: button }).first().click();
  };

  // No Python file is open, and nobody has been asked anything.
  await bench.status("off, click to start").click();
  await bench.status("3 failed").waitFor();
  await bench.open("test_ages.py");
  await bench.open("ages.py");
  await bench.gutter("failing", 2);
  await bench.gutter("passing", 1);
  await bench.gutter("none", 1);
  await bench.lens(/2\sfailing/).click();
  await page.locator(".quick-input-list .monaco-list-row", { hasText: "test_child" }).waitFor();
  await bench.answer("", "test_text");
  await page.locator(".tab.active", { hasText: "test_ages.py" }).waitFor();
  await page.locator(".testing-run-glyph.codicon-testing-failed-icon").first().waitFor();

  await bench.status("3 failed").click();
  const rows = page.locator(".markers-panel .marker-icon.error");
  await page.locator(".markers-panel", { hasText: "and 1 more test" }).waitFor();
  await rows.nth(1).waitFor();
  await rows.nth(2).waitFor({ state: "detached" });
  await bench.photograph("problems");
  await bench.command("View: Toggle Panel Visibility");

  await page.getByRole("tab", { name: /^Testing/ }).click();
  await test(/Theirs/).waitFor();
  await test(/^test_ages.py/)
    .locator(".monaco-tl-twistie")
    .click();
  await test(/test_child \(Passed\), in [\d.]+ms/).waitFor();
  await test(/test_lines \(Failed\)/).dblclick();
  await bench.command("Test: Peek Output");
  await page.locator(".test-output-peek .monaco-diff-editor", { hasText: "THREE" }).waitFor();
  await bench.photograph("testing");
  await page.keyboard.press("Escape");

  await bench.goTo(9, 5);
  await page.keyboard.press("Control+.");
  await page.locator(".action-widget .monaco-list-row", { hasText: "Explain this" }).waitFor();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  const preview = page.frameLocator("iframe.webview.ready").frameLocator("#active-frame");
  await preview.locator("pre", { hasText: /line 0\s[^]*line 299/ }).waitFor();
  await preview.locator("pre", { hasText: "decoder.py" }).waitFor();
  await bench.photograph("explanation");

  await press(/test_child/, "Debug Test");
  await until(() => existsSync(variable("DEBUGGED")));

  // With checks on save off, one test runs alone. A continuous run turns them on again.
  await bench.command("greenloop: Toggle Checks on Save");
  await bench.status("off").waitFor();
  await press(/test_child/, "Run Test");
  await page.locator('[id="greenloop.greenloop.status"][aria-label*="1 of 4 tests"]').waitFor();
  await bench.command("Test: Start Continuous Run");
  await page.locator('[id="greenloop.greenloop.status"][aria-label*="3 likely of 4"]').waitFor();

  await bench.tab("ages.py");
  await bench.goTo(5, 1);
  await page.keyboard.type("?");
  await page.keyboard.press("Control+s");
  await bench.status("syntax error").waitFor();
  await page.locator(".squiggly-error").nth(1).waitFor();
});
