// The diff. Each file and hunk can be left out, and each changed line says whether a test ran it.

import type { DiffLine, FileDiff } from "../src/protocol";
import { send } from "./host";
import { Code } from "./text";

export interface Picking {
  leftOut: string[];
  leave: (names: string[], isLeftOut: boolean) => void;
}

export function namesIn({ path, hunks }: FileDiff): string[] {
  return hunks.length ? hunks.map(({ name }) => name) : [path];
}

export function File({ file, picking }: { file: FileDiff; picking?: Picking }) {
  const line = file.hunks[0]?.lines.find((each) => !each.old || !each.new);
  return (
    <article class="card file">
      <header class="row">
        {picking && <Tick label={`Take ${file.path}`} names={namesIn(file)} picking={picking} />}
        <button
          class="link"
          onClick={() => send({ open: file.path, line: line?.new ?? line?.old ?? 1 })}
        >
          {file.path}
        </button>
        <span class="quiet">{file.note}</span>
      </header>
      {file.hunks.map(({ name, lines, cut }, index) => (
        <div key={name} class={picking?.leftOut.includes(name) ? "hunk struck" : "hunk"}>
          {file.hunks.length > 1 && (
            <label class="row quiet">
              {picking && <Tick label={`Take ${name}`} names={[name]} picking={picking} />}
              Hunk {index + 1} of {file.hunks.length}
            </label>
          )}
          {lines.map((each) => (
            <Line line={each} path={file.path} />
          ))}
          {cut > 0 && <p class="row quiet">The diff editor has {cut} more lines.</p>}
        </div>
      ))}
    </article>
  );
}

function Tick({ label, names, picking }: { label: string; names: string[]; picking: Picking }) {
  const taken = names.filter((name) => !picking.leftOut.includes(name)).length;
  return (
    <input
      type="checkbox"
      aria-label={label}
      checked={taken === names.length}
      indeterminate={taken > 0 && taken < names.length}
      onChange={(event) => picking.leave(names, !event.currentTarget.checked)}
    />
  );
}

function Line({ line, path }: { line: DiffLine; path: string }) {
  const [kind, mark] = !line.old ? ["added", "+"] : !line.new ? ["removed", "−"] : ["", " "];
  return (
    <div class={`line ${kind}`}>
      <span class="number">{line.new}</span>
      <span class="mark">{mark}</span>
      <Code text={line.text} path={path} />
      {line.ran !== null && (
        <span class={line.ran ? "ran good" : "ran warning"}>{line.ran ? "✓ ran" : "not run"}</span>
      )}
    </div>
  );
}

/** An attempt's diff comes as text, and has no proof. */
export function PlainDiff({ diff }: { diff: string }) {
  const kindOf = (line: string) =>
    /^(\+\+\+ |--- |@@)/.test(line) ? "quiet" : { "+": "added", "-": "removed" }[line[0]];
  let path = "";
  const lines = diff
    .trimEnd()
    .split("\n")
    .map((line) => {
      path = line.startsWith("+++ ") ? line.trim() : path;
      return (
        <div class={`line ${kindOf(line) ?? ""}`}>
          <Code text={line} path={kindOf(line) === "quiet" ? "" : path} />
        </div>
      );
    });
  return <div class="hunk card">{lines}</div>;
}
