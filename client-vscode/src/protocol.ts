// What the server sends besides standard LSP. docs/protocol.md describes each message.

export interface Status {
  folder: string;
  state:
    | "running"
    | "checking"
    | "fix_ready"
    | "waiting"
    | "failing"
    | "syntax_error"
    | "error"
    | "green"
    | "idle"
    | "off";
  text: string;
  detail: string;
  run_id: string | null;
  settled: boolean;
}

/** Something that the user can do with a run, ready to be sent back as a command. */
export interface Choice {
  name: string;
  title: string;
  command: string;
  argument: object;
}

export interface Step {
  label: string;
  detail: string;
  tooltip: string;
  look: "running" | "pending" | "good" | "bad" | "warning" | "thought" | "note";
  open: boolean;
  children: Step[];
}

export interface Outline extends Step {
  folder: string;
  run_id: string;
  choices: Choice[];
}

export interface Review {
  run_id: string;
  title: string;
  outcome: string;
  proof: string[];
  files: { path: string; before: string | null; after: string | null }[];
  choices: Choice[];
}

export interface Delivered {
  were_clean: string[];
}

export type Execute = (command: string, argument?: object) => Promise<unknown>;

/** VS Code follows `[text](command:…)` in notifications and prompts, so break every link. */
export function inert(text: string): string {
  return text.replaceAll("](", "] (");
}
