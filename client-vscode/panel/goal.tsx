// The boxes in which the user writes: a goal, an answer, a follow-up.

import { useEffect, useRef } from "preact/hooks";
import type { Goal } from "../src/messages";
import { type Take, useDraft } from "./host";

interface BoxProps {
  draft: string;
  label: string;
  placeholder: string;
  buttons: { title: string; submit: (text: string) => void }[]; // Ctrl+Enter takes the first.
  takesFocus?: boolean;
}

export function Box({ draft, label, placeholder, buttons, takesFocus }: BoxProps) {
  const [text, setText] = useDraft(draft, "");
  const area = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    if (takesFocus) {
      area.current?.select(); // Words that were left here are kept, and typing replaces them.
      area.current?.focus();
    }
  }, [takesFocus]);
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && text.trim()) {
      buttons[0].submit(text);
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
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      </label>
      <div class="buttons">
        {buttons.map(({ title, submit }, index) => (
          <button
            class={index || !takesFocus ? "" : "primary"}
            disabled={!text.trim()}
            onClick={() => submit(text)}
          >
            {title}
          </button>
        ))}
        <span class="quiet">Ctrl+Enter</span>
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
