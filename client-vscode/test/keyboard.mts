// The workbench for someone who has no mouse.

import assert from "node:assert/strict";
import type { Locator } from "playwright-core";
import { driveWith, Workbench } from "./workbench.mts";

const MOST_PRESSES = 60;

export function driveByKeyboard(story: (workbench: Keyboard) => Promise<void>): Promise<void> {
  return driveWith((page) => new Keyboard(page), story);
}

function startingWith(text: string): RegExp {
  return new RegExp(`^${text.replace(/[.?]/g, "\\$&")}(?! \\()`); // A diff's title goes on with "(".
}

class Keyboard extends Workbench {
  override async open(name: string): Promise<void> {
    await this.search("Control+p", name);
    await this.choose(startingWith(name));
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
    await this.page.locator(".editor-instance .view-line").first().waitFor();
  }

  override async command(title: string): Promise<void> {
    await this.search("F1", `>${title}`);
    await this.choose(title);
  }

  override async tab(name: string | RegExp): Promise<void> {
    await this.search("Control+p", "edt ");
    await this.choose(typeof name === "string" ? startingWith(name) : name);
  }

  private async search(key: string, text: string): Promise<void> {
    await this.page.locator(".statusbar-item").first().waitFor();
    await this.page.keyboard.press(key);
    await this.page.locator(".quick-input-box input").fill(text);
  }

  private async choose(item: string | RegExp): Promise<void> {
    const rows = this.page.locator(".quick-input-list .monaco-list-row", { hasText: item });
    await rows.first().waitFor();
    await this.pressUntil("ArrowDown", () => rows.and(this.page.locator(".focused")).isVisible());
    await this.page.keyboard.press("Enter");
  }

  private async pressUntil(key: string, holds: () => Promise<boolean>): Promise<void> {
    for (let presses = 0; !(await holds()); presses++) {
      assert(presses < MOST_PRESSES, `${key} does not lead there.`);
      await this.page.keyboard.press(key);
    }
  }

  /** Comes to a control with the Tab key alone, from a place in its own frame. */
  async reach(control: Locator): Promise<void> {
    // A webview gets the focus a moment after its tab, and a key that comes sooner goes elsewhere.
    await control.evaluate(
      () =>
        document.hasFocus() ||
        new Promise((resolve) => addEventListener("focus", () => resolve(true))),
    );
    const isBehind = await control.evaluate((target) =>
      Boolean(
        target.compareDocumentPosition(document.activeElement ?? target) &
        Node.DOCUMENT_POSITION_FOLLOWING,
      ),
    );
    await this.pressUntil(isBehind ? "Shift+Tab" : "Tab", () =>
      control.evaluate((target) => document.hasFocus() && target === document.activeElement),
    );
  }

  async use(control: Locator, key = "Enter"): Promise<void> {
    await this.reach(control);
    await this.page.keyboard.press(key);
  }

  /** Types over whatever the box holds. */
  async write(box: Locator, text: string): Promise<void> {
    // VS Code carries out Ctrl+A in a webview a moment later, when some text may be typed already.
    await this.use(box, "Control+End");
    await this.page.keyboard.press("Control+Shift+Home");
    await this.page.keyboard.type(text);
  }
}
