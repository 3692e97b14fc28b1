"""The verifier: takes the baseline, judges each attempt, and proves the whole patch."""

import contextlib
from collections.abc import Sequence

from greenloop.checks import guard
from greenloop.checks.bench import Desk
from greenloop.checks.lab import Lab
from greenloop.checks.locate import Spectrum, locate
from greenloop.checks.messages import Job
from greenloop.checks.proof import conclude, describe, refusal
from greenloop.checks.quick import QuickTests
from greenloop.checks.suite import Suite, covers
from greenloop.checks.targets import NO_TESTS, choose_targets
from greenloop.checks.trial import Trial, not_passing, run_patched, try_patch
from greenloop.core.edits import Edit, Patch
from greenloop.core.errors import Refused
from greenloop.core.findings import TESTS, Baseline, Finding
from greenloop.core.plan import DoneWhen, Request, Task
from greenloop.core.verdict import Proof, Validation
from greenloop.core.words import count, some
from greenloop.workspace.secrets import is_secret


class Prover:
    def __init__(self, lab: Lab, resources: contextlib.AsyncExitStack) -> None:
        self.lab, self.snapshot = lab, lab.base.digest
        self.resources = resources
        self.before = Suite()
        self.roles = guard.Roles(lab.base)
        self.spectrum = Spectrum()
        self.quick = QuickTests(lab, self.before)
        resources.push_async_callback(lambda: self.quick.close())
        self._diagnostics: list[Finding] = []
        self._targets: list[Finding] = []
        self._goal = ""
        self._trials: dict[str, Trial] = {}

    async def baseline(self, request: Request) -> Baseline:
        lab = self.lab
        self._goal = f"{request.goal}\n{request.guidance}"
        self._diagnostics = await lab.diagnose(lab.base)
        self.before = before = await self._tests_before(request)
        self.quick = QuickTests(lab, before)
        self.roles = guard.Roles(lab.base, before.results)
        if request.kind != "verify":
            self._targets = choose_targets(request, before, self._diagnostics, lab)
        if any(target.source == TESTS for target in self._targets):
            lab.say("Finding the lines that the failing tests run")
            self.spectrum = await locate(lab, before, self._targets, self.roles, self.quick)
        tested = bool(before.passed or before.findings)
        lints = f"; {count(len(self._diagnostics), 'diagnostic')}" if self._diagnostics else ""
        return Baseline(
            findings=(*before.findings, *self._diagnostics),
            targets=tuple(self._targets),
            suspects=tuple(self.spectrum.suspects),
            culprits=tuple(self.spectrum.culprits),
            scope=before.tally() + lints if tested else NO_TESTS,
            tested=tested,
        )

    async def _tests_before(self, request: Request) -> Suite:
        lab, known = self.lab, self.lab.recall(self.lab.base)
        known = known or (lab.knowledge.suite() if lab.knowledge else None)
        # The files are the same, but the world may not be: a recalled failure must fail again,
        # and "nothing to fix" is never said from memory.
        if known and not known.problems:
            if not known.failures and (request.goal or request.kind == "verify"):
                return known
            if known.failures and all(f.kind == "test" for f in known.failures.values()):
                again = await lab.test(lab.base, Job().only(list(known.failures)))
                if again.failures.keys() == known.failures.keys():
                    known.absorb(again)
                    return known
        return await lab.test_all(lab.base, "Running the tests as they are")

    def workbench(self, done: Patch) -> Desk:
        return Desk(self, done)

    def stack(self, done: Patch, edits: Sequence[Edit]) -> tuple[Patch, str]:
        own = self.lab.base.with_edits(done.edits).patch(edits)
        if secret := next(filter(is_secret, own.paths), None):
            raise Refused(f"{secret} holds secrets, so it is neither read nor edited.")
        return self.lab.base.patch([*done.edits, *own.edits]), own.diff

    def protected(self, path: str) -> str | None:
        try:
            real = self.lab.base.resolve(path)
        except Refused as refused:
            return str(refused)
        if "*" in real:
            return f"{path} is a pattern, not a file."
        return f"{real} holds secrets." if is_secret(real) else self.roles.protected(real)

    def objections(self, patch: Patch) -> list[Finding]:
        return guard.objections(patch, self.roles, self._goal)

    async def trial(self, patch: Patch) -> Trial:
        """Each content is tried once: the last attempt's full run is also the final proof's."""
        key = self.lab.base.with_edits(patch.edits).digest
        if key not in self._trials:
            self._trials[key] = await try_patch(self.lab, self.before, self._diagnostics, patch)
        return self._trials[key]

    async def validate(self, task: Task, done: Patch, patch: Patch) -> Validation:
        edited = sorted({change.path for change in set(patch.changes) ^ set(done.changes)})
        if outside := [path for path in edited if not task.may_edit(path)]:
            message = f"{task.id} may not edit {some(outside)}."
            return _failure(
                [Finding(source="greenloop", id="scope", kind="scope", message=message)]
            )
        if found := self.objections(patch):
            return _failure(found)
        goal = task.done_when or DoneWhen(kind="tests_pass")
        if not edited and not goal.items:
            return _failure([_unmet("The attempt changed nothing.")])
        if unmet := await self._early_failures(goal, patch):
            return _failure(unmet)
        trial = await self.trial(patch)
        unmet = self._unmet(goal, trial)
        expected = goal.items if goal.kind == "test_fails" else ()
        worse = [
            finding
            for finding in trial.worse
            if finding not in unmet
            and not any(covers(n, finding.id) or covers(finding.id, n) for n in expected)
        ]
        if unmet or trial.shift.lost:
            return _failure([*unmet, *worse])
        if worse:
            reason = f"Its own goal is met, but something else broke: {describe(worse)}"
            return Validation(status="partial", reason=reason, findings=tuple(worse))
        return Validation(status="success", reason=f"{goal}; nothing else broke")

    async def _early_failures(self, goal: DoneWhen, patch: Patch) -> list[Finding]:
        """Most wrong attempts show in the named tests, long before the whole suite has run."""
        snapshot = self.lab.base.with_edits(patch.edits)
        named = goal.kind == "tests_pass" and all("::" in name for name in goal.items)
        if (
            not named
            or not goal.items
            or self.before.seconds < 3
            or snapshot.digest in self._trials
        ):
            return []
        suite = await run_patched(self.lab, snapshot, goal.items)
        # Alone, a test may fail for want of its neighbours: only an old failure is sure to be real.
        unmet = not_passing(suite, goal.items, {})
        return [f for f in unmet if f.id in self.before.failures or f.id in suite.problems]

    def _unmet(self, goal: DoneWhen, trial: Trial) -> list[Finding]:
        paths = trial.snapshot.entries
        match goal.kind:
            case "tests_pass":
                return trial.not_passing(goal.items)
            case "test_fails":
                return [f for name in goal.items if (f := self._not_a_new_failure(name, trial))]
            case "diagnostic_gone":
                known = {finding.id for finding in (*self._diagnostics, *self._targets)}
                return [
                    trial.remaining.get(name) or _unmet(f"There is no diagnostic {name}.")
                    for name in goal.items
                    if name in trial.remaining or name not in known
                ]
            case "path_exists" | "path_absent":
                wanted = goal.kind == "path_exists"
                return [
                    _unmet(f"{name} {'does not exist' if wanted else 'still exists'}.")
                    for name in goal.items
                    if any(covers(name.rstrip("/"), path) for path in paths) != wanted
                ]

    def _not_a_new_failure(self, name: str, trial: Trial) -> Finding | None:
        if any(covers(name, test) for test in self.before.results):
            return _unmet(f"{name} is not a new test.")
        # A test of a name that does not exist yet fails at its import, which counts.
        failing = [f for f in trial.suite.findings if covers(name, f.id) or covers(f.id, name)]
        if not failing:
            ran = any(covers(name, test) for test in trial.suite.results)
            return _unmet(
                f"{name} {'does not fail without the change' if ran else 'does not exist'}."
            )
        return next((finding for finding in failing if finding.kind == "syntax"), None)

    async def prove(self, patch: Patch, tasks: Sequence[Task]) -> Proof:
        if found := self.objections(patch):
            return refusal(found)
        if not patch.changes:
            return refusal([_unmet("Nothing was changed.")])
        trial = await self.trial(patch)
        goals = [task.done_when for task in tasks if task.done_when]
        promised = [name for goal in goals if goal.kind == "test_fails" for name in goal.items]
        tests = [target.id for target in self._targets if target.source == TESTS] + promised
        tests += [name for goal in goals if goal.kind == "tests_pass" for name in goal.items]
        lints = {target.id for target in self._targets}
        lints |= {name for goal in goals if goal.kind == "diagnostic_gone" for name in goal.items}
        cured = [finding for finding in self._diagnostics if finding.id in lints]
        places = {name: g.kind for g in goals if g.kind.startswith("path") for name in g.items}

        unmet = trial.not_passing(tests)
        unmet += [trial.remaining[finding.id] for finding in cured if finding.id in trial.remaining]
        for name, kind in places.items():
            unmet += self._unmet(DoneWhen(kind=kind, items=(name,)), trial)
        if wrong := [*unmet, *(finding for finding in trial.worse if finding not in unmet)]:
            return refusal(wrong, trial)
        foreign = [f for f in self._targets if f.source != TESTS and f not in self._diagnostics]
        return await conclude(self.lab, patch, trial, self.roles, cured, foreign, promised)


def _unmet(message: str) -> Finding:
    return Finding(source="greenloop", id="done-when", kind="unmet", message=message)


def _failure(findings: Sequence[Finding]) -> Validation:
    failing = [f for f in findings if f.source == TESTS and f.kind in ("test", "timeout")]
    reason = describe(findings)
    if len(failing) == len(findings):
        verb = "fails" if len(failing) == 1 else "fail"
        reason = f"{count(len(failing), 'test')} still {verb}: {reason}"
    # If a done-when names what does not exist, the plan is at fault and no retry can help.
    hopeless = all(f.kind == "unmet" and f.message.startswith("There is no") for f in findings)
    return Validation(status="failure", reason=reason, retry=not hopeless, findings=tuple(findings))
