// One conversation: the earlier runs, and then this one from its goal to its result.

import { useEffect, useRef, useState } from "preact/hooks";
import type { Choice, Page, Step, Turn } from "../src/protocol";
import { File, namesIn, type Picking, PlainDiff } from "./diff";
import { Box } from "./goal";
import { send, type Take, toggled } from "./host";
import { Plan } from "./plan";
import { Consents, Proof } from "./proof";
import { Words } from "./text";

const SIGNS: Record<Step["look"], string> = {
  running: "◐",
  pending: "○",
  good: "✓",
  bad: "✕",
  warning: "!",
  thought: "?",
  note: "·",
};
const APPLYING = ["apply", "applyUnproven"];
const PRIMARY = ["apply", "setKey"];
const WITH_A_PLACE_OF_THEIR_OWN = ["answer", "followUp", "approve", "refuse", "steer"];

export function Run({ page, take }: { page: Page; take: Take }) {
  // The server keeps the choice. This copy only spares a tick the wait for its answer.
  const [leftOut, setLeftOut] = useState(page.left_out);
  useEffect(() => setLeftOut(page.left_out), [page.left_out.join("\n")]);
  const named = (name: string) => page.choices.find((each) => each.name === name);
  const [answer, followUp, resume] = [named("answer"), named("followUp"), named("resume")];
  const names = page.files.flatMap(namesIn);
  const steer = named("steer");
  const canPick = names.length > 1 && APPLYING.some(named);
  const leave: Picking["leave"] = (some, is) => {
    setLeftOut(toggled(leftOut, some, is));
    send({ without: toggled(leftOut, some, is) });
  };
  const picking = { leftOut, leave };
  const buttons = page.choices.filter(
    (each) => !WITH_A_PLACE_OF_THEIR_OWN.includes(each.name) && !(page.plan && each === resume),
  );

  const button = (choice: Choice) => (
    <button
      key={choice.name}
      class={PRIMARY.includes(choice.name) ? "primary" : ""}
      disabled={APPLYING.includes(choice.name) && leftOut.length === names.length}
      onClick={() => take(choice)}
    >
      {choice.title}
    </button>
  );
  const verdict = useRef<HTMLElement>(null);
  useEffect(() => verdict.current?.scrollIntoView({ block: "nearest" }), [page.status]);
  return (
    <>
      {page.earlier.map(({ title, steps, ending }) => (
        <article class="earlier">
          <h2 class="words">{title}</h2>
          <Steps steps={steps} isOpen={false} />
          <Steps steps={[ending]} />
        </article>
      ))}
      <h1 class="words">{page.title}</h1>
      <Steps steps={page.plan ? page.steps.slice(0, -1) : page.steps} isOpen={!page.proof} />
      <section ref={verdict} class={`verdict ${page.look} ${page.status}`} aria-label="Verdict">
        <div class="row wrap">
          <strong class="badge" role="status">
            <span aria-hidden="true">{SIGNS[page.look]}</span> {page.status}
          </strong>
          {page.fate && <strong class="fate">{page.fate}</strong>}
          <span class="quiet grow">
            <Clock page={page} /> · {page.cost}
          </span>
          <div class="buttons">{buttons.map(button)}</div>
        </div>
        {!page.plan && !page.answer && <Words text={page.summary} />}
      </section>
      {page.answer && <Words class="answer" text={page.answer} />}
      {steer && (
        <Box
          draft={`steer ${page.run_id}`}
          label="Add a word"
          placeholder="Its next step will hear this."
          buttons={[{ title: "Add", submit: (guidance) => take(steer, { guidance }) }]}
          isEmptiedOnUse
        />
      )}
      {answer && (
        <Box
          draft={`answer ${JSON.stringify(answer.argument)}`}
          label="Your answer"
          placeholder=""
          buttons={[{ title: "Answer", submit: (guidance) => take(answer, { guidance }) }]}
          takesFocus
        />
      )}
      {page.plan && resume && <Plan plan={page.plan} resume={resume} take={take} />}
      {(page.files.length > 0 || page.consents.length > 0) && (
        <div class="columns">
          <section aria-label="Change">
            <div class="row heading">
              <h2 class="grow">
                {page.proof || page.consents.length ? "Change" : "Best attempt, not proven"}
              </h2>
              <button class="link" onClick={() => send({ compare: "" })}>
                Open in the diff editor
              </button>
            </div>
            {page.files.map((file) => (
              <File key={file.path} file={file} picking={canPick ? picking : undefined} />
            ))}
          </section>
          <aside>
            <Consents page={page} take={take} />
            <Proof page={page} take={take} />
            {page.findings.length > 0 && <h2>Still wrong</h2>}
            {page.findings.map((finding) => (
              <Words class="callout bad" text={finding} />
            ))}
            {page.message && <h2>In the executor's own words</h2>}
            <Words text={page.message} />
          </aside>
        </div>
      )}
      {followUp && (
        <Box
          draft={`follow-up ${page.run_id}`}
          label="Follow up"
          placeholder="What should change now?"
          buttons={[{ title: "Follow up", submit: (goal) => take(followUp, { goal }) }]}
        />
      )}
    </>
  );
}

function Clock({ page }: { page: Page }) {
  const [more, setMore] = useState(0);
  useEffect(() => {
    const since = Date.now();
    setMore(0);
    if (page.status === "running") {
      const timer = setInterval(() => setMore((Date.now() - since) / 1000), 1000);
      return () => clearInterval(timer);
    }
  }, [page]);
  const seconds = Math.round(page.seconds + more);
  return <>{seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`}</>;
}

/** With `isOpen`, they can be folded away. */
function Steps({ steps, isOpen }: { steps: Turn[]; isOpen?: boolean }) {
  const list = (
    <ol class="steps">
      {steps.map(({ title, look, texts, diff }) => (
        <li>
          <span class={`sign ${look}`} role="img" aria-label={look}>
            {SIGNS[look]}
          </span>
          <div class="grow">
            <h3 class="words">{title}</h3>
            {texts.map((text) => (
              <Words text={text} />
            ))}
            {diff && (
              <details>
                <summary>Its diff</summary>
                <PlainDiff diff={diff} />
              </details>
            )}
          </div>
        </li>
      ))}
    </ol>
  );
  if (isOpen === undefined || !steps.length) {
    return list;
  }
  return (
    <details class="how" open={isOpen}>
      <summary>{steps.length > 1 ? `${steps.length} steps` : "1 step"}</summary>
      {list}
    </details>
  );
}
