// A plan that waits for the user: its tasks can be left out, reworded and reordered.

import type { Choice, Page, PlannedTask } from "../src/protocol";
import { type Take, toggled, useDraft } from "./host";

interface Props {
  plan: NonNullable<Page["plan"]>;
  resume: Choice;
  take: Take;
}

export function Plan({ plan, resume, take }: Props) {
  const name = `plan ${JSON.stringify(resume.argument)}`;
  const [rows, setRows] = useDraft(name, plan.tasks);
  const [struck, setStruck] = useDraft<string[]>(`struck ${name}`, []);
  const tasks = rows.map(({ task }) => task).filter(({ id }) => !struck.includes(id));

  const edit = (row: PlannedTask, words: object) =>
    setRows(
      rows.map((each) => (each === row ? { ...row, task: { ...row.task, ...words } } : each)),
    );
  const move = (row: PlannedTask, to: number) => {
    if (to >= 0 && to < rows.length) {
      const others = rows.filter((each) => each !== row);
      setRows([...others.slice(0, to), row, ...others.slice(to)]);
    }
  };
  return (
    <section>
      <h2>Plan</h2>
      <p class="words">{plan.summary}</p>
      <ol class="tasks">
        {rows.map((row, index) => {
          const { id, name, instruction, files } = row.task;
          return (
            <li key={id} class={struck.includes(id) ? "card struck" : "card"}>
              <div class="row">
                <input
                  type="checkbox"
                  aria-label={`Do ${name}`}
                  checked={!struck.includes(id)}
                  onChange={(e) => setStruck(toggled(struck, [id], !e.currentTarget.checked))}
                />
                <input
                  class="grow"
                  aria-label={`Name of task ${index + 1}`}
                  value={name}
                  onInput={(e) => edit(row, { name: e.currentTarget.value })}
                />
                <button aria-label={`Move ${name} up`} onClick={() => move(row, index - 1)}>
                  ↑
                </button>
                <button aria-label={`Move ${name} down`} onClick={() => move(row, index + 1)}>
                  ↓
                </button>
              </div>
              <textarea
                aria-label={`Instruction of task ${index + 1}`}
                value={instruction}
                onInput={(e) => edit(row, { instruction: e.currentTarget.value })}
              />
              <p class="quiet">
                {files.join(", ")}
                {row.done_when && ` · done when ${row.done_when}`}
              </p>
            </li>
          );
        })}
      </ol>
      <button class="primary" disabled={!tasks.length} onClick={() => take(resume, { tasks })}>
        {resume.title}
      </button>
    </section>
  );
}
