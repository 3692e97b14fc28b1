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

from greenloop.cli.annotations import Annotations
from greenloop.cli.screen import Screen
from greenloop.core.errors import Conflict, GreenloopError, with_advice
from greenloop.core.plan import Flags, Request
from greenloop.core.state import RunState
from greenloop.core.verdict import FULFILLED
from greenloop.core.words import headline
from greenloop.grants import SWITCHES, Grants, change_grants, grants_of
from greenloop.history.plans import read_plan, save_plan
from greenloop.history.run_report import attempt_reports, run_report
from greenloop.history.stats import figures, figures_in_words
from greenloop.history.summary import bare_summary, run_summary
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
    arguments.root = find_root(Path(arguments.folder))
    github = Annotations(arguments.root) if arguments.github else None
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
        run_id = arguments.after or getattr(arguments, "run_id", None)
        if run_id or hasattr(arguments, "run_id") or arguments.command in ("history", "stats"):
            arguments.root = home_of_runs(Path(arguments.folder), arguments.root, run_id)
        async with Session(arguments.root, _flags(arguments), live=arguments.watch) as session:
            session.subscribe(screen.show)
            if hasattr(arguments, "python") and arguments.command != "doctor":
                session.project.settings()
                for warning in session.project.warnings:
                    screen.note(warning)
            return await _COMMANDS[arguments.command](session, arguments, screen)
    except GreenloopError as error:
        summary = bare_summary(arguments.command, None, "") | _ending(error)
        screen.stopped(summary)
        return _status(summary["outcome"], arguments)
    except asyncio.CancelledError:
        if not arguments.watch:
            screen.stopped(bare_summary(arguments.command, "cancelled", "Cancelled."))
        return 130


def _ending(error: GreenloopError) -> dict[str, str]:
    outcome = "failed" if isinstance(error, Conflict) else "error"
    return {"outcome": outcome, "summary": with_advice(str(error), error.remedies, ADVICE)}


def _flags(arguments: Namespace) -> dict[str, object]:
    python = getattr(arguments, "python", None)
    return {"python": python, "confine": False if arguments.no_confine else None}


def _status(outcome: str | None, arguments: Namespace) -> int:
    if outcome == "unproven" and arguments.allow_unproven:
        return 0
    return _STATUS.get(outcome or "", 1)


def _targets(session: Session, arguments: Namespace) -> tuple[str, ...]:
    parts = (target.partition("::") for target in arguments.targets)
    return tuple(
        _from_the_root(session, arguments, path) + _text("".join(rest)) for path, *rest in parts
    )


def _from_the_root(session: Session, arguments: Namespace, path: str) -> str:
    """A path as the workspace spells it, whether given from here or from its root."""
    for base in (Path(arguments.folder), session.project.root, Path.cwd()):
        full = real_path(base / path)
        if os.path.exists(full) and full.is_relative_to(session.project.root):
            return _text(full.relative_to(session.project.root).as_posix())
    return _text(path)


def _text(argument: str) -> str:
    return argument.encode("utf-8", "replace").decode()


async def _check(session: Session, arguments: Namespace, screen: Screen) -> int:
    session.check(arguments.all, _targets(session, arguments), arguments.quick)
    if arguments.watch:
        await asyncio.Event().wait()  # Only a signal ends it.
    await session.wait_for_check()
    verdict = session.state.verdict
    return _status(verdict.outcome if verdict else "cancelled", arguments)


async def _start(session: Session, arguments: Namespace, screen: Screen) -> int:
    plan = read_plan(Path(arguments.plan)) if arguments.plan else None
    request = Request(
        kind=arguments.command,
        goal=_text(arguments.goal).strip() or (plan.goal if plan else ""),
        targets=_targets(session, arguments) if arguments.command == "fix" else (),
        plan=plan,
        executor=arguments.executor,
        against="HEAD" if arguments.staged else _text(arguments.against or ""),
        staged=arguments.staged,
        may_be_empty=arguments.allow_empty,
        allow=tuple(arguments.allow),
        require_green=arguments.require_green,
        same_behaviour=arguments.same_behaviour,
        propose=arguments.propose,
        after=_text(arguments.after),
        flags=_to_keep(arguments),
    )
    if request.against and (arguments.apply or arguments.commit):
        flag = "--staged" if request.staged else "--against"
        message = f"With {flag} there is nothing to apply: the change is in your files."
        raise GreenloopError(message)
    is_patch = arguments.command == "verify" and not request.against
    patch = _read_patch(arguments.patch or "") if is_patch else b""
    if arguments.commit:
        await session.require_repository()
    return await _finish(session, session.runs.start(request, patch), arguments, screen)


def _read_patch(name: str) -> bytes:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
            return file.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        message = f"The patch {name} cannot be read: {error.strerror}. Check the path."
        raise GreenloopError(message) from None


def _to_keep(arguments: Namespace) -> Flags:
    return tuple((name, value) for name in _KEPT_BY_RESUME if (value := getattr(arguments, name)))


async def _resume(session: Session, arguments: Namespace, screen: Screen) -> int:
    stored, flags = session.runs.find(arguments.run_id), _to_keep(arguments)
    vars(arguments).update([*stored.state.request.flags, *flags])
    session.project.flags = _flags(arguments)
    run = session.runs.resume(
        stored.entry.run_id,
        _text(arguments.answer),
        arguments.allow,
        refusal=_text(arguments.refuse).strip(),
        executor=arguments.executor,
        flags=flags,
    )
    return await _finish(session, run, arguments, screen)


async def _steer(session: Session, arguments: Namespace, screen: Screen) -> int:
    run_id = session.runs.steer(arguments.run_id, _text(arguments.words))
    words = f"The next step of run {run_id} will hear that."
    screen.listing(bare_summary("steer", "passed", words, run_id), [words])
    return 0


async def _pin(session: Session, arguments: Namespace, screen: Screen) -> int:
    if arguments.commit:
        await session.require_repository()
    run = session.runs.pin(arguments.run_id, arguments.old, _text(arguments.call))
    return await _finish(session, run, arguments, screen)


async def _finish(session: Session, run: Run, arguments: Namespace, screen: Screen) -> int:
    with contextlib.suppress(asyncio.CancelledError):
        await run.wait()
    state, trouble = run.state, {}
    wants_it = arguments.apply or arguments.commit
    must_write = wants_it and bool(state.diff) and _status(state.outcome, arguments) == 0
    if must_write:
        if reason := reason_to_read_first(state, asked_for=True):
            unread = f"Not applied, because {reason}: read it, then run `greenloop apply`."
            trouble = {"summary": f"{unread} {state.summary}"}
        else:
            try:
                state = await _deliver(session, run.id, arguments, screen)
            except GreenloopError as error:
                state, trouble = session.runs.find(run.id).state, _ending(error)
    summary = run_summary(state, ADVICE) | trouble
    if state.outcome == "planned":
        summary["plan_file"] = str(save_plan(state))
    screen.run_result(state, summary)
    return _status(summary["outcome"], arguments) or int(must_write and state.fate != "applied")


async def _deliver(session: Session, run_id: str, arguments: Namespace, screen: Screen) -> RunState:
    unproven, commit = arguments.allow_unproven, arguments.commit
    return await session.apply(run_id, unproven, listener=screen.show_step, commit=commit)


async def _apply(session: Session, arguments: Namespace, screen: Screen) -> int:
    run = session.runs.find(arguments.run_id).state
    run_id, names = run.run_id, [each.partition(":") for each in arguments.only]
    only = [_from_the_root(session, arguments, path) + "".join(rest) for path, *rest in names]
    if only := only or chosen_part(run):
        part = await session.runs.prove_a_part(run_id, only).wait()
        if status := _status(part.outcome, arguments):
            screen.run_result(part, run_summary(part, ADVICE) | {"kind": "apply"})
            return status
        run_id = part.run_id
    state = await _deliver(session, run_id, arguments, screen)
    summary = run_summary(state, ADVICE) | {"kind": "apply", "diff": state.applied.diff}
    screen.run_result(state, summary)
    return 0


async def _undo(session: Session, arguments: Namespace, screen: Screen) -> int:
    state, (patch, _) = await session.undo(arguments.run_id)
    words = f"Run {state.run_id} is undone."
    if state.commits:
        words += " Its commits stand; the reversal is an uncommitted change."
    summary = bare_summary("undo", "passed", words, state.run_id)
    screen.diff_and_words(summary | {"diff": patch.diff})
    return 0


async def _history(session: Session, arguments: Namespace, screen: Screen) -> int:
    entries = session.project.journal.entries()
    lines = [
        f"{e.run_id}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(e.started))}  "
        f"{e.status:<11} {e.fate or '':<9} ${e.dollars:.2f}  {headline(e.title, 70)}"
        for e in entries
    ]
    summary = bare_summary("history", "passed", "") | {"runs": [*map(dataclasses.asdict, entries)]}
    screen.listing(summary, lines or ["This workspace has no runs yet."])
    if notice := session.project.journal.notice:
        screen.note(notice)
    return 0


async def _show(session: Session, arguments: Namespace, screen: Screen) -> int:
    stored = session.runs.find(arguments.run_id)
    # JSON is what other programs are passed, so the reasoning stays out of it.
    reports = attempt_reports(stored, thinking=not arguments.json)
    summary = run_summary(stored.state, ADVICE)
    summary |= {"status": stored.entry.status, "reports": reports}
    if arguments.attempts:
        screen.listing(summary, reports)
    else:
        screen.page(summary, run_report(stored, ADVICE))
    return 0


async def _stats(session: Session, arguments: Namespace, screen: Screen) -> int:
    found = figures(session.project.journal.runs())
    screen.listing(bare_summary("stats", "passed", "") | found, figures_in_words(found))
    return 0


async def _grant(session: Session, arguments: Namespace, screen: Screen) -> int:
    root, names = session.project.root, arguments.grants
    variables = [name for name in names if name.startswith("env:")]
    paths = [name for name in names if name not in (*SWITCHES, *variables)]
    given = Grants(
        network="network" in names,
        database="database" in names,
        unconfined="unconfined" in names,
        variables=tuple(name.removeprefix("env:") for name in variables),
        paths=tuple(str(real_path(arguments.folder / Path(each).expanduser())) for each in paths),
    )
    now = grants_of(root)
    if names or arguments.remove:
        now = change_grants(root, given if names else now, arguments.remove)
    words = f"Granted in {root}: {', '.join(now.names) or 'nothing'}."
    screen.listing(bare_summary("grant", "passed", words) | {"grants": now.names}, [words])
    return 0


async def _doctor(session: Session, arguments: Namespace, screen: Screen) -> int:
    from greenloop.session.doctor import examine  # No other command needs what this imports.

    rows = await examine(session.project)
    outcome = "failed" if any(row.state == "problem" for row in rows) else "passed"
    summary = bare_summary("doctor", outcome, "") | {"rows": [*map(dataclasses.asdict, rows)]}
    screen.listing(summary, [f"{row.state:<8}{row.name:<13}{row.detail}" for row in rows])
    return _status(outcome, arguments)


async def _init(session: Session, arguments: Namespace, screen: Screen) -> int:
    from greenloop.cli.init.command import init  # No other command needs what this imports.

    return await init(session.project, arguments, screen)


_COMMANDS: dict[str, Callable[[Session, Namespace, Screen], Awaitable[int]]] = {
    "check": _check,
    **dict.fromkeys(("fix", "run", "plan", "ask", "verify"), _start),
    "resume": _resume,
    "steer": _steer,
    "pin": _pin,
    "apply": _apply,
    "undo": _undo,
    "history": _history,
    "show": _show,
    "grant": _grant,
    "stats": _stats,
    "doctor": _doctor,
    "init": _init,
}
