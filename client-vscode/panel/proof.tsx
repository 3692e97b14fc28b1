// What stands beside the diff: the proof, the differences in behaviour, and what needs consent.

import type { Page } from "../src/protocol";
import { Box } from "./goal";
import { type Take, toggled, useDraft } from "./host";
import { Words } from "./text";

export function Proof({ page: { proof, differences }, take }: { page: Page; take: Take }) {
  if (!proof) {
    return null;
  }
  const [ran, notRun] = [proof.lines_run, proof.lines_not_run.length];
  return (
    <section aria-label="Proof">
      <h2>Proof</h2>
      {ran + notRun > 0 && (
        <p class={notRun ? "tally warning" : "tally good"}>
          <meter value={ran} max={ran + notRun} aria-hidden="true" />
          Passing tests ran {ran} of {ran + notRun} changed {ran + notRun > 1 ? "lines" : "line"}
        </p>
      )}
      {proof.warnings.map((warning) => (
        <Words class="callout warning" text={warning} />
      ))}
      {differences.map(({ text, pinned, choice, compare }) => (
        <div class={pinned ? "callout good" : "callout warning"}>
          <p class="quiet">{pinned ? "A test pins this" : "No test pins this"}</p>
          <p class="words">
            <code>{text}</code>
          </p>
          <div class="buttons">
            {[compare, choice].map(
              (each) => each && <button onClick={() => take(each)}>{each.title}</button>,
            )}
          </div>
        </div>
      ))}
      <ul class="facts">
        {proof.facts.map((fact) => (
          <li>
            <Words text={fact} />
          </li>
        ))}
      </ul>
    </section>
  );
}

export function Consents({ page, take }: { page: Page; take: Take }) {
  const [allow, setAllow] = useDraft<string[]>(`consent ${page.run_id}`, []);
  const approve = page.choices.find(({ name }) => name === "approve");
  const refuse = page.choices.find(({ name }) => name === "refuse");
  const ticked = page.consents.map(({ id }) => id).filter((id) => allow.includes(id));
  if (!page.consents.length) {
    return null;
  }
  return (
    <section aria-label="Consent">
      <h2>Needs your consent</h2>
      {page.consents.map(({ id, path, line, message }) => (
        <label key={id} class="callout warning row">
          {approve && (
            <input
              type="checkbox"
              checked={allow.includes(id)}
              onChange={(event) => setAllow(toggled(allow, [id], event.currentTarget.checked))}
            />
          )}
          <span class="words">
            {message} <span class="quiet">{path && `${path}:${line}`}</span>
          </span>
        </label>
      ))}
      {approve && (
        <button
          class="primary"
          disabled={!ticked.length}
          onClick={() => take(approve, { allow: ticked })}
        >
          Allow {ticked.length} of {page.consents.length}, and go on
        </button>
      )}
      {refuse && (
        <Box
          draft={`refusal ${JSON.stringify(refuse.argument)}`}
          label="Or refuse what is not ticked"
          placeholder="Why not? The executor is told."
          buttons={[
            { title: "Refuse", submit: (guidance) => take(refuse, { guidance, allow: ticked }) },
          ]}
        />
      )}
    </section>
  );
}
