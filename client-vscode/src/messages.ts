// What the extension and its panel say to each other.

import type { Name, Page, RunName } from "./protocol";

/** A goal that is still to be written. `argument` says where, and about which selection. */
export interface Goal {
  kind: "run" | "plan" | "ask";
  argument: { uri?: string; selection?: { path: string; first: number; last: number } };
}

export type Subject = { run: RunName } | { goal: Goal };

export type Drafts = Record<string, unknown>;

export type ToPanel =
  | { page: Page }
  | { goal: Goal }
  | { problem: string }
  | { done: true }
  | { drafts: Drafts }
  | { names: Name[]; text: string };

export type FromPanel =
  | { ready: true }
  | { command: string; argument: object }
  | { without: string[] }
  | { drafts: Drafts }
  | { names: string }
  | { open: string; line: number }
  | { compare: string }; // With no path, it is all the files.
