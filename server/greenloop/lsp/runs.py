"""One folder's runs, as the editor sees them: progress, notifications, and the result on offer."""

from collections.abc import Awaitable, Callable

from greenloop import api
from greenloop.core import events
from greenloop.core.narration import narrate
from greenloop.core.plan import Plan, Request
from greenloop.core.state import RunState
from greenloop.lsp.choices import DISMISS, Choice, choices
from greenloop.lsp.client import Level, Progress
from greenloop.lsp.folder import Folder
from greenloop.lsp.outline import Node, outline
from greenloop.lsp.ticker import Ticker

Execute = Callable[[str, dict[str, object]], Awaitable[object]]
_STEPS = (events.Retrying, events.Reflected, events.Escalated)


class Runs:
    def __init__(self, folder: Folder, execute: Execute) -> None:
        self._folder, self._client, self._execute = folder, folder.client, execute
        self.active: dict[str, api.Run] = {}
        self.latest: RunState | None = None  # the last that ended with something to say
        self.on_change: Callable[[], None] | None = None
        self._bars: dict[str, Progress] = {}
        self._tickers: dict[str, Ticker] = {}

    @property
    def waiting(self) -> RunState | None:
        """The run that has ended, and that the user has done nothing about."""
        state = self.latest
        return state if state and not state.fate and state.run_id not in self.active else None

    @property
    def offer(self) -> RunState | None:
        """The result that is waiting to be applied or discarded."""
        state = self.waiting
        return state if state and state.outcome in ("verified", "unproven") and state.diff else None

    @property
    def asked_for(self) -> list[api.Run]:
        return [
            r
            for r in self.active.values()
            if not r.state.request.background and not r.state.outcome
        ]

    def start(self, request: Request) -> api.Run:
        self.stop_searching()
        return self._follow(api.start_run(self._folder.project, request, [self.listen]))

    def resume(
        self, story: api.Story, guidance: str, plan: Plan | None, allow_test_changes: bool
    ) -> api.Run:
        self.stop_searching()
        project, listeners = self._folder.project, [self.listen]
        return self._follow(
            api.resume_run(project, story, listeners, guidance, plan, allow_test_changes)
        )

    def stop_searching(self) -> None:
        for run in self.active.values():
            if run.state.request.background:
                run.cancel()

    def _follow(self, run: api.Run) -> api.Run:
        self.active[run.id] = run
        if not run.state.request.background:
            self._bars[run.id] = Progress(self._client, run.state.request.title, run.cancel)
        self._client.spawn(self._conclude(run))
        self._changed()
        return run

    def _changed(self) -> None:
        if self.on_change:
            self.on_change()

    def listen(self, event: events.Event, state: RunState) -> None:
        role, text = narrate(event, state)
        if isinstance(event, events.Settled) and self.latest and self.latest.run_id == state.run_id:
            self.latest = state
        if isinstance(event, events.Surveyed) and event.baseline.culprits:
            self._client.spawn(self._folder.blame(event.baseline.culprits, event.snapshot))
        self._client.log(f"[{role}] {text}")
        if not state.request.background or isinstance(event, events.Settled):
            payload = {"type": event.type, "run_id": state.run_id, "role": role, "message": text}
            self._client.notify("event", payload | {"folder": self._folder.uri})
            self._show_progress(event, state, text)
            self._send_outline(state)
            is_step = isinstance(event, _STEPS) or (
                isinstance(event, events.Waiting) and event.seconds > 5
            )
            if is_step and self._folder.settings.notifications == "steps":
                self._client.tell(f"Reflection: {text}" if role == "reflection" else text)
        self._changed()

    def doing(self, run_id: str) -> str:
        return self._tickers[run_id].line if run_id in self._tickers else ""

    def outline(self, state: RunState, status: str | None = None) -> Node:
        return outline(self._folder.uri, state, status, self.doing(state.run_id))

    def _send_outline(self, state: RunState) -> None:
        if self._client.shows_runs:
            self._client.notify("outline", self.outline(state))

    def _show_progress(self, event: events.Event, state: RunState, text: str) -> None:
        if state.outcome:
            return
        ticker = self._tickers.setdefault(state.run_id, Ticker())
        ticker.hear(event, text)
        if bar := self._bars.get(state.run_id):
            bar.report(ticker.line + f" ({state.usage})" * bool(state.usage.tokens))

    async def _conclude(self, run: api.Run) -> None:
        try:
            state = await run.wait()
        finally:
            self.active.pop(run.id, None)
            self._tickers.pop(run.id, None)
        if bar := self._bars.pop(run.id, None):
            bar.end(f"{state.outcome}")
        if state.request.background and state.outcome != "verified":
            if not state.usage.tokens:  # nobody asked for it, and it cost nothing
                self._folder.project.journal.forget(run.id)
            self._changed()
            return
        self.latest = state
        summary = api.run_summary(state) | {"folder": self._folder.uri}
        if state.outcome == "planned":
            summary["plan_file"] = str(api.save_plan(state))
        if state.request.background:
            self._send_outline(state)
        self._client.notify("verdict", summary)
        self._changed()
        await self._announce(state)

    async def _announce(self, state: RunState) -> None:
        settings = self._folder.settings
        about: dict[str, object] = {"run_id": state.run_id, "uri": self._folder.uri}
        if state.request.background:  # neither told nor applied: it waits on the lightbulb
            return
        text = (
            state.summary if state.outcome == "cancelled" else f"{state.outcome}: {state.summary}"
        )
        if settings.auto_apply and state.outcome == "verified":
            if state.searched or state.needs_reading:
                why = "a search found it" if state.searched else "its proof has a warning"
                text = f"verified. Not applied: {why}. {state.summary}"
            else:
                answer = await self._execute("apply", about)
                if not (isinstance(answer, dict) and answer.get("fate")):  # it has said why
                    return
                state = state.after(events.Settled(fate="applied"))
                text = f"verified and applied: {state.summary}"
        if settings.notifications == "off" and state.outcome != "error":
            return
        offered = {each.button: each for each in choices(state) if self._is_a_button(each, state)}
        good = state.outcome in ("verified", "passed", "planned", "cancelled")
        level = Level.Info if good else Level.Error if state.outcome == "error" else Level.Warning
        if chosen := offered.get(await self._client.offer(text, list(offered), level) or ""):
            await self._execute(chosen.command, about | chosen.arguments)

    def _is_a_button(self, choice: Choice, state: RunState) -> bool:
        if choice.name == "answer":
            return self._client.asks_text
        return (
            state.outcome != "cancelled" and choice.name != "reflection" and choice is not DISMISS
        )

    async def close(self) -> None:
        runs = list(self.active.values())
        for run in runs:
            run.cancel()
        for run in runs:
            await run.wait()
