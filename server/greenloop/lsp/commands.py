"""What each `greenloop.*` command does. One that starts work returns its run's id at once."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from greenloop import api
from greenloop.core import events
from greenloop.core.edits import Patch
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.core.value import Value
from greenloop.core.words import some
from greenloop.lsp import pages
from greenloop.lsp.choices import shown_patch, wants_approval
from greenloop.lsp.client import Progress
from greenloop.lsp.desk import Desk
from greenloop.lsp.documents import Documents
from greenloop.lsp.edits import deliver
from greenloop.lsp.review import review

_BY_COMMENT = "Write it in a `# greenloop: …` comment, and take that comment's code action."
_RUNS_IN_VIEW = 20


class Selection(Value):
    path: str
    first: int
    last: int


class Arguments(Value):
    uri: str | None = None  # any file or folder of the workspace that is meant
    run_id: str | None = None
    goal: str = ""
    guidance: str = ""
    targets: tuple[str, ...] = ()
    diagnostics: tuple[Finding, ...] = ()
    shown_in: str | None = None  # a path, for all that is marked in that file
    selection: Selection | None = None
    executor: str | None = None
    all: bool = False
    allow_unproven: bool = False
    allow_test_changes: bool = False
    view: Literal["run", "diff", "plan", "reflection", "failure", "none"] = "run"


class Commands:
    def __init__(self, desk: Desk, documents: Documents) -> None:
        self._desk, self._documents = desk, documents
        self._folder, self._runs = desk.folder, desk.runs
        self._project, self._client = desk.folder.project, desk.folder.client
        self._delivering = asyncio.Lock()

    def named(self, name: str) -> Callable[[Arguments], Awaitable[object]]:
        spelled = {"showRun": "show_run", "toggleOnSave": "toggle_on_save"}
        handler: Callable[[Arguments], Awaitable[object]] = getattr(self, spelled.get(name, name))
        return handler

    def _story(self, given: Arguments) -> api.Story:
        state = self._runs.latest
        return self._project.journal.find(given.run_id or (state.run_id if state else None))

    async def run(self, given: Arguments) -> str | None:
        return await self._towards(given, "plan" if self._folder.settings.approve_plan else "run")

    async def plan(self, given: Arguments) -> str | None:
        return await self._towards(given, "plan")

    async def _towards(self, given: Arguments, kind: Literal["run", "plan"]) -> str | None:
        part = given.selection
        where = f"lines {part.first} to {part.last} of {part.path}" if part else ""
        goal = given.goal.strip() or await self._client.ask_text(
            f"What should change in {where}?" if where else "What should change?"
        )
        if goal is None:
            return None
        if not goal:
            raise GreenloopError(f"The goal is empty. {_BY_COMMENT}")
        request = Request(
            kind=kind,
            goal=goal + f"\n\nThis is about {where}." * bool(where),
            guidance=given.guidance,
            executor=given.executor,
            allow_test_changes=given.allow_test_changes,
        )
        return self._runs.start(request).id

    async def fix(self, given: Arguments) -> str:
        marks = self._folder.board.marks(given.shown_in) if given.shown_in else []
        shown = [each for mark, _ in marks if not mark.is_culprit for each in mark.findings]
        if given.shown_in and not shown:
            raise GreenloopError(f"Nothing is marked in {given.shown_in} now. Save it to check it.")
        request = Request(
            kind="fix",
            targets=(*given.targets, *sorted({f.id for f in shown if f.source == TESTS})),
            diagnostics=(*given.diagnostics, *(f for f in shown if f.source != TESTS)),
            guidance=given.guidance,
            executor=given.executor,
            allow_test_changes=given.allow_test_changes,
        )
        return self._runs.start(request).id

    async def check(self, given: Arguments) -> str:
        return self._folder.watcher.check(given.all, given.targets)

    async def retry(self, given: Arguments) -> str:
        request = self._story(given).state.request
        if request.kind == "verify":
            raise GreenloopError(
                "A verified patch is not ours to retry. Run `greenloop verify` again."
            )
        guidance = "\n".join(filter(None, (request.guidance, given.guidance)))
        return self._runs.start(
            request.model_copy(update={"guidance": guidance, "background": False})
        ).id

    async def resume(self, given: Arguments) -> str:
        story, plan = self._story(given), None
        if story.state.request.kind == "plan" and story.entry.status not in ("planned", "running"):
            # To resume is to carry the plan out, and the user has not seen one yet.
            asked = story.state.plan.question if story.state.plan else ""
            guidance = " ".join(filter(None, (asked, given.guidance)))
            again = given.model_copy(update={"guidance": guidance, "run_id": story.state.run_id})
            await self.discard(again)
            return await self.retry(again)
        if story.entry.status == "planned":
            file = api.save_plan(story.state)
            document = self._documents.at(file)
            plan = api.read_plan(file, document.text if document else None)
        return self._runs.resume(story, given.guidance, plan, given.allow_test_changes).id

    async def answer(self, given: Arguments) -> str | None:
        state = self._story(given).state
        if state.outcome != "blocked":
            raise GreenloopError(f"Run {state.run_id} has asked nothing. Retry or resume it.")
        words = given.guidance.strip() or await self._client.ask_text(state.summary)
        if words is None:
            return None
        if not words:
            raise GreenloopError(f"The answer is empty. {_BY_COMMENT}")
        return await self.resume(
            given.model_copy(update={"guidance": words, "run_id": state.run_id})
        )

    async def cancel(self, given: Arguments) -> list[str]:
        runs = [run for run in self._runs.active.values() if given.run_id in (None, run.id)]
        for run in runs:
            run.cancel()
        if given.run_id is None or given.run_id.startswith("check-"):
            self._folder.watcher.cancel()
        elif not runs and self._story(given).entry.status == "running":
            raise GreenloopError(f"Run {given.run_id} is another process's. Cancel it there.")
        return [run.id for run in runs]

    async def discard(self, given: Arguments) -> str:
        story = self._story(given)
        state = story.state
        if state.fate == "applied" or story.entry.status == "running":
            raise GreenloopError(
                f"Run {state.run_id} is applied or unfinished. Undo or cancel it instead."
            )
        api.settle(self._project, state, events.Settled(fate="discarded"), [self._runs.listen])
        return state.run_id

    async def apply(self, given: Arguments) -> dict[str, Any]:
        self._runs.stop_searching()
        async with self._delivering:
            state = self._story(given).state
            if state.fate == "discarded" and not given.run_id:
                raise GreenloopError(f"Run {state.run_id} was discarded. Name it to apply it.")
            task, bars = asyncio.current_task(), list[Progress]()

            def stop() -> None:
                if task:
                    task.cancel()

            def proving_again(event: events.Event, _: RunState) -> None:
                if isinstance(event, events.Progress):
                    bars[:] = bars or [Progress(self._client, event.message, stop)]
                    bars[0].report(event.message)

            try:
                patch, _ = await api.ready_to_apply(
                    self._project, state, given.allow_unproven, [proving_again]
                )
            finally:
                for bar in bars:
                    bar.end("")
            return await self._hand_over(state, patch, "applied")

    async def undo(self, given: Arguments) -> dict[str, Any]:
        async with self._delivering:
            state = self._project.journal.find(given.run_id, applied=True).state
            patch, _ = await api.ready_to_undo(self._project, state)
            return await self._hand_over(state, patch, "undone")

    async def _hand_over(
        self, state: RunState, patch: Patch, fate: Literal["applied", "undone"]
    ) -> dict[str, Any]:
        delivered, places = await deliver(self._folder, self._documents, patch), self._folder.places
        api.settle(
            self._project, state, events.Settled(fate=fate, patch=patch), [self._runs.listen]
        )
        answer = {
            "run_id": state.run_id,
            "fate": fate,
            "unsaved": [places.uri(path) for path in delivered.unsaved],
            "were_clean": [places.uri(path) for path in delivered.were_clean],
        }
        self._client.notify("delivered", answer)
        left = [
            p
            for p in delivered.unsaved
            if not (self._client.saves_clean_files and p in delivered.were_clean)
        ]
        if left and self._folder.settings.notifications != "off":
            self._client.tell(f"{fate.capitalize()}. Not yet saved: {some(left, 5)}.")
        self._desk.background.forget_edits()
        if self._folder.checks_on_save:
            self._folder.saved(patch.paths)
        elif self._folder.result:  # what an earlier check showed must not outlive the change
            self._folder.watcher.check()
        return answer

    async def show_run(self, given: Arguments) -> dict[str, Any]:
        if given.view == "failure":
            found = [each for each in self._folder.board.findings if each.id in given.targets]
            if not found:
                raise GreenloopError("That test no longer fails.")
            return await self._show(
                {}, "failure.md", pages.failure_page(self._folder, found[0]), given
            )
        story = self._story(given)
        state, summary = story.state, api.run_summary(story.state) | {"status": story.entry.status}
        if given.view == "diff" and shown_patch(state).changes:
            if self._client.shows_reviews:
                self._client.notify("review", review(self._folder, state))
                return summary
            if wants_approval(state):
                text = pages.approval_page(state)
                return await self._show(summary, f"{state.run_id}-approval.md", text, given)
        if given.view == "plan" and state.plan:
            await self._client.show(api.save_plan(state))
            return summary
        if given.view == "reflection" and state.reflection:
            text = f"# Reflection\n\n{api.reflection_report(state.reflection)}\n"
            return await self._show(summary, f"{state.run_id}-reflection.md", text, given)
        return await self._show(summary, f"{state.run_id}.md", api.run_report(story), given)

    async def history(self, given: Arguments) -> dict[str, Any]:
        entries = self._project.journal.entries()
        answer = {"runs": [dataclasses.asdict(entry) for entry in entries]}
        if self._client.shows_runs:
            answer["outlines"] = []
            for story in self._project.journal.stories(_RUNS_IN_VIEW):
                if story.entry.status != "running" or not story.state.request.background:
                    answer["outlines"].append(self._runs.outline(story.state, story.entry.status))
                await asyncio.sleep(0)  # a long history must not hold up a hover
        return await self._show(answer, "history.md", pages.history_page(entries), given)

    async def stats(self, given: Arguments) -> dict[str, Any]:
        found = api.figures(self._project.journal.stories())
        lines = [f"- {api.plain(line)}" for line in api.figures_in_words(found)]
        return await self._show(found, "stats.md", "\n".join(["# Figures", "", *lines, ""]), given)

    async def _show(
        self, answer: dict[str, Any], name: str, text: str, given: Arguments
    ) -> dict[str, Any]:
        if given.view == "none":
            return answer
        page = pages.write_page(self._folder, name, text)
        await self._client.show(page)
        return answer | {"report": page.as_uri()}

    async def toggle_on_save(self, given: Arguments) -> bool:
        self._folder.toggle()
        self._runs.stop_searching()
        self._client.tell(f"Checks on save are {'on' if self._folder.checks_on_save else 'off'}.")
        return self._folder.checks_on_save
