"""The commands that do something. One that starts work returns its run's id at once."""

import asyncio
import os
from collections.abc import Sequence
from typing import Literal

from greenloop.core import events
from greenloop.core.behaviour import Pin
from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Action, Conflict, GreenloopError
from greenloop.core.findings import TESTS
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.core.verdict import GOOD, HOLDING
from greenloop.core.words import snake_case, some
from greenloop.grants import Grants, change_grants, grants_of
from greenloop.history.plans import save_plan
from greenloop.history.summary import Json, bare_summary, needs_of, run_summary
from greenloop.lsp.adapter import serve_walk
from greenloop.lsp.arguments import Arguments
from greenloop.lsp.client import Progress
from greenloop.lsp.edits import Delivered, deliver
from greenloop.lsp.folder import Folder
from greenloop.lsp.reports import Reports
from greenloop.lsp.suite import described
from greenloop.lsp.walk_view import WalkView
from greenloop.lsp.wording import ADVICE
from greenloop.session.debugging import how_to_debug
from greenloop.session.events import ValuesWanted
from greenloop.session.merges import Clash, clashes_in
from greenloop.session.parts import chosen_part, part_of
from greenloop.session.walk import begin_walk, tests_to_walk

_CANNOT_ASK_FOR_A_KEY = (
    "This editor cannot ask for a key. Start it with ANTHROPIC_API_KEY in its environment."
)
_BY_COMMENT = "Write it in a `# greenloop: …` comment, and take that comment's code action."
_ALLOW = "Allow in this workspace"


async def dispatch(folder: Folder, name: str, given: Arguments) -> object:
    """A button works once, and only until its run moves on."""
    method = snake_case(name)
    handler = getattr(Reports(folder) if hasattr(Reports, method) else Commands(folder), method)
    if given.turn is None:
        return await handler(given)
    stored = folder.session.runs.find(given.run_id)
    run_id, button = stored.entry.run_id, (name, given.turn)
    if run_id in folder.busy or stored.state.turn != given.turn:
        now = "busy" if run_id in folder.busy else stored.state.fate or stored.entry.status
        summary = f"Nothing was done: that run is {now} now."
        if folder.pressed.get(run_id) != button:  # The second half of a double click is no news.
            folder.client.tell(summary)
        return bare_summary(name, "cancelled", summary, run_id)
    folder.pressed[run_id] = button
    folder.busy.add(run_id)
    try:
        return await handler(given)
    finally:
        folder.busy.discard(run_id)


class Commands:
    """This is made anew for each command."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._client = folder, folder.client
        self._session, self._state, self._runs = folder.session, folder.state, folder.session.runs
        self._delivered = Delivered([], [])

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
        options = given.request_options | {"after": given.after}
        approve = self._state.settings.approve_plan
        return self._runs.start(Request(kind=kind, goal=goal, approve_plans=approve, **options)).id

    async def fix(self, given: Arguments) -> str:
        marks = self._folder.placed_marks(given.shown_in) if given.shown_in else []
        shown = [each for mark, _ in marks if mark.can_be_fixed for each in mark.findings]
        if given.shown_in and not shown:
            raise GreenloopError(f"Nothing is marked in {given.shown_in} now. Save it to check it.")
        tests = (*given.targets, *sorted({f.id for f in shown if f.source == TESTS}))
        diagnostics = (*given.diagnostics, *(f for f in shown if f.source != TESTS))
        options = given.request_options
        request = Request(kind="fix", targets=tests, diagnostics=diagnostics, **options)
        return self._runs.start(request).id

    async def pin(self, given: Arguments) -> str:
        if given.difference is None:
            return self._runs.pin(given.run_id, given.old, given.call).id
        pin = Pin(difference=given.difference, keeps_before=given.old)
        return self._runs.start(Request(kind="verify", pins=(pin,))).id

    async def check(self, given: Arguments) -> str:
        return self._session.check(given.all, given.targets)

    async def grant(self, given: Arguments) -> list[str]:
        """For a run, it grants what that waits for, and resumes it. Otherwise it asks first."""
        verdict, root = self._state.verdict, self._folder.project.root
        if given.run_id:
            run = self._runs.find(given.run_id).state
            unconfined = Grants(unconfined=Action.GRANT_UNCONFINED in run.remedies)
            change_grants(root, Grants.that_meet(needs_of(run)) + unconfined)
            if run.request.kind != "verify":
                self._runs.resume(run.run_id)
        elif verdict is None or not verdict.remedies or not verdict.needs:
            raise GreenloopError("The tests have been denied nothing that could be granted.")
        elif await self._client.ask(verdict.question, [_ALLOW, "Not now"]) == _ALLOW:
            change_grants(root, Grants.that_meet(verdict.needs))
            self._session.check()
        return grants_of(root).names

    async def retry(self, given: Arguments) -> str:
        run = self._runs.retry(given.run_id, given.guidance)
        if given.turn is not None:  # Its other buttons are now stale, and so cost nothing.
            self._runs.discard(given.run_id)
        return run.id

    async def resume(self, given: Arguments) -> str:
        run = self._runs.find(given.run_id).state
        plan = self._client.documents.at(save_plan(run)) if run.outcome == "planned" else None
        return self._runs.resume(
            run.run_id,
            given.guidance,
            given.consents,
            unsaved_plan=plan.text if plan else None,
            tasks=given.tasks,
            executor=given.executor,
        ).id

    async def _words(self, given: Arguments, question: str) -> str | None:
        """None if the user has thought better of it."""
        words = given.guidance.strip() or await self._client.ask_text(question)
        if words == "":
            raise GreenloopError(f"The answer is empty. {_BY_COMMENT}")
        return words

    async def refuse(self, given: Arguments) -> str | None:
        reason = await self._words(given, "Why not? The executor is told, and tries another way.")
        return reason and self._runs.resume(given.run_id, "", given.consents, refusal=reason).id

    async def steer(self, given: Arguments) -> str | None:
        words = await self._words(given, "What should the run's next step know?")
        return words and self._runs.steer(given.run_id, words)

    async def answer(self, given: Arguments) -> str | None:
        run = self._runs.find(given.run_id).state
        if run.outcome != "blocked":
            raise GreenloopError(f"Run {run.run_id} has asked nothing. Retry or resume it.")
        words = await self._words(given, run.summary)
        return words and self._runs.resume(run.run_id, words, given.consents).id

    async def cancel(self, given: Arguments) -> list[str]:
        return self._session.cancel(given.run_id)

    async def discard(self, given: Arguments) -> str:
        return self._runs.discard(given.run_id)

    async def restore(self, given: Arguments) -> str:
        return self._runs.restore(given.run_id)

    async def choose(self, given: Arguments) -> str:
        return self._runs.choose(given.run_id, given.without)

    async def _clashes(self, run: RunState, only: Sequence[str]) -> list[Clash]:
        if not run.holds or run.fate == "applied" or run.request.against:
            return []
        patch, project = part_of(run.patch, only) if only else run.patch, self._folder.project
        return clashes_in(patch, await project.snapshot(), project.tree.cache)

    async def merge(self, given: Arguments) -> Json:
        run = self._runs.find(given.run_id).state
        if clashes := await self._clashes(run, given.only or chosen_part(run)):
            return await self._open_one_of(clashes)
        raise GreenloopError("Nothing clashes with your edits now.")

    async def _open_one_of(self, clashes: list[Clash]) -> Json:
        clash = next((each for each in clashes if not each.is_settled), clashes[0])
        files = {name: getattr(clash, name).as_uri() for name in Clash._fields[1:]}
        if self._client.shows_sides:
            self._client.notify("merge", files)
        else:
            await self._client.show(clash.result)
        self._client.tell(f"Settle the clash in {clash.path}, save, and apply the change again.")
        return files

    async def apply(self, given: Arguments) -> Json:
        run = self._runs.find(given.run_id).state
        if not (only := given.only or chosen_part(run)):
            try:
                return await self._apply(given.run_id, given.allow_unproven)
            except Conflict as conflict:
                if Action.MERGE not in conflict.remedies:
                    raise
                only = run.patch.paths  # As the user has merged it, it needs a proof of its own.
        clashes = await self._clashes(run, only)
        if unsettled := [each.path for each in clashes if not each.is_settled]:
            summary = f"Your edit and ours both change {some(unsettled)}. Nothing was changed."
            if not self._client.shows_sides:
                raise Conflict(summary, Action.MERGE)
            await self._open_one_of(clashes)
            return bare_summary("apply", "error", summary)
        part = await self._runs.prove_a_part(run.run_id, only).wait()
        if part.outcome in (HOLDING if given.allow_unproven else GOOD):
            return await self._apply(part.run_id, given.allow_unproven)
        return run_summary(part, ADVICE)  # Its end has been announced, with the reason.

    async def _apply(self, run_id: str | None, allow_unproven: bool) -> Json:
        task, bar = asyncio.current_task(), None
        assert task is not None

        def show(event: events.Event, _: RunState) -> None:
            nonlocal bar
            if isinstance(event, events.Progress):
                bar = bar or Progress(self._client, event.message, task.cancel)
                bar.report(event.message)

        try:
            run = await self._session.apply(run_id, allow_unproven, self._write, show)
        finally:
            if bar:
                bar.end("")
        return self._report_delivery(run, "applied")

    async def undo(self, given: Arguments) -> Json:
        undoing = self._session.undo(given.run_id, self._write, True, given.overwrite)
        run, (patch, left) = await undoing
        if left.changes and not given.overwrite:
            self._client.spawn(self._ask_about(run.run_id, left.changes))
        if left.changes and not patch.changes:
            summary = f"You have edited what it changed in {some(left.paths)}. Nothing was undone."
            return bare_summary("undo", "error", summary, run.run_id) | {"left": left.paths}
        return self._report_delivery(run, "undone") | {"left": left.paths}

    async def _ask_about(self, run_id: str, left: Sequence[Change]) -> None:
        for change in left:
            run, path = self._runs.find(run_id).state, change.path
            undo = "Remove the file" if change.before is None else "Undo it, with my edits"
            text = f"{path} is not undone, since you have edited what greenloop wrote in it."
            if await self._client.ask(text, ["Keep it", undo]) == undo:
                argument = {"run_id": run_id, "turn": run.turn, "overwrite": [path]}
                await self._folder.execute("undo", argument)

    async def _write(self, patch: Patch) -> None:
        self._delivered = await deliver(self._folder, patch)

    def _report_delivery(self, run: RunState, fate: str) -> Json:
        (unsaved, were_clean), uri = self._delivered, self._folder.uri_of
        files = {"unsaved": [*map(uri, unsaved)], "were_clean": [*map(uri, were_clean)]}
        answer = {"run_id": run.run_id, "fate": fate, **files}
        self._client.notify("delivered", answer)
        if self._client.saves_clean_files:
            unsaved = [path for path in unsaved if path not in were_clean]
        if unsaved and self._state.settings.notifications != "off":
            self._client.tell(f"{fate.capitalize()}. Not yet saved: {some(unsaved, 5)}.")
        return answer

    async def set_key(self, given: Arguments) -> str | None:
        """It is kept in memory alone, and an empty one removes it. With a run, that goes on."""
        key = given.key
        if key is None:
            key = await self._client.ask_text("Your Anthropic API key", is_secret=True)
            if key is None:
                return None
            if not key:
                raise GreenloopError(_CANNOT_ASK_FOR_A_KEY)
        if not (key := key.strip()):
            os.environ.pop("ANTHROPIC_API_KEY", None)
            return None
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise GreenloopError("That is no API key: it has a space or a special character in it.")
        os.environ["ANTHROPIC_API_KEY"] = key
        return self._runs.resume(given.run_id).id if given.run_id else None

    async def toggle_on_save(self, given: Arguments) -> bool:
        if given.on != self._state.checks_on_save:
            self._session.toggle_checks_on_save()
        elif self._state.verdict is None:
            self._session.trusted()
        is_on = self._state.checks_on_save
        if given.on is None:
            self._client.tell(f"Checks on save are {'on' if is_on else 'off'}.")
        return is_on

    async def values(self, given: Arguments) -> None:
        wanted = ValuesWanted(tests=given.targets)
        if given.line is not None:
            path, document = self._folder.open_file(given.uri)
            wanted = ValuesWanted(given.targets, path, given.line, document.text)
        self._session.show_values(wanted)

    async def walk(self, given: Arguments) -> Json:
        """Of several tests, it returns the choice. With `view` `none` it does so for one too."""
        folder, place = self._folder, None
        self._session.check_unless_current(given.targets)
        await self._session.wait_for_check()
        if given.line is not None and self._state.checked:
            path, _ = folder.open_file(given.uri)
            line = folder.tracker(self._state.checked, path).line_then(given.line)
            if line is None:
                raise GreenloopError("That line has changed since the tests ran. Save it first.")
            place = path, line
        tests = await tests_to_walk(self._session, given.targets, place)
        if len(tests) > 1 or given.view == "none":
            return {"tests": [described(folder, test) for test in tests]}
        walk = await begin_walk(self._session, tests[0], place)
        view = WalkView(folder, walk, walk.start(place))
        return await serve_walk(folder, view) | {"test": walk.test}

    async def debug(self, given: Arguments) -> Json:
        return (await how_to_debug(self._folder.project, given.targets))._asdict()
