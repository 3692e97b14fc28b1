// A change to several files: consent item by item, a part of it, a pin, and second thoughts.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { drive, onDisk, until, variable } from "./workbench.mts";

const hasLimits = () => existsSync(join(variable("PROJECT"), "limits.py"));

await drive(async (bench) => {
  const { page, panel } = bench;
  const before = onDisk("shipping.py");
  await bench.open("shipping.py");
  await bench.status("off").waitFor();
  await bench.command("greenloop: Run a Goal");
  await panel.getByLabel("What should change?").fill("Move the prices to a module of their own");
  await bench.button("Run").dblclick();

  await bench.verdict("blocked").waitFor();
  await panel.getByLabel("Consent").getByRole("checkbox").first().check();
  await bench.photograph("consent");
  await panel.getByLabel("Consent").getByRole("checkbox").nth(1).check();
  await bench.button("Allow 2 of 2, and go on").click();

  await bench.verdict("unproven").waitFor();
  await panel.locator(".added", { hasText: "not run" }).first().waitFor();
  await bench.photograph("unproven");

  // A hunk is left out in the editor's own diff view, and the panel follows.
  await bench.button("shipping.py").click();
  await bench.lens(/Taken/).nth(2).click(); // The first hunk has two edits.
  await bench.lens(/Left\sout/).waitFor();
  await bench.photograph("hunks");
  await bench.tab(/^Move the prices/);
  await panel.getByLabel("Take shipping.py:2").and(panel.locator(":not(:checked)")).waitFor();
  await bench.button("Prove and apply 2 of 3").click();
  await bench.verdict(/verified\s*applied/).waitFor();
  await until(() => onDisk("shipping.py").includes("import") && onDisk("limits.py").length > 0);
  assert(onDisk("shipping.py").endsWith(before.slice(-30)));
  await bench.tab(/^Take /);
  await panel.locator(".callout", { hasText: "No test pins this" }).first().waitFor();
  await bench.photograph("difference");
  await bench.button("Old beside new").first().click();
  await page.locator(".monaco-diff-editor .view-line", { hasText: "495" }).first().waitFor();

  // The run's state follows Ctrl+Z, and our Undo finishes what is half undone.
  await bench.tab("shipping.py");
  await bench.line("import").click();
  await page.keyboard.press("Control+z");
  // VS Code removes the new file before it changes the text, and a save could come in between.
  await bench.line("import").waitFor({ state: "detached" });
  await page.keyboard.press("Control+s");
  await bench.tab(/^Take /);
  await bench.button("Apply again").click();
  await bench.verdict("applied").waitFor();
  await bench.open("limits.py");
  await page.keyboard.press("Control+a");
  await page.keyboard.press("Delete");
  await page.keyboard.press("Control+s");
  await bench.tab(/^Take /);
  await bench.verdict("partly undone").waitFor();
  await bench.button("Undo").click();
  await bench.verdict("Apply again").waitFor();
  await until(() => !hasLimits());

  await bench.button("Apply again").click();
  await bench.verdict("applied").waitFor();
  await bench.open("limits.py");
  await page.keyboard.press("Control+End");
  await page.keyboard.type("MINE = 1");
  await page.keyboard.press("Control+s");
  await bench.tab(/^Take /);
  await bench.button("Undo").click();
  await bench.notice("limits.py is not undone").waitFor();
  await until(() => onDisk("shipping.py") === before);
  assert.match(onDisk("limits.py"), /MINE = 1/);
  await bench.press("limits.py is not undone", "Remove the file");
  await until(() => !hasLimits());

  await bench.verdict("Apply again").waitFor();
  await bench.button("Pin as a test").first().click();
  await panel.locator(".file", { hasText: /test_shipping.py[^]*assert shipping\(/ }).waitFor();
  await bench.verdict("Apply").waitFor();
  await page.setViewportSize({ width: 700, height: 760 });
  await bench.photograph("narrow");
  const overflow = await panel.locator("html").evaluate((top) => top.scrollWidth - top.clientWidth);
  assert.equal(overflow, 0);
});
