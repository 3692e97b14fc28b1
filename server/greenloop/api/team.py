"""Assembles a run's planner, ladder, reviewer and reflector from the settings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from greenloop.agents.claude.conversation import Caller
from greenloop.agents.claude.gateway import Gateway, has_credentials
from greenloop.agents.claude.roles import Adviser, ClaudeExecutor
from greenloop.agents.command import PRESETS, CommandExecutor
from greenloop.agents.direct import DirectPlanner
from greenloop.agents.recap import Recap
from greenloop.agents.repair.executor import BuiltinExecutor
from greenloop.checks.verifier import Prover
from greenloop.config import Settings
from greenloop.core import events
from greenloop.core.budget import Limits
from greenloop.core.errors import GreenloopError, NeedsUser
from greenloop.core.plan import Request
from greenloop.core.protocols import Check, Executor, Planner, Rung, Team


@dataclass(frozen=True)
class Parts:
    """A caller's own parts, in place of ours."""

    planner: Planner | None = None
    executor: Executor | None = None
    checks: Sequence[Check] = ()


@dataclass(frozen=True)
class Lineup:
    """Who is to work, settled before any test runs so that a wrong choice is refused at once."""

    rungs: tuple[str, ...]
    has_model: bool


def line_up(settings: Settings, request: Request, parts: Parts) -> Lineup:
    pinned = request.executor or settings.executor
    names = (pinned,) if pinned else settings.ladder
    known = ["builtin", "claude", *PRESETS, *settings.executors]
    if unknown := [name for name in names if name not in known]:
        raise GreenloopError(f"There is no executor {unknown[0]}. Choose from {', '.join(known)}.")
    reachable = bool(settings.base_url) or has_credentials(os.environ)
    if pinned == "claude" and not reachable:
        raise GreenloopError("The executor claude needs a key. Set ANTHROPIC_API_KEY.")
    if request.background and not settings.paid_repair_on_save:
        names = ("builtin",)
    if parts.executor:
        names = ()
    # Choosing another executor is also a choice of who sees the code.
    has_model = reachable and "claude" in names
    rungs = tuple(name for name in names if name != "claude" or has_model)
    if request.goal and not parts.executor and set(rungs) <= {"builtin"}:
        raise NeedsUser(
            "A goal in words needs a model. Set ANTHROPIC_API_KEY, or name an external agent "
            "with --executor. Without one, `greenloop fix` repairs failing tests."
        )
    return Lineup(rungs, has_model)


def assemble(
    lineup: Lineup,
    prover: Prover,
    settings: Settings,
    limits: Limits,
    parts: Parts,
    emit: events.Emit,
    warnings: tuple[str, ...],
) -> Team:
    gateway = Gateway(settings, limits, emit)
    prover.resources.push_async_callback(gateway.close)
    caller = Caller(gateway, settings, emit)
    adviser = Adviser(caller, prover.workbench) if lineup.has_model else None
    ladder = [Rung(parts.executor)] if parts.executor else []
    for name in lineup.rungs:
        if name == "builtin":
            ladder.append(Rung(BuiltinExecutor(settings.search_seconds, emit), one_off=True))
        elif name == "claude":
            ladder += [Rung(ClaudeExecutor(caller, model)) for model in settings.models]
        else:
            command = settings.executors.get(name) or PRESETS[name]
            ladder.append(Rung(CommandExecutor(name, command, settings)))
    return Team(
        verifier=prover,
        planner=parts.planner or DirectPlanner(adviser),
        ladder=tuple(ladder),
        reflector=adviser or Recap(),
        reviewer=adviser if settings.review else None,
        warnings=warnings,
    )
