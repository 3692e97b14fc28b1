"""Assembles a run's planner, executors, reviewer and reflector from the settings."""

import functools
import time
from collections.abc import Callable

from greenloop.agents.claude.clients import can_call_a_model
from greenloop.agents.claude.conversation import Model
from greenloop.agents.claude.gateway import Gateway
from greenloop.agents.command import CommandExecutor
from greenloop.agents.direct import DirectPlanner, Recap
from greenloop.agents.repair.executor import BuiltinExecutor
from greenloop.agents.repair.localization.locator import FaultLocator
from greenloop.agents.repair.screening import TestedFiles
from greenloop.agents.roles import Adviser, SpeakingExecutor
from greenloop.agents.speaker import Speaker
from greenloop.config import Settings
from greenloop.core.budget import Limits
from greenloop.core.errors import Action, GreenloopError, NeedsUser
from greenloop.core.events import Emit
from greenloop.core.feedback import recurring
from greenloop.core.plan import Request
from greenloop.core.protocols import Rung, Team
from greenloop.core.state import Recorder
from greenloop.presets import PRESETS, installed_agent, offer
from greenloop.proof.verifier import PatchVerifier
from greenloop.session.project import Project
from greenloop.session.steering import Inbox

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
    external = [settings.agent(name) for name in names if name not in ("builtin", "claude")]
    can_speak = "claude" in names or any(each.acp for each in external)
    other_way = Action.USE_OWN_AGENT if installed_agent() else Action.CHOOSE_EXECUTOR
    if request.kind == "ask" and not can_speak:
        message = f"A question needs a model. {offer()}".strip()
        raise NeedsUser(message, Action.SET_API_KEY, other_way)
    if request.goal and set(names) <= {"builtin"}:
        message = f"A goal in words needs a model. {offer()}".strip()
        raise NeedsUser(message, Action.SET_API_KEY, other_way, Action.FIX)
    return names


def open_models(
    verifier: PatchVerifier, limits: Limits, emit: Emit, listen: Callable[[], str] = str
) -> list[Speaker]:
    settings = verifier.checks.settings
    gateway = Gateway(settings, limits, emit)
    verifier.checks.resources.push_async_callback(gateway.close)
    return [Model(name, gateway, settings, emit, listen) for name in settings.models]


def assemble_team(
    project: Project,
    executors: list[str],
    verifier: PatchVerifier,
    limits: Limits,
    recorder: Recorder,
) -> Team:
    checks, settings, own = verifier.checks, verifier.checks.settings, project.extensions
    inbox, emit = Inbox(project.tree.cache, recorder.state.run_id), recorder.emit
    listen = functools.partial(inbox.hand_to, recorder)

    def speakers_of(name: str) -> list[Speaker]:
        if name == "claude":
            return open_models(verifier, limits, emit, listen)
        if not settings.agent(name).acp:
            return []
        from greenloop.agents.acp.agent import Agent  # No other run must wait for its SDK.

        agent = Agent(name, settings, recorder, listen, verifier.open_workshop)
        checks.resources.push_async_callback(agent.close)
        return [agent]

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
    speakers: list[Speaker] = []
    for name in executors:
        if name == "builtin":
            search = BuiltinExecutor(locator, settings.search_seconds, emit)
            ladder.append(Rung(search, one_off=True))
        elif its := speakers_of(name):
            speakers += its
            ladder += [Rung(SpeakingExecutor(each, settings)) for each in its]
        else:
            command = CommandExecutor(name, settings.agent(name), settings, verifier.open_workshop)
            ladder.append(Rung(command))
    # Choosing an executor is also a choice of who sees the code.
    adviser = Adviser(speakers, settings, emit, verifier.workbench) if speakers else None
    warnings: tuple[str, ...] = ()
    if executors != ["builtin"]:
        warnings = recurring(stored.state for stored in project.journal.runs(_RECENT_RUNS))
    return Team(
        verifier=verifier,
        planner=own.planner or DirectPlanner(adviser),
        ladder=tuple(ladder),
        reflector=adviser or Recap(),
        listen=listen,
        reviewer=adviser if settings.review else None,
        locator=locator,
        warnings=warnings,
    )
