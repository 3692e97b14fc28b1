"""Works out which findings a request asks to have fixed."""

import difflib
import sys
from collections.abc import Sequence

from greenloop.core.actions import Action
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding
from greenloop.core.plan import Request
from greenloop.proof.checks import Checks
from greenloop.runner.ids import covers, file_of
from greenloop.runner.results import TestRun


def choose_targets(
    request: Request, run: TestRun, diagnostics: Sequence[Finding], checks: Checks
) -> list[Finding]:
    if request.kind == "verify":
        return []
    if request.targets or request.diagnostics:
        found = [f for name in request.targets for f in _named(name, run, diagnostics, checks)]
        found += [_reproduced(theirs, diagnostics) for theirs in request.diagnostics]
        targets = list({finding.id: finding for finding in found}.values())
    else:
        targets = [] if request.goal else run.findings or list(diagnostics)
    _require_packages(targets, run, checks)
    return targets


def _named(
    name: str, run: TestRun, diagnostics: Sequence[Finding], checks: Checks
) -> list[Finding]:
    tests = [
        finding
        for finding in run.findings
        if covers(name, finding.id)
        or (finding.id in run.errors and (covers(finding.id, name) or not run.collected))
        or any(covers(name, frame.path) for frame in finding.frames)
    ]
    lints = [f for f in diagnostics if f.id == name or covers(name, f.path)]
    if tests or lints:
        return [*tests, *lints]
    if any(covers(name, test) for test in run.results):
        return []
    if any(covers(name, path) for path in checks.base.entries):
        return run.findings  # a source file: a wrong result leaves no frame in it to go by
    close = difflib.get_close_matches(name, [*run.results, *checks.base.files()][:20_000], 1)
    unknown = f"{name} is neither a test nor a path in the workspace."
    if close:
        raise GreenloopError(f"{unknown} Did you mean {close[0]}?")
    raise GreenloopError(unknown, Action.CHECK)


def _reproduced(theirs: Finding, ours: Sequence[Finding]) -> Finding:
    """Our own finding for what the editor shows, if we have one: only ours can be proven gone."""
    here = [f for f in ours if (f.path, f.line) == (theirs.path, theirs.line)]
    same = [f for f in here if theirs.code and f.code == theirs.code]
    same = same or [f for f in here if f.message == theirs.message]
    same = same or [f for f in here if f.column == theirs.column]
    same = [f for f in ours if f.id == theirs.id and f.kind != "diagnostic"] or same
    moved = [
        f for f in ours if (f.path, f.code, f.message) == (theirs.path, theirs.code, theirs.message)
    ]
    return min(same or moved or [theirs], key=lambda finding: abs(finding.line - theirs.line))


def _require_packages(targets: Sequence[Finding], run: TestRun, checks: Checks) -> None:
    """If all that fails is for want of a package, no edit can help."""
    missing = {run.missing_modules.get(f.id, "") if f.source == TESTS else "" for f in targets}
    if not targets or "" in missing or any("." in name for name in missing):
        return
    name, python = min(missing), checks.runner.environment.launch_for(targets[0].id).interpreter
    own = {part.removesuffix(".py") for path in checks.base.entries for part in path.split("/")}
    if name in own:
        advice = f"Install the project: `{python.installer('-e .')}`."
    elif difflib.get_close_matches(name, [*own, *sys.stdlib_module_names], 1, 0.8):
        return  # more likely a slip of the pen
    else:
        advice = f"Install the package that provides it into {python.path}."
    raise GreenloopError(
        f"{file_of(targets[0].id)} cannot import {name}. {advice}", Action.CHOOSE_PYTHON
    )
