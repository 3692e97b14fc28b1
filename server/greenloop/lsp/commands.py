"""What each `greenloop.*` command does. One that starts work returns its run's id at once."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from greenloop.core import events
from greenloop.core.behaviour import Difference, Pin
from greenloop.core.edits import Patch
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.core.value import Value
from greenloop.core.words import plain, some
from greenloop.history.plans import save_plan
from greenloop.history.run_report import reflection_report, run_report
from greenloop.history.stats import figures, figures_in_words
from greenloop.history.summary import Json, run_summary
from greenloop.lsp import pages
from greenloop.lsp.client import Progress
from greenloop.lsp.documents import Documents
from greenloop.lsp.edits import Delivered, deliver
from greenloop.lsp.folder import Folder
from greenloop.lsp.pages import review
from greenloop.lsp.wording import ADVICE
from greenloop.session.next_actions import patch_to_review, wants_approval

_BY_COMMENT = "Write it in a `# greenloop: …` comment, and take that comment's code action."
_OF_ANY_REQUEST = {
    "guidance",
    "executor",
    "allow_test_changes",
    "allow",
    "require_green",
    "same_behaviour",
}
_RUNS_IN_VIEW = 20


class Selection(Value):
    path: str
    first: int
    last: int


class Arguments(Value):
    uri: str | None = None  # any file or folder of the workspace that is meant
    run_id: str | None = None
    goal: str = ""
    after: str = ""  # the run that a goal or a question follows up
    guidance: str = ""
    targets: tuple[str, ...] = ()
    diagnostics: tuple[Finding, ...] = ()
    shown_in: str | None = None  # a path, for all that is marked in that file
    selection: Selection | None = None
    executor: str | None = None
    all: bool = False
    allow_unproven: bool = False
    allow_test_changes: bool = False
    allow: tuple[str, ...] = ()
    require_green: bool = False
    same_behaviour: bool = False
    old: bool = False
    call: str = ""
    difference: Difference | None = None  # that of a hint
    view: Literal["run", "diff", "plan", "reflection", "failure", "none"] = "run"


class Commands:
    """This is made anew for each command."""

    def __init__(self, folder: Folder, documents: Documents) -> None:
        self._folder, self._documents, self._client = folder, documents, folder.client
        self._session, self._state, self._runs = folder.session, folder.state, folder.session.runs
        self._delivered = Delivered([], [])

    def named(self, name: str) -> Callable[[Arguments], Awaitable[object]]:
        spelled = {"showRun": "show_run", "toggleOnSave": "toggle_on_save", "followUp": "follow_up"}
        handler: Callable[[Arguments], Awaitable[object]] = getattr(self, spelled.get(name, name))
        return handler

    async def run(self, given: Arguments) -> str | None:
        return await self._start_goal(given, "plan" if self._state.settings.approve_plan else "run")

    async def plan(self, given: Arguments) -> str | None:
        return await self._start_goal(given, "plan")

    async def ask(self, given: Arguments) -> str | None:
        return await self._start_goal(given, "ask")

    async def follow_up(self, given: Arguments) -> str | None:
        after = self._runs.find(given.run_id).entry.run_id
        return await self.run(given.model_copy(update={"after": after}))

    async def _start_goal(
        self, given: Arguments, kind: Literal["run", "plan", "ask"]
    ) -> str | None:
        part = given.selection
        where = f"lines {part.first} to {part.last} of {part.path}" if part else ""
        if kind == "ask":
            question = f"What do you want to know about {where or 'the code'}?"
        elif given.after:
            question = "What should change now?"
        else:
            question = f"What should change in {where}?" if where else "What should change?"
        goal = given.goal.strip() or await self._client.ask_text(question)
        if goal is None:
            return None
        if not goal:
            raise GreenloopError(f"The goal is empty. {_BY_COMMENT}")
        goal = f"{goal}\n\nThis is about {where}." if where else goal
        options = given.model_dump(include={*_OF_ANY_REQUEST, "after"})
        approve = self._state.settings.approve_plan
        return self._runs.start(Request(kind=kind, goal=goal, approve_plans=approve, **options)).id

    async def fix(self, given: Arguments) -> str:
        marks = self._folder.diagnostics.marks(given.shown_in) if given.shown_in else []
        shown = [each for mark, _ in marks if mark.can_be_fixed for each in mark.findings]
        if given.shown_in and not shown:
            raise GreenloopError(f"Nothing is marked in {given.shown_in} now. Save it to check it.")
        tests = (*given.targets, *sorted({f.id for f in shown if f.source == TESTS}))
        diagnostics = (*given.diagnostics, *(f for f in shown if f.source != TESTS))
        options = given.model_dump(include=_OF_ANY_REQUEST)
        request = Request(kind="fix", targets=tests, diagnostics=diagnostics, **options)
        return self._runs.start(request).id

    async def pin(self, given: Arguments) -> str:
        if given.difference is None:
            return self._runs.pin(given.run_id, given.old, given.call).id
        pin = Pin(difference=given.difference, keeps_before=given.old)
        return self._runs.start(Request(kind="verify", pins=(pin,))).id

    async def check(self, given: Arguments) -> str:
        return self._session.check(given.all, given.targets)

    async def retry(self, given: Arguments) -> str:
        return self._runs.retry(given.run_id, given.guidance).id

    async def resume(self, given: Arguments) -> str:
        def unsaved_text(file: Path) -> str | None:
            document = self._documents.at(file)
            return document.text if document else None

        guidance, allowed = given.guidance, given.allow_test_changes
        return self._runs.resume(given.run_id, guidance, allowed, given.allow, unsaved_text).id

    async def answer(self, given: Arguments) -> str | None:
        run = self._runs.find(given.run_id).state
        if run.outcome != "blocked":
            raise GreenloopError(f"Run {run.run_id} has asked nothing. Retry or resume it.")
        words = given.guidance.strip() or await self._client.ask_text(run.summary)
        if words is None:
            return None
        if not words:
            raise GreenloopError(f"The answer is empty. {_BY_COMMENT}")
        return self._runs.resume(run.run_id, words, given.allow_test_changes, given.allow).id

    async def cancel(self, given: Arguments) -> list[str]:
        return self._session.cancel(given.run_id)

    async def discard(self, given: Arguments) -> str:
        return self._runs.discard(given.run_id)

    async def apply(self, given: Arguments) -> Json:
        task, bar = asyncio.current_task(), None
        assert task is not None

        def show(event: events.Event, _: RunState) -> None:
            nonlocal bar
            if isinstance(event, events.Progress):
                bar = bar or Progress(self._client, event.message, task.cancel)
                bar.report(event.message)

        try:
            run = await self._session.apply(given.run_id, given.allow_unproven, self._write, show)
        finally:
            if bar:
                bar.end("")
        return self._report_delivery(run, "applied")

    async def undo(self, given: Arguments) -> Json:
        run, _ = await self._session.undo(given.run_id, self._write)
        return self._report_delivery(run, "undone")

    async def _write(self, patch: Patch) -> None:
        self._delivered = await deliver(self._folder, self._documents, patch)

    def _report_delivery(self, run: RunState, fate: str) -> Json:
        unsaved, were_clean = self._delivered.unsaved, self._delivered.were_clean
        uri = self._folder.locations.uri
        files = {"unsaved": [*map(uri, unsaved)], "were_clean": [*map(uri, were_clean)]}
        answer = {"run_id": run.run_id, "fate": fate, **files}
        self._client.notify("delivered", answer)
        if self._client.saves_clean_files:
            unsaved = [path for path in unsaved if path not in were_clean]
        if unsaved and self._state.settings.notifications != "off":
            self._client.tell(f"{fate.capitalize()}. Not yet saved: {some(unsaved, 5)}.")
        return answer

    async def show_run(self, given: Arguments) -> Json:
        if given.view == "failure":
            findings = self._state.findings
            found = [findings[test] for test in given.targets if test in findings]
            if not found:
                raise GreenloopError("That test no longer fails.")
            text = pages.failure_page(self._folder, found[0])
            return await self._show({}, "failure.md", text, given)
        stored = self._runs.find(given.run_id)
        run = stored.state
        summary = run_summary(run, ADVICE) | {"status": stored.entry.status}
        if given.view == "diff" and patch_to_review(run).changes:
            if self._client.shows_reviews:
                self._client.notify("review", review(self._folder.uri, run))
                return summary
            if wants_approval(run):
                text = pages.approval_page(run)
                return await self._show(summary, f"{run.run_id}-approval.md", text, given)
        if given.view == "plan" and run.plan:
            await self._client.show(save_plan(run))
            return summary
        if given.view == "reflection" and run.reflection:
            text = f"# Reflection\n\n{reflection_report(run.reflection)}\n"
            return await self._show(summary, f"{run.run_id}-reflection.md", text, given)
        return await self._show(summary, f"{run.run_id}.md", run_report(stored, ADVICE), given)

    async def history(self, given: Arguments) -> Json:
        entries = self._folder.project.journal.entries()
        answer = {"runs": [dataclasses.asdict(entry) for entry in entries]}
        if self._client.shows_runs:
            answer["outlines"] = []
            for stored in self._folder.project.journal.runs(_RUNS_IN_VIEW):
                if stored.entry.status != "running" or not stored.state.request.background:
                    tree = self._folder.runs.tree(stored.state, stored.entry.status)
                    answer["outlines"].append(tree)
                await asyncio.sleep(0)  # a long history must not hold up a hover
        return await self._show(answer, "history.md", pages.history_page(entries), given)

    async def stats(self, given: Arguments) -> Json:
        found = figures(self._folder.project.journal.runs())
        lines = [f"- {plain(line)}" for line in figures_in_words(found)]
        return await self._show(found, "stats.md", "\n".join(["# Figures", "", *lines, ""]), given)

    async def _show(self, answer: Json, name: str, text: str, given: Arguments) -> Json:
        if given.view == "none":
            return answer
        page = pages.write_page(self._folder, name, text)
        await self._client.show(page)
        return answer | {"report": page.as_uri()}

    async def toggle_on_save(self, given: Arguments) -> bool:
        self._session.toggle_checks_on_save()
        self._client.tell(f"Checks on save are {'on' if self._state.checks_on_save else 'off'}.")
        return self._state.checks_on_save
