"""A trial: one patch put through the checks, and set against the workspace without it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from greenloop.checks.compare import Shift, Successor, compare_tests, pair_diagnostics
from greenloop.checks.lab import Lab
from greenloop.checks.messages import Job
from greenloop.checks.suite import Suite, covers, file_of, unstartable
from greenloop.checks.tools.judgement import Judgement, Sides, judge
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding
from greenloop.core.words import count
from greenloop.workspace.snapshot import Snapshot

MOST_RERUNS = 20
WHOLE_SECONDS = 60


@dataclass
class Trial:
    snapshot: Snapshot
    before: Suite  # as far as it is compared
    suite: Suite
    shift: Shift
    new_diagnostics: list[Finding]
    remaining: dict[str, Finding]  # the diagnostics that were there before, by their earlier ids
    scope: str
    tools: Judgement
    chosen: list[str] | None = None  # the tests that ran, if not the whole suite
    flaky: list[str] = field(default_factory=list)
    ordered: list[str] = field(default_factory=list)  # their result depends on the tests before
    absent: list[str] = field(default_factory=list)  # ran once without the patch, and then not

    @property
    def worse(self) -> list[Finding]:
        return [*self.shift.lost, *self.shift.broken, *self.new_diagnostics, *self.tools.new]

    def not_passing(self, names: Sequence[str]) -> list[Finding]:
        return not_passing(self.suite, names, {was: now for now, was in self.shift.earlier.items()})


def not_passing(suite: Suite, names: Sequence[str], renamed: dict[str, str]) -> list[Finding]:
    """Why these tests cannot be said to pass. A name may be a test, a class or a file."""
    unmet: dict[str, Finding] = {}
    passed = suite.passed
    for name in (renamed.get(name, name) for name in names):
        if suite.status(name) == "passed":
            continue
        if name == TESTS or name.endswith("conftest.py"):  # then nothing at all could run
            name = "."
        failing = [f for f in suite.findings if covers(name, f.id)]
        failing += [f for f in suite.problems.values() if covers(f.id, name) or not suite.results]
        if not failing and not any(covers(name, test) for test in passed):
            how = "was skipped" if any(covers(name, t) for t in suite.results) else "does not exist"
            failing = [Finding(source=TESTS, id=name, kind="unmet", message=f"{name} {how}.")]
        unmet.update((finding.id, finding) for finding in failing)
    return list(unmet.values())


async def run_patched(lab: Lab, snapshot: Snapshot, tests: Sequence[str] | None) -> Suite:
    try:
        if tests is None:
            return await lab.test_all(snapshot, "Running the whole suite with the change")
        return await lab.test(snapshot, Job().only(list(tests)))
    except GreenloopError as error:
        return unstartable(error)


async def try_patch(
    lab: Lab,
    before: Suite,
    diagnostics: Sequence[Finding],
    sides: Sides,
    successor: Successor = str,
) -> Trial:
    """`diagnostics` are those of ruff and of a caller's own checks, without the patch."""
    snapshot = sides.patched
    paths = snapshot.entries.differences(lab.base.entries)
    # Ruff judges each file alone, so only the patch's files can have news from it.
    untouched = {f.id: f for f in diagnostics if f.source == "ruff" and f.path not in paths}
    new, remaining = pair_diagnostics(
        [finding for finding in diagnostics if finding.id not in untouched],
        lab.base,
        await lab.diagnose(snapshot, sorted(paths)),
        snapshot,
    )
    chosen = await _selection(lab, before, snapshot)
    suite = await run_patched(lab, snapshot, chosen)
    scope = f"the whole suite, {count(len(suite.results), 'test')}, in a fresh process"
    if chosen is not None:
        total = count(len(before.results), "test")
        scope = f"{len(suite.results):,} affected of {total}, in a fresh process"
    before = _part_of(before, chosen)
    shift = compare_tests(before, suite, successor)
    tools = await judge(lab.toolchain, sides, lab.say)
    scope = "; ".join([scope] * bool(suite.results or not tools.ran) + tools.ran)
    remaining |= untouched | tools.remaining
    trial = Trial(snapshot, before, suite, shift, new, remaining, scope, tools, chosen)
    await _second_opinion(lab, trial, successor)
    trial.shift.lost += tools.lost
    trial.flaky += tools.flaky
    return trial


def _part_of(suite: Suite, chosen: Sequence[str] | None) -> Suite:
    if chosen is None:
        return suite
    named = set(chosen)
    results = {t: r for t, r in suite.results.items() if t in named or file_of(t) in named}
    return replace(suite, results=results)


async def _selection(lab: Lab, before: Suite, snapshot: Snapshot) -> list[str] | None:
    """None is the whole suite, which is also the answer whenever the affected are not known."""
    mode = lab.launch.settings.proof
    if not lab.knowledge or mode == "full" or (mode == "auto" and before.seconds < WHOLE_SECONDS):
        return None
    return await lab.knowledge.affected(snapshot) or None


async def _second_opinion(lab: Lab, trial: Trial, successor: Successor) -> None:
    """No test blames the patch before it has run again, with the patch and without."""
    shift = trial.shift
    blamed = [f.id for f in shift.broken if f.kind == "test" and f.id in shift.earlier]
    sample = blamed[:MOST_RERUNS]
    # A baseline that the checks on save lent was not confined, so all that differs is in doubt.
    others = [f.id for f in (*shift.lost, *shift.broken) if f.id not in blamed]
    others = others[:MOST_RERUNS] if lab.knowledge and lab.launch.confined else []
    if not sample and not others:
        return
    lab.say(f"Running {count(len(sample + others), 'test')} again, with and without the change")
    again = await run_patched(lab, trial.snapshot, sample) if sample else Suite()
    steady = await lab.steady([*(shift.earlier[test] for test in sample), *others], trial.before)
    doubtful = [t for t in sample if again.status(t) != "failed" or shift.earlier[t] not in steady]
    if not doubtful and steady.issuperset(others):
        return
    # Alone, a test may miss its neighbours or be rid of them: the whole run has the last word.
    whole = await run_patched(lab, trial.snapshot, trial.chosen) if doubtful else trial.suite
    trial.flaky = [test for test in blamed if whole.status(test) == "passed"]
    if not steady.issuperset([*(shift.earlier[test] for test in sample), *others]):
        was = trial.before
        if trial.chosen is None:
            now = await lab.test_all(lab.base, "Running the whole suite again without the change")
        else:
            now = _part_of(await lab.test(lab.base, Job().only(trial.chosen)), trial.chosen)
        trial.before, trial.shift = now, compare_tests(now, trial.suite, successor)
        moved = [test for test in was.results if now.status(test) != was.status(test)]
        trial.flaky += [t for t in moved if now.status(t) in ("passed", "failed")]
        trial.absent = [t for t in moved if now.status(t) in ("skipped", "missing")]
        trial.shift.fixed = [test for test in trial.shift.fixed if test not in moved]
    trial.flaky = list(dict.fromkeys(trial.flaky))
    trial.ordered = [test for test in doubtful if test not in trial.flaky]
    trial.shift.broken = [f for f in trial.shift.broken if f.id not in trial.flaky]
