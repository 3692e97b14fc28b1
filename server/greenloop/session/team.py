"""Assembles a run's planner, executors, reviewer and reflector from the settings."""

import time

from greenloop.agents.claude.clients import can_call_a_model
from greenloop.agents.claude.conversation import Caller
from greenloop.agents.claude.gateway import Gateway
from greenloop.agents.claude.roles import Adviser, ClaudeExecutor
from greenloop.agents.command import PRESETS, CommandExecutor
from greenloop.agents.direct import DirectPlanner, Recap
from greenloop.agents.repair.executor import BuiltinExecutor
from greenloop.agents.repair.localization.locator import FaultLocator
from greenloop.agents.repair.screening import TestedFiles
from greenloop.config import Settings
from greenloop.core.budget import Limits
from greenloop.core.errors import Action, GreenloopError, NeedsUser
from greenloop.core.events import Emit
from greenloop.core.feedback import recurring
from greenloop.core.plan import Request
from greenloop.core.protocols import Rung, Team
from greenloop.proof.verifier import PatchVerifier
from greenloop.session.project import Project

_RECENT_RUNS = 20  # How far back a mistake counts as recurring.
_DAY_SECONDS = 86400


def limits_for(project: Project, settings: Settings, request: Request) -> Limits:
    """The runs that saves start share one daily budget."""
    if not request.background:
        return settings.limits
    left = settings.daily_cost - project.journal.spent_on_saves_since(time.time() - _DAY_SECONDS)
    return settings.limits.model_copy(update={"dollars": max(0, min(settings.max_cost, left))})


def choose_executors(project: Project, settings: Settings, request: Request) -> list[str]:
    """This is settled before any test runs, so that a wrong choice is refused at once."""
    pinned = request.executor or settings.executor
    names = [pinned] if pinned else list(settings.ladder)
    known = ["builtin", "claude", *PRESETS, *settings.executors]
    if unknown := [name for name in names if name not in known]:
        raise GreenloopError(f"There is no executor {unknown[0]}. Choose from {', '.join(known)}.")
    if not can_call_a_model(settings):
        if pinned == "claude":
            raise GreenloopError("The executor claude needs a key.", Action.SET_API_KEY)
        names = [name for name in names if name != "claude"]
    if project.extensions.executor:
        return []
    may_pay = settings.paid_repair_on_save and limits_for(project, settings, request).dollars
    if request.background and not may_pay:
        return ["builtin"]
    if request.kind == "ask" and "claude" not in names:
        raise NeedsUser("A question needs the executor claude, and its key.", Action.SET_API_KEY)
    if request.goal and set(names) <= {"builtin"}:
        remedies = Action.SET_API_KEY, Action.CHOOSE_EXECUTOR, Action.FIX
        raise NeedsUser("A goal in words needs a model.", *remedies)
    return names


def open_caller(verifier: PatchVerifier, limits: Limits, emit: Emit) -> Caller:
    gateway = Gateway(verifier.checks.settings, limits, emit)
    verifier.checks.resources.push_async_callback(gateway.close)
    return Caller(gateway, verifier.checks.settings, emit)


def assemble_team(
    project: Project, executors: list[str], verifier: PatchVerifier, limits: Limits, emit: Emit
) -> Team:
    checks, settings, own = verifier.checks, verifier.checks.settings, project.extensions
    caller = open_caller(verifier, limits, emit)
    # Choosing another executor is also a choice of who sees the code.
    adviser = Adviser(caller, verifier.workbench) if "claude" in executors else None

    def tested_files() -> TestedFiles:
        tests, is_source = verifier.prover.before.tests, verifier.prover.before.roles.is_source
        return TestedFiles(
            checks.base,
            tests,
            is_source,
            checks.runner,
            checks.store,
            lambda: checks.run_inventions(True),
        )

    locator = FaultLocator(tested_files, emit)
    ladder = [Rung(own.executor)] if own.executor else []
    for name in executors:
        if name == "builtin":
            search = BuiltinExecutor(locator, settings.search_seconds, emit)
            ladder.append(Rung(search, one_off=True))
        elif name == "claude":
            ladder += [Rung(ClaudeExecutor(caller, model)) for model in settings.models]
        else:
            command = settings.executors.get(name) or PRESETS[name]
            ladder.append(Rung(CommandExecutor(name, command, settings)))
    warnings: tuple[str, ...] = ()
    if executors != ["builtin"]:
        warnings = recurring(stored.state for stored in project.journal.runs(_RECENT_RUNS))
    return Team(
        verifier=verifier,
        planner=own.planner or DirectPlanner(adviser),
        ladder=tuple(ladder),
        reflector=adviser or Recap(),
        reviewer=adviser if settings.review else None,
        locator=locator,
        warnings=warnings,
    )
