"""What each command does."""

import asyncio
import contextlib
import dataclasses
import os
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable
from pathlib import Path

from greenloop import api
from greenloop.cli.annotations import Annotations
from greenloop.cli.screen import Screen
from greenloop.core import events
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.core.findings import Finding
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult
from greenloop.core.words import headline
from greenloop.workspace import git
from greenloop.workspace.patchfile import MAX_PATCH_BYTES
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.write import write_patch

_STATUS = {"verified": 0, "passed": 0, "planned": 0, "error": 2, "cancelled": 130}


def execute(arguments: Namespace) -> int:
    github = Annotations(Path(arguments.folder)) if getattr(arguments, "github", False) else None
    with Screen(arguments.json, github) as screen:
        try:
            return asyncio.run(_guarded(arguments, screen))
        except BrokenPipeError:  # such as `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1


async def _guarded(arguments: Namespace, screen: Screen) -> int:
    task = asyncio.current_task()
    assert task is not None
    with contextlib.suppress(NotImplementedError):
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        with contextlib.closing(api.Project(arguments.folder, _flags(arguments))) as project:
            if hasattr(arguments, "python") and arguments.command != "doctor":
                project.settings()
                for warning in project.warnings:
                    screen.note(warning)
            return await _COMMANDS[arguments.command](project, arguments, screen)
    except GreenloopError as error:
        outcome = "failed" if isinstance(error, Conflict) else "error"
        screen.stopped(api.bare_summary(arguments.command, outcome, str(error)))
        return _STATUS.get(outcome, 1)
    except asyncio.CancelledError:
        if not getattr(arguments, "watch", False):
            screen.stopped(api.bare_summary(arguments.command, "cancelled", "Cancelled."))
        return 130


def _flags(arguments: Namespace) -> dict[str, object]:
    python = getattr(arguments, "python", None)
    return {"python": os.path.abspath(python) if python and os.path.exists(python) else python}


def _status(outcome: str | None, arguments: Namespace) -> int:
    if outcome == "unproven" and getattr(arguments, "allow_unproven", False):
        return 0
    return _STATUS.get(outcome or "", 1)


def _targets(project: api.Project, arguments: Namespace) -> tuple[str, ...]:
    """Paths as the workspace spells them, whether given from here or from its root."""
    names = []
    for target in arguments.targets:
        path, separator, rest = target.partition("::")
        for base in (project.root, Path.cwd()):
            full = (base / path).resolve()
            if os.path.exists(full) and full.is_relative_to(project.root):
                path = full.relative_to(project.root).as_posix()
                break
        names.append(_text(path + separator + rest))
    return tuple(names)


def _text(argument: str) -> str:
    return argument.encode("utf-8", "replace").decode()


class _Checks:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self.outcome = "cancelled"

    def checking(self, check_id: str) -> None:
        self._screen.status("Checking")

    def failed(self, finding: Finding, snapshot: Snapshot) -> None:
        self._screen.status(f"Checking; {finding.id} fails")

    def checked(self, check_id: str, result: CheckResult, snapshot: Snapshot | None) -> None:
        self.outcome = result.outcome
        self._screen.check_result(result, api.check_summary(result, check_id))

    completed = checked

    def ready(self) -> None:
        self._screen.status("Watching for changes")


async def _check(project: api.Project, arguments: Namespace, screen: Screen) -> int:
    observer = _Checks(screen)
    watcher = api.Watcher(project, observer, warm=arguments.watch)
    try:
        watcher.check(arguments.all, _targets(project, arguments))
        await (asyncio.Event().wait() if arguments.watch else watcher.wait())
    finally:
        await watcher.close()
    return _status(observer.outcome, arguments)


async def _start(project: api.Project, arguments: Namespace, screen: Screen) -> int:
    plan = api.read_plan(Path(arguments.plan)) if getattr(arguments, "plan", None) else None
    request = Request(
        kind=arguments.command,
        goal=_text(getattr(arguments, "goal", "")).strip() or (plan.goal if plan else ""),
        targets=_targets(project, arguments) if arguments.command == "fix" else (),
        plan=plan,
        allow_test_changes=getattr(arguments, "allow_test_changes", False),
        executor=getattr(arguments, "executor", None),
        against=_text(getattr(arguments, "against", None) or ""),
    )
    if request.against and (arguments.apply or arguments.commit):
        raise GreenloopError(
            "With --against there is nothing to apply: the change is in your files."
        )
    is_patch = arguments.command == "verify" and not request.against
    patch = _read_patch(arguments.patch or "") if is_patch else b""
    if getattr(arguments, "commit", False):
        await git.require_repository(project.root)
    return await _finish(
        project, api.start_run(project, request, [screen.listen], patch=patch), arguments, screen
    )


def _read_patch(name: str) -> bytes:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
            return file.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        raise GreenloopError(
            f"The patch {name} cannot be read: {error.strerror}. Check the path."
        ) from None


async def _resume(project: api.Project, arguments: Namespace, screen: Screen) -> int:
    story = project.journal.find(arguments.run_id)
    run = api.resume_run(
        project, story, [screen.listen], _text(arguments.answer), None, arguments.allow_test_changes
    )
    return await _finish(project, run, arguments, screen)


async def _finish(
    project: api.Project, run: "api.Run", arguments: Namespace, screen: Screen
) -> int:
    with contextlib.suppress(asyncio.CancelledError):
        await run.wait()
    state, trouble = run.state, None
    wanted = getattr(arguments, "apply", False) or getattr(arguments, "commit", False)
    if wanted and state.needs_reading:
        screen.note("This result is not applied unread. Look at it, then run `greenloop apply`.")
    elif wanted and state.diff and _status(state.outcome, arguments) == 0:
        try:
            state = await _deliver(project, state, arguments, screen)
        except GreenloopError as error:
            state, trouble = project.journal.find(state.run_id).state, error
    summary = api.run_summary(state)
    if state.outcome == "planned":
        summary["plan_file"] = str(api.save_plan(state))
    if trouble:
        summary |= {
            "outcome": "failed" if isinstance(trouble, Conflict) else "error",
            "summary": str(trouble),
        }
    screen.run_result(state, summary)
    return _status(summary["outcome"], arguments)


async def _deliver(
    project: api.Project, state: RunState, arguments: Namespace, screen: Screen
) -> RunState:
    return await api.apply_to_disk(
        project, state, arguments.allow_unproven, arguments.commit, [screen.listen]
    )


async def _apply(project: api.Project, arguments: Namespace, screen: Screen) -> int:
    state = await _deliver(project, project.journal.find(arguments.run_id).state, arguments, screen)
    screen.run_result(state, api.run_summary(state) | {"kind": "apply", "diff": state.applied.diff})
    return 0


async def _undo(project: api.Project, arguments: Namespace, screen: Screen) -> int:
    state = project.journal.find(arguments.run_id, applied=True).state
    patch, _ = await api.ready_to_undo(project, state)
    write_patch(project.root, patch)
    api.settle(project, state, events.Settled(fate="undone"))
    words = f"Run {state.run_id} is undone."
    words += " Its commits stand; the reversal is an uncommitted change." * bool(state.commits)
    summary = api.bare_summary("undo", "passed", words, state.run_id) | {"diff": patch.diff}
    screen.diff_and_words(summary)
    return 0


async def _history(project: api.Project, arguments: Namespace, screen: Screen) -> int:
    entries = project.journal.entries()
    lines = [
        f"{e.run_id}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(e.started))}  "
        f"{e.status:<11} {e.fate or '':<9} ${e.dollars:.2f}  {headline(e.title, 70)}"
        for e in entries
    ]
    summary = api.bare_summary("history", "passed", "") | {
        "runs": [*map(dataclasses.asdict, entries)]
    }
    screen.listing(summary, lines or ["This workspace has no runs yet."])
    return 0


async def _show(project: api.Project, arguments: Namespace, screen: Screen) -> int:
    story = project.journal.find(arguments.run_id)
    # JSON is what other programs are passed, so the reasoning stays out of it.
    reports = api.attempt_reports(story, thinking=not arguments.json)
    summary = api.run_summary(story.state) | {"status": story.entry.status, "reports": reports}
    if arguments.attempts:
        screen.listing(summary, reports)
    else:
        screen.page(summary, api.run_report(story))
    return 0


async def _stats(project: api.Project, arguments: Namespace, screen: Screen) -> int:
    found = api.figures(project.journal.stories())
    screen.listing(api.bare_summary("stats", "passed", "") | found, api.figures_in_words(found))
    return 0


async def _doctor(project: api.Project, arguments: Namespace, screen: Screen) -> int:
    rows = await api.examine(project, _flags(arguments))
    outcome = "failed" if any(row.state == "problem" for row in rows) else "passed"
    summary = api.bare_summary("doctor", outcome, "") | {"rows": [*map(dataclasses.asdict, rows)]}
    screen.listing(summary, [f"{row.state:<8}{row.name:<13}{row.detail}" for row in rows])
    return _status(outcome, arguments)


_COMMANDS: dict[str, Callable[[api.Project, Namespace, Screen], Awaitable[int]]] = {
    "check": _check,
    "fix": _start,
    "run": _start,
    "plan": _start,
    "verify": _start,
    "resume": _resume,
    "apply": _apply,
    "undo": _undo,
    "history": _history,
    "show": _show,
    "stats": _stats,
    "doctor": _doctor,
}
