// One run, from its goal to its result.

import { useEffect, useState } from "preact/hooks";
import type { Choice, Page, Step } from "../src/protocol";
import { File, namesIn, type Picking, PlainDiff } from "./diff";
import { Box } from "./goal";
import { send, type Take, toggled, useDraft } from "./host";
import { Plan } from "./plan";
import { Consents, Proof } from "./proof";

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
const WITH_A_PLACE_OF_THEIR_OWN = ["answer", "followUp", "approve"];

export function Run({ page, take }: { page: Page; take: Take }) {
  const [leftOut, setLeftOut] = useDraft<string[]>(`hunks ${page.run_id}`, []);
  const named = (name: string) => page.choices.find((each) => each.name === name);
  const [answer, followUp, resume] = [named("answer"), named("followUp"), named("resume")];
  const names = page.files.flatMap(namesIn);
  const only = names.filter((name) => !leftOut.includes(name));
  const canPick = names.length > 1 && APPLYING.some(named);
  const picking: Picking = { leftOut, leave: (some, is) => setLeftOut(toggled(leftOut, some, is)) };
  const buttons = page.choices.filter(
    (each) => !WITH_A_PLACE_OF_THEIR_OWN.includes(each.name) && !(page.plan && each === resume),
  );

  const button = (choice: Choice) => {
    const isPart = APPLYING.includes(choice.name) && only.length < names.length;
    return (
      <button
        key={choice.name}
        class={PRIMARY.includes(choice.name) ? "primary" : ""}
        disabled={isPart && !only.length}
        onClick={() => take(choice, isPart ? { only, allow_unproven: false } : {})}
      >
        {isPart ? `Prove and apply ${only.length} of ${names.length}` : choice.title}
      </button>
    );
  };
  return (
    <>
      <h1 class="words">{page.title}</h1>
      <section class={`verdict ${page.look} ${page.status}`} aria-label="Verdict">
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
        {!page.plan && !page.answer && <p class="words">{page.summary}</p>}
      </section>
      {page.answer && <p class="words answer">{page.answer}</p>}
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
              <button class="link" onClick={() => send({ compare: true })}>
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
              <p class="callout bad words">{finding}</p>
            ))}
            {page.message && <h2>In the executor's own words</h2>}
            <p class="words">{page.message}</p>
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
      <Steps steps={page.plan ? page.steps.slice(0, -1) : page.steps} />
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

function Steps({ steps }: { steps: Page["steps"] }) {
  if (!steps.length) {
    return null;
  }
  return (
    <section aria-label="Steps">
      <h2>Steps</h2>
      <ol class="steps">
        {steps.map(({ title, look, texts, diff }) => (
          <li>
            <span class={`sign ${look}`} role="img" aria-label={look}>
              {SIGNS[look]}
            </span>
            <div class="grow">
              <h3 class="words">{title}</h3>
              {texts.map((text) => (
                <p class="words">{text}</p>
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
    </section>
  );
}
