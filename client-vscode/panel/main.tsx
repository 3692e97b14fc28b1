// The panel's entry. Preact sets every string as text, so nothing here can become markup.

import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { ToPanel } from "../src/messages";
import { NewGoal } from "./goal";
import { remember, restoreDrafts, send, type Take } from "./host";
import { Run } from "./run";
import "./panel.css";

function App() {
  const [shown, setShown] = useState<ToPanel>();
  const [isBusy, setBusy] = useState(false);
  const isTaken = useRef(false); // A second click can come before the next redraw.

  useEffect(() => {
    addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
      if ("done" in data) {
        setBusy((isTaken.current = false));
        return;
      }
      if ("drafts" in data) {
        restoreDrafts(data.drafts);
      }
      if ("drafts" in data || "names" in data) {
        return;
      }
      if ("page" in data) {
        remember({ run: { folder: data.page.folder, run_id: data.page.run_id } });
      } else if ("goal" in data) {
        remember(data);
      }
      setShown(data);
    });
    send({ ready: true });
  }, []);

  const take: Take = ({ command, argument }, more) => {
    if (!isTaken.current) {
      setBusy((isTaken.current = true));
      send({ command, argument: { ...argument, ...more } });
    }
  };
  return (
    <main aria-busy={isBusy}>
      {shown && "goal" in shown && <NewGoal goal={shown.goal} take={take} />}
      {shown && "page" in shown && <Run key={shown.page.run_id} page={shown.page} take={take} />}
      {shown && "problem" in shown && <p role="alert">{shown.problem}</p>}
    </main>
  );
}

// The second click of a double click would land on whatever button the first has brought up.
addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && (event.target as Element).closest("button")) {
      event.stopPropagation();
    }
  },
  true,
);
render(<App />, document.body);
