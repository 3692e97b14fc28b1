// After an @ in a box, offers the files, tests and definitions that match what follows it.

import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { ToPanel } from "../src/messages";
import type { Name } from "../src/protocol";
import { send } from "./host";

const MENTION = /(?:^|\s)@([^\s@]*)$/;

export function useNames(area: RefObject<HTMLTextAreaElement | null>, set: (to: string) => void) {
  const [typed, setTyped] = useState<string>();
  const [found, setFound] = useState(new Map<string, Name[]>()); // Answers come in any order.
  const [index, setIndex] = useState(0);
  const names = (typed === undefined ? undefined : found.get(typed)) ?? [];

  useEffect(() => {
    const hear = ({ data }: MessageEvent<ToPanel>) =>
      "names" in data && setFound((known) => new Map(known).set(data.text, data.names));
    addEventListener("message", hear);
    return () => removeEventListener("message", hear);
  }, []);

  const look = ({ value, selectionStart }: HTMLTextAreaElement) => {
    const text = MENTION.exec(value.slice(0, selectionStart))?.[1];
    setTyped(text);
    setIndex(0);
    if (text !== undefined) {
      send({ names: text });
    }
  };
  const insert = ({ name }: Name) => {
    const box = area.current!;
    const end = box.selectionStart;
    box.setRangeText(`${name} `, end - (typed ?? "").length - 1, end, "end");
    box.focus();
    set(box.value);
    setTyped(undefined);
  };
  /** Returns whether the key was for the list. */
  const press = ({ key, ctrlKey, metaKey }: KeyboardEvent): boolean => {
    const act = {
      ArrowDown: () => setIndex((index + 1) % names.length),
      ArrowUp: () => setIndex((index + names.length - 1) % names.length),
      Enter: () => insert(names[index]),
      Tab: () => insert(names[index]),
      Escape: () => setTyped(undefined),
    }[key];
    const isForIt = names.length > 0 && act !== undefined && !ctrlKey && !metaKey;
    if (isForIt) {
      act();
    }
    return isForIt;
  };
  const list = names.length > 0 && (
    <ul class="card names" role="listbox" aria-label="Names">
      {names.map((each, at) => (
        <li
          role="option"
          id={`name-${at}`}
          aria-selected={at === index}
          onClick={() => insert(each)}
        >
          {each.name} <span class="quiet">{each.detail}</span>
        </li>
      ))}
    </ul>
  );
  return { look, press, list, active: names.length ? `name-${index}` : undefined };
}
