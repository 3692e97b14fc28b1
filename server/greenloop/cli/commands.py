"""What each command does."""

import asyncio
import contextlib
import os
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from greenloop.cli.annotations import Annotations
from greenloop.cli.screen import Screen
from greenloop.core.consent import TEST_CHANGE
from greenloop.core.errors import Conflict, GreenloopError, with_advice
from greenloop.core.plan import Flags, Request
from greenloop.core.state import RunState
from greenloop.core.verdict import FULFILLED
from greenloop.core.words import headline
from greenloop.grants import SWITCHES, Grants, change_grants, grants_of
from greenloop.history.plans import read_plan, save_plan
from greenloop.history.run_report import attempt_reports, run_report
from greenloop.history.stats import figures, figures_in_words
from greenloop.history.summary import Json, bare_summary, run_summary
from greenloop.session.next_actions import reason_to_read_first
from greenloop.session.parts import chosen_part
from greenloop.session.root import find_root, home_of_runs
from greenloop.session.runs import Run
from greenloop.session.session import Session
from greenloop.session.terminal_wording import ADVICE
from greenloop.workspace.git import pin_the_work_tree
from greenloop.workspace.patchfile import MAX_PATCH_BYTES
from greenloop.workspace.spelling import real_path

_STATUS = dict.fromkeys(FULFILLED, 0) | {"error": 2, "cancelled": 130}
_KEPT_BY_RESUME = ("apply", "commit", "allow_unproven", "python", "no_confine")


def execute(arguments: Namespace) -> int:
    pin_the_work_tree()
    root = find_root(Path(arguments.folder))
    with Screen(arguments.json, Annotations(root) if arguments.github else None) as screen:
        return asyncio.run(_guarded(root, arguments, screen))


async def _guarded(root: Path, arguments: Namespace, screen: Screen) -> int:
    task, command = asyncio.current_task(), arguments.command
    assert task is not None
    with contextlib.suppress(NotImplementedError):
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        run_id = arguments.after or getattr(arguments, "run_id", None)
        if run_id or "run_id" in arguments or command in ("history", "stats"):
            root = home_of_runs(Path(arguments.folder), root, run_id)
        async with Session(root, _flags(arguments), live=arguments.watch) as session:
            session.subscribe(screen.show)
            if "python" in arguments and command != "doctor":
                session.project.settings()
                for warning in session.project.warnings:
                    screen.note(warning)
            return int(await getattr(_Commands(session, arguments, screen), command)())
    except GreenloopError as error:
        summary = bare_summary(command, None, "") | _ending(error)
        screen.stopped(summary)
        return _STATUS.get(summary["outcome"], 1)
    except asyncio.CancelledError:
        if not arguments.watch:
            screen.stopped(bare_summary(command, "cancelled", "Cancelled."))
        return 130


def _ending(error: GreenloopError) -> dict[str, str]:
    outcome = "failed" if isinstance(error, Conflict) else "error"
    return {"outcome": outcome, "summary": with_advice(str(error), error.remedies, ADVICE)}


def _flags(arguments: Namespace) -> dict[str, object]:
    python = getattr(arguments, "python", None)
    return {"python": python, "confine": False if arguments.no_confine else None}


def _text(argument: str | None) -> str:
    return (argument or "").encode("utf-8", "replace").decode()


def _read_patch(name: str) -> bytes:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
            return file.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        message = f"The patch {name} cannot be read: {error.strerror}. Check the path."
        raise GreenloopError(message) from None


class _Commands:
    """Each public method is a command, and returns the exit status."""

    def __init__(self, session: Session, arguments: Namespace, screen: Screen) -> None:
        self._session, self._given, self._screen = session, arguments, screen
        self._project, self._runs = session.project, session.runs

    async def check(self) -> int:
        given, session = self._given, self._session
        session.check(given.all, self._in_the_workspace(given.targets, "::"), given.quick)
        if given.watch:
            await asyncio.Event().wait()  # Only a signal ends it.
        await session.wait_for_check()
        verdict = session.state.verdict
        return self._status(verdict.outcome if verdict else "cancelled")

    async def run(self) -> int:
        given = self._given
        plan = read_plan(Path(given.plan)) if given.plan else None
        request = Request(
            kind=given.command,
            goal=_text(given.goal).strip() or (plan.goal if plan else ""),
            targets=self._in_the_workspace(given.targets, "::") if given.command == "fix" else (),
            plan=plan,
            executor=given.executor,
            against="HEAD" if given.staged else _text(given.against),
            staged=given.staged,
            may_be_empty=given.allow_empty,
            allow=self._consents(),
            require_green=given.require_green,
            same_behaviour=given.same_behaviour,
            propose=given.propose,
            after=_text(given.after),
            flags=self._flags_to_keep(),
        )
        if request.against and (given.apply or given.commit):
            flag = "--staged" if request.staged else "--against"
            message = f"With {flag} there is nothing to apply: the change is in your files."
            raise GreenloopError(message)
        is_patch = given.command == "verify" and not request.against
        patch = _read_patch(given.patch or "") if is_patch else b""
        if given.commit:
            await self._session.require_repository()
        return await self._finish(self._runs.start(request, patch))

    fix = plan = ask = verify = run

    async def resume(self) -> int:
        given, flags = self._given, self._flags_to_keep()
        stored = self._runs.find(given.run_id)
        vars(given).update([*stored.state.request.flags, *flags])
        self._project.flags = _flags(given)
        run = self._runs.resume(
            stored.entry.run_id,
            _text(given.answer),
            self._consents(),
            refusal=_text(given.refuse).strip(),
            executor=given.executor,
            flags=flags,
        )
        return await self._finish(run)

    async def pin(self) -> int:
        given = self._given
        if given.commit:
            await self._session.require_repository()
        return await self._finish(self._runs.pin(given.run_id, given.old, _text(given.call)))

    async def _finish(self, run: Run) -> int:
        with contextlib.suppress(asyncio.CancelledError):
            await run.wait()
        state, trouble = run.state, {}
        wants_it = self._given.apply or self._given.commit
        must_write = wants_it and bool(state.diff) and self._status(state.outcome) == 0
        if must_write and (reason := reason_to_read_first(state, asked_for=True)):
            unread = f"Not applied, because {reason}: read it, then run `greenloop apply`."
            trouble = {"summary": f"{unread} {state.summary}"}
        elif must_write:
            try:
                state = await self._deliver(run.id)
            except GreenloopError as error:
                state, trouble = self._runs.find(run.id).state, _ending(error)
        summary = run_summary(state, ADVICE) | trouble
        if state.outcome == "planned":
            summary["plan_file"] = str(save_plan(state))
        self._screen.run_result(state, summary)
        return self._status(summary["outcome"]) or int(must_write and state.fate != "applied")

    async def _deliver(self, run_id: str) -> RunState:
        given, show = self._given, self._screen.show_step
        return await self._session.apply(
            run_id, given.allow_unproven, listener=show, commit=given.commit
        )

    async def apply(self) -> int:
        run = self._runs.find(self._given.run_id).state
        if only := self._in_the_workspace(self._given.only or (), ":") or chosen_part(run):
            run = await self._runs.prove_a_part(run.run_id, only).wait()
            if status := self._status(run.outcome):
                self._screen.run_result(run, run_summary(run, ADVICE) | {"kind": "apply"})
                return status
        run = await self._deliver(run.run_id)
        summary = run_summary(run, ADVICE) | {"kind": "apply", "diff": run.applied.diff}
        self._screen.run_result(run, summary)
        return 0

    async def steer(self) -> int:
        run_id = self._runs.steer(self._given.run_id, _text(self._given.words))
        return self._done(f"The next step of run {run_id} will hear that.", run_id=run_id)

    async def undo(self) -> int:
        state, undoing = await self._session.undo(self._given.run_id)
        words = f"Run {state.run_id} is undone."
        if state.commits:
            words += " Its commits stand; the reversal is an uncommitted change."
        return self._done(words, run_id=state.run_id, diff=undoing.patch.diff)

    async def history(self) -> int:
        entries = self._project.journal.entries()
        lines = [
            f"{e.run_id}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(e.started))}  "
            f"{e.status:<11} {e.fate or '':<9} ${e.dollars:.2f}  {headline(e.title, 70)}"
            for e in entries
        ]
        summary = bare_summary("history", "passed", "") | {"runs": [*map(asdict, entries)]}
        self._screen.listing(summary, lines or ["This workspace has no runs yet."])
        if notice := self._project.journal.notice:
            self._screen.note(notice)
        return 0

    async def show(self) -> int:
        stored = self._runs.find(self._given.run_id)
        # JSON is what other programs are passed, so the reasoning stays out of it.
        reports = attempt_reports(stored, thinking=not self._given.json)
        summary = run_summary(stored.state, ADVICE)
        summary |= {"status": stored.entry.status, "reports": reports}
        if self._given.attempts:
            self._screen.listing(summary, reports)
        else:
            self._screen.page(summary, run_report(stored, ADVICE))
        return 0

    async def stats(self) -> int:
        found = figures(self._project.journal.runs())
        self._screen.listing(bare_summary("stats", "passed", "") | found, figures_in_words(found))
        return 0

    async def grant(self) -> int:
        root, names, folder = self._project.root, self._given.grants, Path(self._given.folder)
        variables = [name for name in names if name.startswith("env:")]
        paths = [Path(name).expanduser() for name in names if name not in (*SWITCHES, *variables)]
        named = Grants(
            network="network" in names,
            database="database" in names,
            unconfined="unconfined" in names,
            variables=tuple(name.removeprefix("env:") for name in variables),
            paths=tuple(str(real_path(folder / path)) for path in paths),
        )
        now = grants_of(root)
        if names or self._given.remove:
            now = change_grants(root, named if names else now, self._given.remove)
        words = f"Granted in {root}: {', '.join(now.names) or 'nothing'}."
        return self._done(words, grants=now.names)

    async def doctor(self) -> int:
        from greenloop.session.doctor import examine  # No other command needs what this imports.

        rows = await examine(self._project)
        outcome = "failed" if any(row.state == "problem" for row in rows) else "passed"
        summary = bare_summary("doctor", outcome, "") | {"rows": [*map(asdict, rows)]}
        self._screen.listing(summary, [f"{row.state:<8}{row.name:<13}{row.detail}" for row in rows])
        return self._status(outcome)

    async def init(self) -> int:
        # No other command needs what these import.
        from greenloop.cli.init.access import ask_for_access
        from greenloop.cli.init.command import edit_settings

        given, needs = self._given, list[Json]()
        patch, words = edit_settings(given.target, self._project.root, given.remove, given.dry_run)
        if not (given.remove or given.dry_run or given.target == "github"):
            advice, unmet = await ask_for_access(self._project, self._screen)
            words, needs = f"{words}\n{advice}".rstrip(), [each.model_dump() for each in unmet]
        return self._done(words, diff=patch.diff, files=patch.paths, needs=needs)

    def _done(self, words: str, **facts: object) -> int:
        self._screen.diff_and_words(bare_summary(self._given.command, "passed", words) | facts)
        return 0

    def _status(self, outcome: str | None) -> int:
        if outcome == "unproven" and self._given.allow_unproven:
            return 0
        return _STATUS.get(outcome or "", 1)

    def _consents(self) -> tuple[str, ...]:
        named = tuple(self._given.allow or ())
        return (*named, TEST_CHANGE) if self._given.allow_test_changes else named

    def _flags_to_keep(self) -> Flags:
        given = vars(self._given)
        return tuple((name, given[name]) for name in _KEPT_BY_RESUME if given[name])

    def _in_the_workspace(self, names: Sequence[str], separator: str) -> tuple[str, ...]:
        """Each begins with a path, which may be given from here or from the workspace's root."""
        root, spelled = self._project.root, []
        for path, *rest in (name.partition(separator) for name in names):
            for base in (Path(self._given.folder), root, Path.cwd()):
                full = real_path(base / path)
                if os.path.exists(full) and full.is_relative_to(root):
                    path = full.relative_to(root).as_posix()
                    break
            spelled.append(_text(path + "".join(rest)))
        return tuple(spelled)
