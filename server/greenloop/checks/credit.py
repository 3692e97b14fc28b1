"""Decides which tests a patch may take credit for turning green."""

from dataclasses import dataclass, field

from greenloop.checks.evidence import Witness
from greenloop.checks.lab import Lab
from greenloop.checks.suite import Suite, family
from greenloop.checks.trial import MOST_RERUNS, Trial, run_patched
from greenloop.core.words import count
from greenloop.workspace.snapshot import Snapshot

_MORE_ROUNDS = 3  # for tests that turned green without being seen to run the change


@dataclass
class Credit:
    fixed: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    ordered: list[str] = field(default_factory=list)  # credited, but only within the whole suite


async def credit(lab: Lab, trial: Trial, unchanged: Snapshot, witness: Witness) -> Credit:
    """Asks anew which tests pass with the change and fail without it.

    `unchanged` has the patch's tests, but not its source. Both sides run the same selection,
    so a test that merely needs its neighbours earns nothing.
    """
    shift = trial.shift
    old = shift.fixed[:MOST_RERUNS]
    new = shift.added if unchanged.digest != trial.snapshot.digest else []
    if not old and not new:
        return Credit()

    async def red(tests: list[str]) -> list[str]:
        if unchanged.digest == lab.base.digest:
            sides = [(lab.base, tests)]
        else:
            sides = [(lab.base, [t for t in tests if t in old])]
            sides.append((unchanged, [t for t in tests if t not in old]))
        found = []
        for snapshot, side in sides:
            names = [shift.earlier.get(test, test) for test in side]
            suite = await run_patched(lab, snapshot, names) if side else Suite()
            found += [test for test, name in zip(side, names, strict=True) if _is_red(name, suite)]
        return found

    lab.say(f"Running {count(len(old + new), 'test')} again, with and without the change")
    watched = await lab.test(trial.snapshot, witness.job.only(old + new))
    fixed = await red([test for test in old + new if _is_green(test, watched)])
    seen = any(witness.ran_any(watched.results[t]) for t in fixed if t in watched.results)
    for _ in range(0 if seen else _MORE_ROUNDS):
        again = await run_patched(lab, trial.snapshot, fixed) if fixed else Suite()
        fixed = await red([test for test in fixed if _is_green(test, again)])

    result = Credit(fixed)
    # Order, or being watched, may matter to the rest, so the whole run has the last word.
    doubtful = [t for t in old + new if t not in fixed and (t in old or not _is_green(t, watched))]
    ordered = doubtful
    for snapshot in (trial.snapshot, unchanged, unchanged, trial.snapshot):
        if ordered:
            whole = await run_patched(lab, snapshot, trial.chosen)
            holds = _is_green if snapshot is trial.snapshot else _is_red
            ordered = [test for test in ordered if holds(test, whole)]
    result.ordered, result.flaky = ordered, [t for t in doubtful if t not in ordered and t in old]
    result.fixed += ordered
    if result.fixed and not result.flaky:
        result.fixed += shift.fixed[MOST_RERUNS:]
    for test, outcome in watched.results.items():
        if test in result.fixed or (test in shift.earlier and test not in result.flaky):
            witness.see(outcome)
    return result


def _is_red(test: str, suite: Suite) -> bool:
    if test in suite.results:
        return suite.status(test) == "failed"
    return bool(suite.problems) or any(family(each) == family(test) for each in suite.failures)


def _is_green(test: str, suite: Suite) -> bool:
    if test in suite.results:
        return suite.status(test) == "passed"
    kin = [result for each, result in suite.results.items() if family(each) == family(test)]
    return bool(kin) and all(result.status != "failed" for result in kin)
