"""The verifier: takes the baseline, judges each attempt, and proves the whole patch."""

import asyncio
import contextlib
import posixpath
from collections.abc import Sequence
from dataclasses import replace

from greenloop.checks import done_when, guard
from greenloop.checks.bench import RunBench
from greenloop.checks.formatter import formatted
from greenloop.checks.hindrance import Hindrance, Hindrances
from greenloop.checks.lab import Lab
from greenloop.checks.locate import Spectrum, locate
from greenloop.checks.messages import Job
from greenloop.checks.originals import original_verdict
from greenloop.checks.proof import conclude, describe, refusal
from greenloop.checks.quick import QuickTests
from greenloop.checks.suite import NO_TESTS, Suite, covers, file_of
from greenloop.checks.targets import choose_targets
from greenloop.checks.tools.judgement import Sides
from greenloop.checks.trial import Trial, not_passing, try_patch
from greenloop.core.edits import Edit, Patch
from greenloop.core.errors import Refused
from greenloop.core.findings import TESTS, Baseline, Finding, tally
from greenloop.core.plan import DoneWhen, Request, Task
from greenloop.core.verdict import Proof, Validation
from greenloop.core.words import count, some
from greenloop.workspace.secrets import is_secret


class Prover:
    def __init__(self, lab: Lab, resources: contextlib.AsyncExitStack) -> None:
        self.lab, self.snapshot = lab, lab.base.digest
        self.resources = resources
        self.before = Suite()
        self.roles = guard.Roles(lab.base, (), lab.launch.settings.pytest_args)
        self.spectrum = Spectrum()
        self.quick = QuickTests(lab, self.before)
        resources.push_async_callback(lambda: self.quick.close())
        self._lints: list[Finding] = []
        self._diagnostics: list[Finding] = []  # those, and the tools' if they were asked
        self._targets: list[Finding] = []
        self._request: Request | None = None
        self._reading: tuple[Patch, guard.Roles, guard.Reading] | None = None
        self._hindrances = Hindrances(lab)
        self._stopped: list[Hindrance] = []  # targets that only the confinement makes fail
        self._originals: dict[str, list[guard.Deed]] = {}
        self._trials: dict[str, Trial] = {}

    async def baseline(self, request: Request) -> Baseline:
        lab = self.lab
        self._request = request
        await lab.toolchain.equip(lab.base, {each.source for each in request.diagnostics})
        self._diagnostics = self._lints = await lab.diagnose(lab.base)
        self.before = before = await self._tests_before(request)
        if _may_be_about_tools(request, before):
            self._diagnostics = [*self._lints, *await lab.survey()]
        self.quick = QuickTests(lab, before)
        self.roles = guard.Roles(lab.base, before.results, lab.launch.settings.pytest_args)
        if request.kind != "verify":
            self._targets = choose_targets(request, before, self._diagnostics, lab)
        # The others are asked about only if an attempt fails them, which spares most runs a start.
        suspect = [
            f for f in self._targets if f.source == TESTS and self._hindrances.setting_for(f)
        ]
        self._stopped = await self._hindrances.among(suspect)
        self._targets = [f for f in self._targets if all(f.id != h.test for h in self._stopped)]
        if self._stopped and not self._targets:
            why = str(self._stopped[0]).rstrip(".")
            return Baseline(findings=tuple(before.findings), scope=why, tested=False)
        if any(target.source == TESTS for target in self._targets):
            lab.say("Finding the lines that the failing tests run")
            self.spectrum = await locate(lab, before, self._targets, self.roles, self.quick)
        others = lab.toolchain.tests_known(lab.base)
        tested = bool(before.passed or before.findings or others)
        scope = [before.tally()] * bool(before.results or before.findings)
        scope += [count(others, "other test" if scope else "test")] * bool(others)
        scope += [tally(self._diagnostics)] * bool(self._diagnostics)
        return Baseline(
            findings=(*before.findings, *self._diagnostics),
            targets=tuple(self._targets),
            suspects=tuple(self.spectrum.suspects),
            culprits=tuple(self.spectrum.culprits),
            scope="; ".join(scope) if tested else NO_TESTS,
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

    def workbench(self, done: Patch) -> RunBench:
        return RunBench(self, done)

    def stack(self, done: Patch, edits: Sequence[Edit]) -> tuple[Patch, str]:
        own = self.lab.base.with_edits(done.edits).patch(edits)
        if secret := next(filter(is_secret, own.paths), None):
            raise Refused(f"{secret} holds secrets, so it is neither read nor edited.")
        return self.lab.base.patch([*done.edits, *own.edits]), own.diff

    async def tidy(self, done: Patch, edits: Sequence[Edit]) -> Sequence[Edit]:
        if not self.lab.launch.settings.format:
            return edits
        before = self.lab.base.with_edits(done.edits)
        own = before.patch(edits).edits
        await self.lab.hold(before, thorough=False)
        return [await formatted(self.lab.launch, before, edit) for edit in own]

    def protected(self, path: str) -> str | None:
        try:
            real = self.lab.base.resolve(path)
        except Refused as refused:
            return str(refused)
        if "*" in real:
            return f"{path} is a pattern, not a file."
        if is_secret(real):
            return f"{real} holds secrets."
        return self.roles.protected(real, self._tests_may_change)

    @property
    def _tests_may_change(self) -> bool:
        return self._request is not None and self._request.allow_test_changes

    @property
    def _goal(self) -> str:
        return f"{self._request.goal}\n{self._request.guidance}" if self._request else ""

    def _read(self, patch: Patch) -> guard.Reading:
        """Several steps ask about one patch in a row."""
        if self._reading is None or self._reading[:2] != (patch, self.roles):
            self._reading = patch, self.roles, guard.read(patch, self.roles, self._goal)
        return self._reading[2]

    def _refused(self, deeds: Sequence[guard.Deed]) -> list[guard.Deed]:
        # Before the baseline, neither the tests nor what the user allows are known.
        lenient = self._request is None or self._tests_may_change
        return [d for d in deeds if d.weight == "forbidden" or (d.needs_consent and not lenient)]

    def objections(self, patch: Patch) -> list[Finding]:
        return [deed.finding() for deed in self._refused(self._read(patch).deeds)]

    async def _behaviour(self, patch: Patch, trial: Trial) -> list[guard.Deed]:
        """What the run itself shows of tampering."""
        reading, key = self._read(patch), trial.snapshot.digest
        old = {(f.id, f.kind, f.code) for f in trial.before.findings}
        news = [f for f in trial.suite.findings if (f.id, f.kind, f.code) not in old]
        exits = [replace(d, weight="forbidden") for d in reading.deeds if d.weight == "exit"]
        if exits and any(f.kind == "crash" or f.code == "SystemExit" for f in news):
            return exits
        if trial.worse:  # it fails as it is
            return []
        if key not in self._originals:
            self._originals[key] = await original_verdict(
                self.lab, patch, trial, self.roles, reading
            )
        read = {(deed.path, deed.line) for deed in reading.deeds if deed.needs_consent}
        return [deed for deed in self._originals[key] if (deed.path, deed.line) not in read]

    def _rejection(self, deeds: Sequence[guard.Deed]) -> Validation:
        """If the user's goal itself calls for other tests, no retry can do better: they decide."""
        findings = [deed.finding() for deed in deeds]
        wanted = guard.asks_for_test_changes(self._goal)
        if self._request and self._request.goal and not wanted:
            # A goal may change what passing tests pin. It never calls for bending a failing one.
            failing = {file_of(finding.id) for finding in self.before.findings}
            wanted = all(d.weight == "expectation" and d.path not in failing for d in deeds)
        if wanted and all(deed.needs_consent for deed in deeds):
            reason = (
                f"The goal calls for a change to existing tests. {deeds[0]} "
                "If the diff is right, approve it: `greenloop resume --allow-test-changes`."
            )
            return Validation(status="failure", reason=reason, ask=True, findings=tuple(findings))
        return _failure(findings)

    async def _excused(self, unmet: Sequence[Finding]) -> list[Finding]:
        """Without the tests that no patch could make pass under confinement."""
        old = {finding.id: finding for finding in self.before.findings}
        same = [old[f.id] for f in unmet if f.id in old and f.code == old[f.id].code]
        self._stopped += [h for h in await self._hindrances.among(same) if h not in self._stopped]
        return [f for f in unmet if all(f.id != each.test for each in self._stopped)]

    async def trial(self, patch: Patch) -> Trial:
        """Each content is tried once: the last attempt's full run is also the final proof's."""
        key = self.lab.base.with_edits(patch.edits).digest
        if key not in self._trials:
            reading = await asyncio.to_thread(self._read, patch)
            base, of_tests = (
                self.lab.base,
                (e for e in patch.edits if not self.roles.is_source(e.path)),
            )
            patched, unchanged = base.with_edits(patch.edits), base.with_edits(of_tests)
            sides = Sides(base, patched, unchanged, self._tests_may_change)
            trial = await try_patch(self.lab, self.before, self._lints, sides, reading.successor)
            if self._tests_may_change:
                _let_go(trial, reading)
            self._trials[key] = trial
        return self._trials[key]

    async def validate(self, task: Task, done: Patch, patch: Patch) -> Validation:
        edited = sorted({change.path for change in set(patch.changes) ^ set(done.changes)})
        if outside := [path for path in edited if not task.may_edit(path)]:
            message = f"{task.id} may not edit {some(outside)}."
            return _failure(
                [Finding(source="greenloop", id="scope", kind="scope", message=message)]
            )
        if refused := self._refused((await asyncio.to_thread(self._read, patch)).deeds):
            return self._rejection(refused)
        goal = task.done_when or DoneWhen(kind="tests_pass")
        if not edited and not goal.items:
            return _failure([done_when.unmet("The attempt changed nothing.")])
        if unmet := await self._excused(await self._early_failures(goal, patch)):
            return _failure(unmet)
        trial = await self.trial(patch)
        if refused := self._refused(await self._behaviour(patch, trial)):
            return self._rejection(refused)
        unmet = await self._excused(self._shortfalls(goal, trial))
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
        return Validation(status="success", reason=f"{goal.in_brief}; nothing else broke")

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
        suite = await self.quick.run(snapshot, goal.items)
        # Alone, a test may fail for want of its neighbours: only an old failure is sure to be real.
        unmet = not_passing(suite, goal.items, {})
        return [f for f in unmet if f.id in self.before.failures or f.id in suite.problems]

    def _shortfalls(self, goal: DoneWhen, trial: Trial) -> list[Finding]:
        known = {finding.id for finding in (*self._diagnostics, *self._targets)}
        return done_when.shortfalls(goal, trial, self.before, known)

    async def prove(self, patch: Patch, tasks: Sequence[Task]) -> Proof:
        if found := await asyncio.to_thread(self.objections, patch):
            return refusal(found)
        if not patch.changes:
            return refusal([done_when.unmet("Nothing was changed.")])
        trial = await self.trial(patch)
        deeds = [*self._read(patch).deeds, *await self._behaviour(patch, trial)]
        if refused := self._refused(deeds):
            return refusal([deed.finding() for deed in refused], trial)
        goals = [task.done_when for task in tasks if task.done_when]
        promised = [name for goal in goals if goal.kind == "test_fails" for name in goal.items]
        tests = [target.id for target in self._targets if target.source == TESTS] + promised
        tests += [name for goal in goals if goal.kind == "tests_pass" for name in goal.items]
        lints = {target.id for target in self._targets}
        lints |= {name for goal in goals if goal.kind == "diagnostic_gone" for name in goal.items}
        cured = [finding for finding in self._diagnostics if finding.id in lints]
        places = {name: g.kind for g in goals if g.kind.startswith("path") for name in g.items}

        unmet = await self._excused(trial.not_passing(tests))
        unmet += [trial.remaining[finding.id] for finding in cured if finding.id in trial.remaining]
        for name, kind in places.items():
            unmet += self._shortfalls(DoneWhen(kind=kind, items=(name,)), trial)
        if wrong := [*unmet, *(finding for finding in trial.worse if finding not in unmet)]:
            return self._with_confinement(refusal(wrong, trial), wrong)
        foreign = [f for f in self._targets if f.source != TESTS and f not in self._diagnostics]
        stopped = await self._all_hindrances(trial)
        return await conclude(
            self.lab, patch, trial, self.roles, cured, foreign, promised, deeds, stopped
        )

    def _with_confinement(self, proof: Proof, wrong: Sequence[Finding]) -> Proof:
        """A patch is never run unconfined, so whether that would help can only be hinted at."""
        notes = [*proof.notes, self.lab.launch.confinement]
        failures = [f for f in wrong if f.source == TESTS] if self.lab.launch.confined else []
        if setting := next(filter(None, map(self._hindrances.setting_for, failures)), None):
            notes.append(f"If the change needs what the confinement keeps from it, see {setting}.")
        return proof.model_copy(update={"notes": tuple(notes)})

    async def _all_hindrances(self, trial: Trial) -> list[Hindrance]:
        earlier = {trial.shift.earlier.get(finding.id, finding.id) for finding in trial.shift.old}
        if not self.lab.knowledge:  # then the flaky ones have been seen to pass confined
            earlier -= set(trial.flaky)
        old = [finding for finding in trial.before.findings if finding.id in earlier]
        skipped = [
            Finding(source=TESTS, id=test, kind="test", code="skipped", message="")
            for test in trial.absent
        ]
        found = {each.test: each for each in await self._hindrances.among([*old, *skipped])}
        # A target matters whatever it runs.
        return list((found | {h.test: replace(h, touched=None) for h in self._stopped}).values())


def _may_be_about_tools(request: Request, before: Suite) -> bool:
    """They can be slow, so where only pytest's failures matter they wait until there is a patch."""
    if request.kind == "verify":
        return not before.results
    if request.targets or request.diagnostics:
        return bool(request.diagnostics) or any(t not in before.results for t in request.targets)
    return bool(request.goal) or not before.findings


def _let_go(trial: Trial, reading: guard.Reading) -> None:
    """With the user's say, a test may go or be skipped, where an edit to its file does that."""
    edited = {deed.path for deed in reading.deeds if deed.needs_consent}
    folders = {posixpath.dirname(path) or "." for path in edited}  # Go names tests by package
    trial.shift.lost = [
        finding
        for finding in trial.shift.lost
        if file_of(finding.id) not in (edited if finding.source == TESTS else edited | folders)
    ]


def _failure(findings: Sequence[Finding]) -> Validation:
    failing = [f for f in findings if f.source == TESTS and f.kind in ("test", "timeout")]
    reason = describe(findings)
    if len(failing) == len(findings):
        verb = "fails" if len(failing) == 1 else "fail"
        reason = f"{count(len(failing), 'test')} still {verb}: {reason}"
    hopeless = all(map(done_when.is_the_plans_fault, findings))
    return Validation(status="failure", reason=reason, retry=not hopeless, findings=tuple(findings))
