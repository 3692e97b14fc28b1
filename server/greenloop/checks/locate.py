"""Ranks the lines that the failing tests ran by how few passing tests run them too (Ochiai)."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenloop.checks.driver import Policy
from greenloop.checks.guard import Roles
from greenloop.checks.lab import Lab
from greenloop.checks.messages import Job
from greenloop.checks.quick import QuickTests
from greenloop.checks.suite import Suite, file_of
from greenloop.core.findings import Finding, Suspect

MOST_FAILING = 25
MOST_SUSPECTS = 2000
PASSING_SECONDS = 4
_HUNG_SECONDS = 2  # long enough to see a loop go round


@dataclass
class Spectrum:
    suspects: list[Suspect] = field(default_factory=list)
    witnesses: dict[tuple[str, int], list[str]] = field(default_factory=dict)  # passing tests
    culprits: list[Finding] = field(default_factory=list)


async def locate(
    lab: Lab, before: Suite, targets: Sequence[Finding], roles: Roles, quick: QuickTests
) -> Spectrum:
    failing = [finding.id for finding in targets if finding.id in before.failures]
    failing = sorted(failing, key=lambda test: before.results[test].seconds)[:MOST_FAILING]
    ran: dict[tuple[str, int], list[str]] = defaultdict(list)
    job = Job(record=True, trace=True, terse=True)

    def limit(test: str) -> float:
        hung = test in before.failures and before.failures[test].kind == "timeout"
        return (
            _HUNG_SECONDS
            if hung or test not in before.results
            else 5 + 30 * before.results[test].seconds
        )

    # Failing tests first, then their neighbours, which are the likeliest to tell lines apart.
    near = set(map(file_of, failing))
    cheap = [test for test in before.passed if before.results[test].seconds < 0.1]
    files = near if len(cheap) > 3000 else set(map(file_of, cheap))
    passing = sorted(
        (t for t in cheap if file_of(t) in files), key=lambda t: file_of(t) not in near
    )
    deadline: list[float] = []

    def enough(suite: Suite) -> bool:
        if not deadline and all(test in suite.results for test in failing):
            deadline.append(time.monotonic() + PASSING_SECONDS)
        return bool(deadline) and time.monotonic() > deadline[0]

    suite = Suite()
    if failing:
        order = job.only([*failing, *passing])
        order = order.model_copy(update={"first": len(failing) + len(passing)})
        suite = await lab.test(lab.base, order, Policy(limit=limit, enough=enough))
    spectrum = Spectrum(witnesses=defaultdict(list))
    for test, result in suite.results.items():
        for path, lines in result.touched.lines.items() if result.touched else ():
            if roles.is_source(path):
                for line in lines:
                    if test in before.failures:
                        ran[path, line].append(test)
                    elif result.status == "passed":
                        spectrum.witnesses[path, line].append(test)

    scores = {
        place: len(tests) / math.sqrt(len(failing) * (len(tests) + len(spectrum.witnesses[place])))
        for place, tests in ran.items()
    }
    for frame in {frame.model_copy(update={"values": ""}) for t in targets for frame in t.frames}:
        if roles.is_source(frame.path):
            scores[frame.path, frame.line] = scores.get((frame.path, frame.line), 0.5) + 0.05
    # A constant is set at import, where no test can be told from another: such lines come last.
    entered = {path for path, _ in ran}
    for path, lines in suite.imports.lines.items():
        for line in lines if roles.is_source(path) else ():
            scores.setdefault((path, line), 0.002 if path in entered else 0.001)
    ranked = sorted(scores, key=lambda place: (-scores[place], place))[:MOST_SUSPECTS]
    spectrum.suspects = [
        Suspect(
            path=path,
            line=line,
            score=round(scores[path, line], 4),
            tests=tuple(ran.get((path, line), ())),
        )
        for path, line in ranked
    ]
    return spectrum
