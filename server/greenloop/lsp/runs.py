"""One folder's runs, as the editor sees them: progress, notifications, and the result on offer."""

from collections.abc import Awaitable, Callable

from greenloop import api
from greenloop.core import events
from greenloop.core.narration import narrate
from greenloop.core.plan import Plan, Request
from greenloop.core.state import RunState
from greenloop.core.words import headline
from greenloop.lsp.client import Level, Progress
from greenloop.lsp.folder import Folder

Execute = Callable[[str, dict[str, object]], Awaitable[object]]
_STEPS = (events.Retrying, events.Reflected, events.Escalated)


class Runs:
    def __init__(self, folder: Folder, execute: Execute) -> None:
        self._folder, self._client, self._execute = folder, folder.client, execute
        self.active: dict[str, api.Run] = {}
        self.latest: RunState | None = None  # the last that ended with something to say
        self.doing = ""  # such as "Task 2/3, attempt 2/3: 1 test still fails"
        self.on_change: Callable[[], None] | None = None
        self._bars: dict[str, Progress] = {}
        self._place = self._setback = ""

    @property
    def offer(self) -> RunState | None:
        """The result that is waiting to be applied or discarded."""
        state = self.latest
        ready = (
            state and state.outcome in ("verified", "unproven") and state.diff and not state.fate
        )
        return state if ready else None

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

    def resume(self, story: api.Story, guidance: str, plan: Plan | None) -> api.Run:
        self.stop_searching()
        return self._follow(
            api.resume_run(self._folder.project, story, [self.listen], guidance, plan)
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
        self._client.log(f"[{role}] {text}")
        if not state.request.background or isinstance(event, events.Settled):
            payload = {"type": event.type, "run_id": state.run_id, "role": role, "message": text}
            self._client.notify("event", payload | {"folder": self._folder.uri})
            self._show_progress(event, state, text)
            is_step = isinstance(event, _STEPS) or (
                isinstance(event, events.Waiting) and event.seconds > 5
            )
            if is_step and self._folder.settings.notifications == "steps":
                self._client.tell(f"Reflection: {text}" if role == "reflection" else text)
        self._changed()

    def _show_progress(self, event: events.Event, state: RunState, text: str) -> None:
        if isinstance(event, events.Started | events.Planned | events.Finished):
            self._place = self._setback = ""
        elif isinstance(event, events.Retrying):
            self._setback = event.reason.partition(":")[0]
        elif isinstance(event, events.Attempting):
            self._place = text.partition(":")[0]
            text = self._setback or f"{event.executor} is working"
        if not isinstance(event, events.Spent):
            self.doing = headline(f"{self._place}: {text}" if self._place else text, 100)
        if bar := self._bars.get(state.run_id):
            bar.report(self.doing + f" ({state.usage})" * bool(state.usage.tokens))

    async def _conclude(self, run: api.Run) -> None:
        try:
            state = await run.wait()
        finally:
            self.active.pop(run.id, None)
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
        self._client.notify("verdict", summary)
        self._changed()
        await self._announce(state)

    async def _announce(self, state: RunState) -> None:
        settings = self._folder.settings
        about: dict[str, object] = {"run_id": state.run_id, "uri": self._folder.uri}
        # What a search found, or a save set off, is never applied unasked.
        unasked = state.searched or state.request.background
        if settings.auto_apply and state.outcome == "verified" and not unasked:
            await self._execute("apply", about)
            return
        if state.request.background or (
            settings.notifications == "off" and state.outcome != "error"
        ):
            return
        choices: dict[str, tuple[str, dict[str, object]]] = {}
        if state.outcome in ("verified", "unproven") and state.diff:
            take = "Apply" if state.outcome == "verified" else "Apply unproven"
            choices = {
                "Review": ("showRun", {"view": "diff"}),
                take: ("apply", {"allow_unproven": state.outcome == "unproven"}),
                "Discard": ("discard", {}),
            }
        elif state.outcome == "planned":
            choices = {"Run it": ("resume", {}), "Edit the plan": ("showRun", {"view": "plan"})}
        elif state.outcome in ("failed", "rejected"):
            choices = {"Show the run": ("showRun", {}), "Retry": ("retry", {})}
        good = state.outcome in ("verified", "passed", "planned", "cancelled")
        level = Level.Info if good else Level.Error if state.outcome == "error" else Level.Warning
        chosen = await self._client.offer(f"{state.outcome}: {state.summary}", list(choices), level)
        if chosen in choices:
            await self._execute(choices[chosen][0], about | choices[chosen][1])

    async def close(self) -> None:
        runs = list(self.active.values())
        for run in runs:
            run.cancel()
        for run in runs:
            await run.wait()
