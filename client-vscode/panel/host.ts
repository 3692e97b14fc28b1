// The line to the extension, and what outlasts a reload of the window.

import { useState } from "preact/hooks";
import type { Drafts, FromPanel, Subject } from "../src/messages";
import type { Choice } from "../src/protocol";

interface Saved {
  subject?: Subject;
}

declare function acquireVsCodeApi(): {
  postMessage(message: FromPanel): void;
  getState(): Saved | undefined;
  setState(saved: Saved): void;
};

const MOST_DRAFTS = 200;
const api = acquireVsCodeApi();

export type Take = (choice: Pick<Choice, "command" | "argument">, more?: object) => void;

export function send(message: FromPanel): void {
  api.postMessage(message);
}

export function remember(subject: Subject): void {
  api.setState({ subject });
}

let drafts: Drafts = {};

/** The extension keeps them, so they outlast the panel too. */
export function restoreDrafts(kept: Drafts): void {
  drafts = kept;
}

/** As `useState`, for what the user has typed or ticked, which nothing may lose. */
export function useDraft<T>(name: string, initial: T): [T, (value: T) => void] {
  const [, redraw] = useState({});
  const set = (value: T) => {
    const others = Object.entries(drafts).filter(([key]) => key !== name);
    drafts = { ...Object.fromEntries(others.slice(-MOST_DRAFTS)), [name]: value };
    send({ drafts });
    redraw({});
  };
  return [(drafts[name] as T | undefined) ?? initial, set];
}

export function toggled(names: string[], some: string[], isIn: boolean): string[] {
  return [...names.filter((name) => !some.includes(name)), ...(isIn ? some : [])];
}
