// The line to the extension, and what outlasts a reload of the window.

import { useState } from "preact/hooks";
import type { FromPanel, Subject } from "../src/messages";
import type { Choice } from "../src/protocol";

interface Saved {
  subject?: Subject;
  drafts?: Record<string, unknown>;
}

declare function acquireVsCodeApi(): {
  postMessage(message: FromPanel): void;
  getState(): Saved | undefined;
  setState(saved: Saved): void;
};

const MOST_DRAFTS = 30;
const api = acquireVsCodeApi();

export type Take = (choice: Pick<Choice, "command" | "argument">, more?: object) => void;

export function send(message: FromPanel): void {
  api.postMessage(message);
}

export function remember(subject: Subject): void {
  api.setState({ ...api.getState(), subject });
}

/** As `useState`, for what the user has typed or ticked, which no redraw or reload may lose. */
export function useDraft<T>(name: string, initial: T): [T, (value: T) => void] {
  const [, redraw] = useState({});
  const drafts = () => api.getState()?.drafts ?? {};
  const set = (value: T) => {
    const others = Object.entries(drafts()).filter(([key]) => key !== name);
    const kept = { ...Object.fromEntries(others.slice(-MOST_DRAFTS)), [name]: value };
    api.setState({ ...api.getState(), drafts: kept });
    redraw({});
  };
  return [(drafts()[name] as T | undefined) ?? initial, set];
}

export function toggled(names: string[], some: string[], isIn: boolean): string[] {
  return [...names.filter((name) => !some.includes(name)), ...(isIn ? some : [])];
}
