// The boxes in which the user writes: a goal, an answer, a follow-up.

import { useEffect, useRef } from "preact/hooks";
import type { Goal } from "../src/messages";
import { type Take, useDraft } from "./host";
import { useNames } from "./names";

interface BoxProps {
  draft: string;
  label: string;
  placeholder: string;
  buttons: { title: string; submit: (text: string) => void }[]; // Ctrl+Enter takes the first.
  takesFocus?: boolean;
  isEmptiedOnUse?: boolean;
}

export function Box({ draft, label, placeholder, buttons, takesFocus, isEmptiedOnUse }: BoxProps) {
  const [text, setText] = useDraft(draft, "");
  const area = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    if (takesFocus) {
      area.current?.select(); // Words that were left here are kept, and typing replaces them.
      area.current?.focus();
    }
  }, [takesFocus]);
  const names = useNames(area, setText);
  const submit = (button: BoxProps["buttons"][number]) => {
    button.submit(text);
    if (isEmptiedOnUse) {
      setText("");
    }
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (names.press(event)) {
      event.preventDefault();
    } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && text.trim()) {
      submit(buttons[0]);
    }
  };
  return (
    <section class="box">
      <label>
        <h2>{label}</h2>
        <textarea
          ref={area}
          value={text}
          placeholder={placeholder}
          aria-activedescendant={names.active}
          onInput={({ currentTarget }) => {
            setText(currentTarget.value);
            names.look(currentTarget);
          }}
          onKeyDown={onKeyDown}
        />
      </label>
      {names.list}
      <div class="buttons">
        {buttons.map((button, index) => (
          <button
            class={index || !takesFocus ? "" : "primary"}
            disabled={!text.trim()}
            onClick={() => submit(button)}
          >
            {button.title}
          </button>
        ))}
        <span class="quiet">Ctrl+Enter · @ names a file, a test or a definition</span>
      </div>
    </section>
  );
}

const TITLES = { run: "Run", plan: "Plan first", ask: "Ask" };

export function NewGoal({ goal: { kind, argument }, take }: { goal: Goal; take: Take }) {
  const kinds = [...new Set([kind, "run", "plan", "ask"] as const)];
  const buttons = kinds.map((each) => ({
    title: TITLES[each],
    submit: (goal: string) => take({ command: `greenloop.${each}`, argument }, { goal }),
  }));
  const part = argument.selection;
  const where = part ? ` in ${part.path}, lines ${part.first} to ${part.last}` : "";
  const question = kind === "ask" ? "What do you want to know" : "What should change";
  return (
    <div class="new-goal">
      <Box
        draft="goal"
        label={`${question}${where}?`}
        placeholder="Say it as you would to a colleague."
        buttons={buttons}
        takesFocus
      />
      <p class="quiet">
        The change is made and tested in a private copy. Your files stay as they are until you apply
        it.
      </p>
    </div>
  );
}
