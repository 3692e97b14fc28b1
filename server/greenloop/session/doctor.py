"""What is set up and what is missing, with the fix for each problem."""

import asyncio
import math
import shlex
import shutil
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from greenloop.agents.claude.clients import can_call_a_model
from greenloop.checkers import ruff
from greenloop.checkers.discovery import discover
from greenloop.checking.verdict import advice_on
from greenloop.config import Settings, trace_settings
from greenloop.core.access import HOW_TO_GRANT, Denials, grants_for, needs_in, question_about
from greenloop.core.errors import GreenloopError
from greenloop.core.words import count, headline, some
from greenloop.presets import PRESETS, how_to_install
from greenloop.proof.behaviour.worlds import obstacle
from greenloop.runner.confinement import confinement
from greenloop.runner.dependencies import lacking_dependencies, require_dependencies
from greenloop.runner.ids import is_test_module
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.launch import Setup, framework_in, tested_folders
from greenloop.runner.requests import SomeTests
from greenloop.runner.results import NO_TESTS, TestRun
from greenloop.runner.runner import Runner
from greenloop.runner.supervisor import Supervision
from greenloop.session.project import Project
from greenloop.workspace import process
from greenloop.workspace.places import config_file, data_folder
from greenloop.workspace.snapshot import Snapshot

_TRIAL_SECONDS = 10
_PRIVATE = ("env", "executors", "base_url")  # their values may hold secrets
_UNCONFINED = "Code that you have not read can change your files, and use the network."


@dataclass(frozen=True)
class Row:
    state: Literal["ok", "note", "problem"]
    name: str
    detail: str


async def examine(project: Project) -> list[Row]:
    try:
        settings = project.settings()
    except GreenloopError as error:
        return [Row("problem", "settings", str(error))]
    rows = [row async for row in _checks(project, settings)]
    rows += [*_executors(settings), _confinement(settings), _behaviour(settings)]
    chosen, warnings = trace_settings(project.root, flags=project.flags)
    for name, (value, where) in chosen.items():
        shown = "…" if name in _PRIVATE else value
        rows.append(Row("ok", "setting", f"{name} = {shown} ({where})"))
    rows += [Row("problem", "setting", warning) for warning in warnings]
    places = {"config": config_file(), "data": data_folder(), "cache": project.tree.cache}
    return rows + [Row("ok", name, str(path)) for name, path in places.items()]


async def _checks(project: Project, settings: Settings) -> AsyncIterator[Row]:
    snapshot = await project.snapshot()
    try:
        setup = await project.setup(settings, snapshot)
    except GreenloopError as error:
        yield Row("problem", "interpreter", str(error))
        return
    python = setup.interpreter
    folders = tested_folders(python, settings, snapshot)
    for folder in folders:
        own, where = python.of(folder), f"{folder}: " if folder else ""
        version = ".".join(map(str, own.version))
        yield Row("ok", "interpreter", f"{where}{own.path}, Python {version}, from {own.why}")
        if (framework := framework_in(folder, setup, snapshot)).name == "pytest":
            yield await _pytest(own, where, project)
        else:
            yield Row("ok", "test runner", f"{where}{framework}")
        if lacking := lacking_dependencies(own, snapshot, folder):
            install = own.installer(" ".join(map(shlex.quote, lacking)))
            advice = f"Run `{install}`, or name the project's own Python in the python setting."
            lack = f"{where}{own.path} lacks {some(lacking)}."
            yield Row("problem", "dependencies", f"{lack} {advice}")

    if folders:
        yield await _try_the_tests(setup, snapshot)
    if ruff.NAME not in settings.skip_checks:
        yield await asyncio.to_thread(_ruff, python, snapshot)
    try:
        checkers = await asyncio.to_thread(discover, setup, snapshot)
    except GreenloopError as error:
        yield Row("problem", "checks", str(error))
        return
    for checker in checkers:
        if checker.missing:
            yield Row("problem", checker.name, f"The project uses {checker}, but {checker.missing}")
        else:
            yield Row("ok", checker.name, checker.detail)
    for name in settings.skip_checks:
        yield Row("note", name, "Off. Take it out of skip_checks to use it.")


async def denials_of_a_trial(project: Project) -> Denials:
    """What the tests are denied in their first few seconds. `doctor` names any other trouble."""
    snapshot, deadline = await project.snapshot(), math.inf

    def has_seen_enough(run: TestRun) -> bool:
        nonlocal deadline
        if run.results:
            deadline = min(deadline, time.monotonic() + _TRIAL_SECONDS)
        return bool(run.denied) or time.monotonic() > deadline

    try:
        setup = await project.setup(project.settings(), snapshot)
        if not confinement().tool or not any(map(is_test_module, snapshot.entries)):
            return {}
        return (await _run_until(has_seen_enough, setup, snapshot)).denied
    except GreenloopError:
        return {}


async def _run_until(
    stop_when: Callable[[TestRun], bool], setup: Setup, snapshot: Snapshot
) -> TestRun:
    runner = await Runner.open(setup, snapshot, for_patches=False)
    try:
        supervision = Supervision(stop_when=stop_when)
        return await runner.run(snapshot, SomeTests(["."]), supervision=supervision)
    finally:
        await runner.close()


async def _try_the_tests(setup: Setup, snapshot: Snapshot) -> Row:
    """It collects, and runs the first test that is not skipped, as a save would."""

    def has_tried_one(run: TestRun) -> bool:
        return any(each.status != "skipped" or each.is_denied for each in run.results.values())

    try:
        run = await _run_until(has_tried_one, setup, snapshot)
        await require_dependencies(run, setup.interpreter, snapshot)
    except GreenloopError as error:
        return Row("problem", "tests", str(error))
    collected = f"{count(len(run.collected), 'test')} collected"
    if run.denied:
        advice = (HOW_TO_GRANT[each] for each in grants_for(needs_in(run.denied)))
        return Row("problem", "tests", " ".join((question_about(run.denied), *advice)))
    if obstacles := [*run.errors.values(), *(run.failures[test] for test in run.not_set_up)]:
        more = f" (and {len(obstacles) - 1} more)" if obstacles[1:] else ""
        first = f"{obstacles[0].id}: {headline(obstacles[0].message, 300)}"
        return Row("problem", "tests", f"{collected}, but {first}{more}{advice_on(obstacles)}")
    if run.failures:
        return Row("note", "tests", f"{collected}. The first fails: {run.findings[0]}")
    if run.passed:
        return Row("ok", "tests", f"{collected}, and {run.passed[0]} passes")
    return Row("problem", "tests", f"{NO_TESTS}.")


async def _pytest(python: Interpreter, where: str, project: Project) -> Row:
    asked = [str(python.path), "-c", "import pytest; print(pytest.__version__)"]
    answer = await process.run(asked, project.tree.cache)
    found = answer.out.decode().strip().rpartition("\n")[2] if answer.status == 0 else "0"
    if found.partition(".")[0].isdigit() and int(found.partition(".")[0]) >= 7:
        return Row("ok", "pytest", where + found)
    advice = f"{where}pytest 7 or later is needed. Run `{python.installer('pytest')}`."
    return Row("problem", "pytest", advice)


def _ruff(python: Interpreter, snapshot: Snapshot) -> Row:
    usage = ruff.usage_of(python, snapshot)
    copy = usage.copy
    if not ruff.is_configured(snapshot):
        return Row("ok", "ruff", "greenloop's own, for real errors only")
    if copy.is_projects:
        how = f", as {usage.invocations[0].file} runs it" if usage.invocations else ""
        return Row("ok", "ruff", f"{copy.program}, with the project's settings{how}")
    wanted = f"ruff{copy.stated.versions}" if copy.stated else "ruff"
    why = f"{copy.stated.file} asks for {wanted}, which" if copy.stated else "The project's ruff"
    advice = f"Run `{python.installer(shlex.quote(wanted))}`."
    return Row("note", "ruff", f"{why} is not installed, so checks show real errors only. {advice}")


def _confinement(settings: Settings) -> Row:
    system = confinement()
    if not settings.confine:
        return Row("note", "confinement", f"Off, as you allowed. {_UNCONFINED}")
    if system.tool:
        return Row("ok", "confinement", system.tool)
    advice = "Only `check` and saves run, until you give `greenloop grant unconfined`."
    return Row("note", "confinement", f"{system.why_not} {advice}")


def _behaviour(settings: Settings) -> Row:
    if why_not := obstacle(settings):
        return Row("note", "behaviour", f"Only what the tests see is compared. {why_not}")
    return Row("ok", "behaviour", f"compared for up to {settings.behaviour_seconds:g} s")


def _executors(settings: Settings) -> Iterator[Row]:
    yield Row("ok", "executor", "builtin")
    if can_call_a_model(settings):
        yield Row("ok", "executor", f"claude: {', '.join(settings.models)} (the key is not tried)")
    else:
        yield Row("note", "executor", "claude has no key. Set ANTHROPIC_API_KEY to use it.")
    for name in PRESETS | settings.executors:
        agent = settings.agent(name)
        program = (agent.acp or agent.command)[0]
        advice = how_to_install(name) or f"Put {program} on PATH to use it."
        if path := shutil.which(program):
            yield Row("ok", "executor", f"{name}: {path}")
        elif name in (settings.executor, *settings.ladder):
            yield Row("problem", "executor", f"{name} is not installed. {advice}")
        else:
            yield Row("note", "executor", f"{name} is not installed. {advice}")
