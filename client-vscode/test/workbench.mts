// Drives the VS Code workbench in Chromium. tests/editors/test_vscode.py starts it, and sets these
// variables: WORKBENCH_URL, PROJECT, CHROMIUM and SCREENSHOTS.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { chromium, type FrameLocator, type Locator, type Page } from "playwright-core";

const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 90_000);

export function variable(name: string): string {
  const value = process.env[name];
  assert(value, `${name} is not set. Run this through tests/editors/test_vscode.py.`);
  return value;
}

export function onDisk(path: string): string {
  return readFileSync(join(variable("PROJECT"), path), "utf8");
}

/** For what does not show on the page: a file, or a process. */
export async function until(holds: () => boolean): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!holds()) {
    assert(Date.now() < deadline, `It never happened: ${holds.toString()}`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

export class Workbench {
  readonly page: Page;

  constructor(page: Page) {
    this.page = page;
  }

  async open(name: string): Promise<void> {
    await this.page.getByRole("treeitem", { name, exact: true }).dblclick();
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
    await this.page.locator(".editor-instance .view-line").first().waitFor();
  }

  async command(title: string): Promise<void> {
    await this.page.keyboard.press("F1");
    await this.page.locator(".quick-input-widget input").first().fill(`>${title}`);
    await this.page
      .locator(".quick-input-list .monaco-list-row", { hasText: title })
      .first()
      .click();
  }

  /** One widget shows every list in turn, so its placeholder tells which list is up. */
  async pick(placeholder: string, item: string): Promise<void> {
    await this.page.locator(".quick-input-widget").getByPlaceholder(placeholder).waitFor();
    await this.page
      .locator(".quick-input-list .monaco-list-row", { hasText: item })
      .first()
      .click();
  }

  async answer(prompt: string, text: string): Promise<void> {
    const box = this.page.locator(".quick-input-widget", { hasText: prompt });
    await box.waitFor();
    await box.locator(".quick-input-box input").fill(text);
    await this.page.keyboard.press("Enter");
  }

  async goTo(line: number, column: number): Promise<void> {
    await this.page.keyboard.press("Control+g");
    await this.page.locator(".quick-input-box input").fill(`:${line}:${column}`);
    await this.page.keyboard.press("Enter");
    await this.page.locator(".statusbar-item", { hasText: `Ln ${line}, Col ${column}` }).waitFor();
  }

  status(text: string | RegExp): Locator {
    return this.page.locator('.statusbar-item[id="greenloop.greenloop.status"]', { hasText: text });
  }

  notice(text: string | RegExp): Locator {
    return this.page.locator(".notification-list-item", { hasText: text }).first();
  }

  async press(notice: string | RegExp, button: string): Promise<void> {
    await this.notice(notice).getByRole("button", { name: button, exact: true }).click();
  }

  row(text: string | RegExp): Locator {
    return this.page.locator(".customview-tree .monaco-list-row", { hasText: text }).first();
  }

  async pressOnRow(text: string, button: string): Promise<void> {
    await this.row(text).hover();
    await this.row(text).getByRole("button", { name: button }).click();
  }

  /** greenloop's own panel, which is a page within two frames. */
  get panel(): FrameLocator {
    const outer = this.page.frameLocator('iframe.webview.ready[src*="extensionId=greenloop"]');
    return outer.frameLocator("#active-frame");
  }

  button(name: string | RegExp): Locator {
    return this.panel.getByRole("button", { name, exact: true });
  }

  verdict(text: string | RegExp): Locator {
    return this.panel.locator("main[aria-busy=false] .verdict", { hasText: text });
  }

  async tab(name: string | RegExp): Promise<void> {
    await this.page.locator(".tab", { has: this.page.getByText(name, { exact: true }) }).click();
  }

  line(text: string | RegExp): Locator {
    return this.page.locator(".editor-instance .view-line", { hasText: text }).first();
  }

  lens(text: RegExp): Locator {
    return this.page.locator(".codelens-decoration a", { hasText: text });
  }

  /** Waits until so many lines of the open file have this mark of coverage. */
  async gutter(kind: string, lines: number): Promise<void> {
    await this.page.waitForFunction(
      ([icon, wanted]) =>
        [...document.querySelectorAll(".glyph-margin-widgets > div")].filter((mark) =>
          getComputedStyle(mark).backgroundImage.includes(icon),
        ).length === wanted,
      [`line-${kind}.svg`, lines] as const,
    );
  }

  async photograph(name: string): Promise<void> {
    const path = join(variable("SCREENSHOTS"), `${name}.png`);
    await this.page.screenshot({ path, animations: "disabled" });
  }
}

export function drive(story: (workbench: Workbench) => Promise<void>): Promise<void> {
  return driveWith((page) => new Workbench(page), story);
}

export async function driveWith<T extends Workbench>(
  make: (page: Page) => T,
  story: (workbench: T) => Promise<void>,
): Promise<void> {
  const browser = await chromium.launch({
    executablePath: variable("CHROMIUM"),
    args: ["--disable-gpu"],
  });
  const page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
  const workbench = make(page);
  page.setDefaultTimeout(PATIENCE_MS);
  try {
    await page.goto(`${variable("WORKBENCH_URL")}/?folder=${variable("PROJECT")}`);
    await story(workbench);
  } catch (error) {
    await workbench.photograph("failure");
    throw error;
  } finally {
    await browser.close();
  }
}
