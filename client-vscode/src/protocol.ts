// What the server sends besides standard LSP. docs/protocol.md describes each message.

export interface Status {
  folder: string;
  state:
    | "running"
    | "checking"
    | "fix_ready"
    | "waiting"
    | "needs_access"
    | "failing"
    | "syntax_error"
    | "error"
    | "green"
    | "idle"
    | "off";
  text: string;
  detail: string;
  aside: string;
  aside_detail: string;
  run_id: string | null;
  settled: boolean;
}

/** Something that the user can do with a run, ready to be sent back as a command. */
export interface Choice {
  name: string;
  title: string;
  command: string;
  argument: Record<string, unknown>;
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

export interface RunName {
  folder: string;
  run_id: string;
}

export interface DiffLine {
  old: number | null;
  new: number | null;
  text: string;
  ran: boolean | null;
}

export interface FileDiff {
  path: string;
  note: string;
  hunks: { name: string; lines: DiffLine[]; cut: number }[];
}

export interface PlannedTask {
  task: { id: string; name: string; instruction: string; files: string[] };
  done_when: string;
}

export interface Turn {
  title: string;
  look: Step["look"];
  texts: string[];
  diff: string;
}

export interface Name {
  name: string;
  detail: string;
}

/** All that the panel shows of one run. */
export interface Page extends RunName {
  title: string;
  status: string;
  look: Step["look"];
  fate: string;
  summary: string;
  seconds: number;
  cost: string;
  answer: string;
  message: string;
  plan: { summary: string; tasks: PlannedTask[] } | null;
  earlier: { title: string; steps: Turn[]; ending: Turn }[];
  steps: Turn[];
  left_out: string[];
  findings: string[];
  consents: { id: string; kind: string; path: string; line: number; message: string }[];
  proof: { facts: string[]; warnings: string[]; lines_run: number; lines_not_run: string[] } | null;
  differences: { text: string; pinned: boolean; choice: Choice | null; compare: Choice }[];
  files: FileDiff[];
  choices: Choice[];
}

export interface Sides {
  path: string;
  before: string | null;
  after: string | null;
  parts: { name: string; line: number; is_taken: boolean }[];
}

export interface Difference {
  title: string;
  before: string;
  after: string;
}

export type Merge = Record<"base" | "yours" | "proposed" | "result", string>;

export interface Test {
  id: string;
  uri: string;
  line: number | null;
  status: "passed" | "failed" | "skipped" | "unknown";
  seconds: number;
}

export interface Failure {
  message: string;
  traceback: string;
  expected: string | null;
  actual: string | null;
  line: number;
  frames: { uri: string; line: number; function: string }[];
}

export interface TestNews extends Test {
  is_new: boolean;
  output: string;
  failure: Failure | null;
}

export interface Tests {
  folder: string;
  tests: TestNews[];
  removed: string[];
  is_running: boolean;
}

export interface Coverage {
  uri: string;
  passing: number[];
  failing: number[];
  none: number[];
  pending: number[];
}

export interface Delivered {
  were_clean: string[];
}

export type Execute = (command: string, argument?: object) => Promise<unknown>;

/** VS Code follows `[text](command:…)` in notifications and prompts, so break every link. */
export function inert(text: string): string {
  return text.replaceAll("](", "] (");
}
