// Words in which a place can be clicked, and code in colours. Every piece stays text.

import type { ComponentChildren } from "preact";
import Prism from "prismjs";
import "prismjs/components/prism-python";
import "prismjs/components/prism-json";
import "prismjs/components/prism-toml";
import "prismjs/components/prism-yaml";
import { send } from "./host";

const PLACE = /((?<![\w./:-])[\w][\w./-]*\.[a-z]\w{0,4}:\d+)/;
const LONGEST_IN_COLOUR = 500;
Prism.manual = true;

export function Words({ text, class: extra = "" }: { text: string; class?: string }) {
  const pieces = text.split(PLACE).map((piece, index) => {
    const [open, line] = piece.split(":");
    return index % 2 ? (
      <button class="link" onClick={() => send({ open, line: Math.max(Number(line), 1) })}>
        {piece}
      </button>
    ) : (
      piece
    );
  });
  return <p class={`words ${extra}`}>{pieces}</p>;
}

/** Each line is read by itself, since a hunk may begin in the middle of anything. */
export function Code({ text, path }: { text: string; path: string }) {
  const grammar = Prism.languages[path.split(".").pop() ?? ""];
  const isColoured = typeof grammar === "object" && text.length <= LONGEST_IN_COLOUR;
  return <code>{isColoured ? coloured(Prism.tokenize(text, grammar)) : text}</code>;
}

function coloured(tokens: Prism.TokenStream): ComponentChildren {
  if (typeof tokens === "string") {
    return tokens;
  }
  if (Array.isArray(tokens)) {
    return tokens.map(coloured);
  }
  return <span class={`token-${tokens.type}`}>{coloured(tokens.content)}</span>;
}
