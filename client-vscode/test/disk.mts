// With the files open, other programs change them, and the marks follow.

import { execFileSync } from "node:child_process";
import { drive, variable } from "./workbench.mts";

function run(program: string, ...given: string[]): void {
  execFileSync(program, given, { cwd: variable("PROJECT") });
}

await drive(async (bench) => {
  const { page } = bench;
  const failing = () => bench.status(/1 failed\s*$/).waitFor();
  const green = () => bench.status(/3 passed\s*$/).waitFor();
  await bench.open("test_ages.py");
  await bench.open("ages.py");
  await bench.status("off").waitFor();
  await page.keyboard.press("Control+s");
  await bench.press("May greenloop run", "Run tests on save");
  await green();

  run("sed", "-i", "s/>= 18/> 18/", "ages.py");
  await failing();
  run("git", "checkout", "-q", "ages.py");
  await green();
  run("git", "switch", "-q", "broken");
  await failing();
  await page.locator(".view-line", { hasText: /age\s>\s18/ }).waitFor();

  // A fix that is typed and not saved counts, and says so, until it is dropped.
  await bench.goTo(2, 17);
  await page.keyboard.type("=");
  await page.locator(".tab", { hasText: "test_ages.py" }).click();
  await bench.goTo(1, 1);
  await page.keyboard.press("Enter");
  await page.keyboard.press("Control+s");
  await bench.status(/passed.*unsaved/).waitFor();
  await page.locator(".tab.dirty").click();
  await bench.command("View: Revert and Close Editor");
  await failing();
  await bench.open("ages.py");

  run("mv", "test_ages.py", "test_years.py");
  run("git", "checkout", "-q", "start", "--", "ages.py");
  await green();
  run("sed", "-i", "s/>= 18/> 18/", "ages.py");
  await failing(); // The file's old name, which is still open, does not count a second time.
  run("git", "checkout", "-q", "start", "--", "ages.py");
  await green();

  // The offer to check while typing has waited since the first green.
  await bench.command("Notifications: Show Notifications");
  await bench.press("as you type", "Check while I type");
  await page.locator(".tab", { hasText: /^ages.py/ }).click();
  await bench.goTo(2, 17);
  await page.keyboard.press("Delete");
  await bench.status("1 failed, unsaved").waitFor();
  await bench.command("File: Revert File");
  await green();

  run("rm", "ages.py");
  await failing();
});
