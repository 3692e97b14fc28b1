"""A folder's runs, as the editor sees them: progress bars, notifications and pop-ups."""

import functools

from greenloop.core import events
from greenloop.core.errors import Action
from greenloop.core.narration import narrate
from greenloop.core.state import RunState
from greenloop.core.verdict import FULFILLED, GOOD
from greenloop.history.plans import save_plan
from greenloop.history.summary import run_summary
from greenloop.lsp.client import Level, Progress
from greenloop.lsp.folder import Folder
from greenloop.lsp.run_tree import run_tree
from greenloop.lsp.wording import ADVICE, choices_for, summary_of
from greenloop.session.next_actions import reason_to_read_first

_STEPS = (events.Retrying, events.Reflected, events.Escalated)
_LONG_WAIT_SECONDS = 5
_GOOD_NEWS = (*FULFILLED, "cancelled")


class RunView:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._client, self._state = folder, folder.client, folder.state
        self._bars: dict[str, Progress] = {}

    def send_tree(self, run: RunState) -> None:
        if self._client.shows_runs:
            self._client.notify("outline", run_tree(self._folder, run))

    def progressed(self, event: events.Event, run: RunState) -> None:
        role, text = narrate(event, run)
        self._client.log(f"[{role}] {text}")
        if run.request.background and not isinstance(event, events.Afterwards):
            return
        params = {"type": event.type, "run_id": run.run_id, "role": role, "message": text}
        self._folder.notify("event", params)
        if run.outcome is None and not isinstance(event, events.Afterwards):
            if run.run_id in self._bars:
                cost = f" ({run.usage})" if run.usage.tokens else ""
                self._bars[run.run_id].report(f"{self._state.progress[run.run_id]}{cost}")
            else:
                cancel = functools.partial(self._folder.session.runs.cancel, run.run_id)
                self._bars[run.run_id] = Progress(self._client, run.request.title, cancel)
        self.send_tree(run)
        is_long_wait = isinstance(event, events.Waiting) and event.seconds > _LONG_WAIT_SECONDS
        is_a_step = is_long_wait or isinstance(event, _STEPS)
        is_watched = run.run_id == self._client.watched_run
        if is_a_step and self._state.settings.notifications == "steps" and not is_watched:
            self._client.tell(f"Reflection: {text}" if role == "reflection" else text)

    def finished(self, run: RunState) -> None:
        if bar := self._bars.pop(run.run_id, None):
            bar.end(f"{run.outcome}")
        if run is not self._state.latest:  # A search that a save started has found nothing.
            return
        summary = run_summary(run, ADVICE)
        if run.outcome == "planned":
            summary["plan_file"] = str(save_plan(run))
        if run.request.background:  # It is not announced, but waits on the lightbulb.
            self.send_tree(run)
        elif not (run.request.part_of and run.outcome in GOOD):  # That one is being applied.
            self._client.spawn(self._announce(run))
        self._folder.notify("verdict", summary)

    async def _announce(self, run: RunState) -> None:
        settings = self._state.settings
        text = run.summary if run.outcome == "cancelled" else f"{run.outcome}: {summary_of(run)}"
        if settings.auto_apply and run.outcome == "verified":
            if reason := reason_to_read_first(run, asked_for=False):
                text = f"verified. Not applied: {reason}. {run.summary}"
            else:
                answer = await self._folder.execute("apply", {"run_id": run.run_id})
                if not (isinstance(answer, dict) and answer.get("fate")):  # It has said why.
                    return
                run = self._state.delivered or run
                text = f"verified and applied: {run.summary}"
        if settings.notifications == "off" and run.outcome != "error":
            return
        if run.run_id == self._client.watched_run:
            return
        no_button = {Action.SHOW_REFLECTION, Action.DISMISS}
        if not self._client.asks_text:
            no_button |= {Action.ANSWER, Action.FOLLOW_UP, Action.REFUSE_ITEMS}
        choices = {} if run.outcome == "cancelled" else choices_for(run)
        buttons = {each.button: each for action, each in choices.items() if action not in no_button}
        level = Level.Info if run.outcome in _GOOD_NEWS else Level.Warning
        if run.outcome == "error":
            level = Level.Error
        if chosen := buttons.get(await self._client.ask(text, buttons, level)):
            await self._folder.execute(chosen.command, chosen.about(run))
