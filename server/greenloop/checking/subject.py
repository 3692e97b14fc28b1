"""The files of one check, what is to judge them, and the verdict that follows from all of that."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from greenloop.checkers.checker import Checker
from greenloop.checkers.checker_set import CheckerSet
from greenloop.checking import verdict
from greenloop.checking.state import CheckRequest
from greenloop.checking.tester import Tester
from greenloop.core.access import grants_for, needs_in, question_about
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import Finding
from greenloop.core.verdict import CheckResult
from greenloop.runner.dependencies import require_dependencies
from greenloop.runner.launch import Setup
from greenloop.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class Subject:
    request: CheckRequest
    snapshot: Snapshot
    setup: Setup
    tester: Tester
    checkers: CheckerSet
    unsaved: list[str]  # The editor's text stands in for these.
    left_out: list[str]  # The disk's text stands in for these, though the editor has another.
    gone: Set[str]  # The files that the user has lately deleted.

    @property
    def can_be_confirmed(self) -> bool:
        return self.tester.confirms_later and not self.request.names

    def is_alike(self, other: "Subject") -> bool:
        return self.tester is other.tester and self.snapshot.digest == other.snapshot.digest

    def due_checkers(self, are_all_wanted: bool = False) -> list[Checker]:
        """A named test runs for its own sake. A named path goes to the checkers that read it."""
        due, snapshot = self.checkers.installed, self.snapshot
        if not are_all_wanted:
            due = [each for each in due if each.on_save and not self.checkers.known(each, snapshot)]
        if names := self.request.names:
            paths = [path for path in snapshot.entries if verdict.is_named(path, names)]
            due = [each for each in due if any(map(each.reads, paths))]
        return due

    async def completed(self, result: CheckResult, pending: Sequence[Checker]) -> CheckResult:
        """Adds what the other checkers have found, and what the user must know about the files."""
        if self.checkers.installed or self.checkers.missing:
            result = self._with_checkers(result, pending)
        if result.findings:
            failed = self.tester.results.run.about(result.findings)
            try:
                await require_dependencies(failed, self.setup.interpreter, self.snapshot, self.gone)
            except GreenloopError as error:  # The other findings stand.
                update = {"outcome": "error", "summary": str(error), "remedies": error.remedies}
                result = result.model_copy(update=update)
        return verdict.resting_on(result, self.unsaved, self.left_out)

    def _with_checkers(self, result: CheckResult, pending: Sequence[Checker]) -> CheckResult:
        """Until a checker has run again, what it last said of the unchanged files stands."""
        checkers, names = self.checkers, self.request.names
        found: list[Finding] = []
        scopes, passed, denied = [], 0, {}
        for checker in checkers.installed:
            if report := checkers.known(checker, self.snapshot):
                found += report.findings
                passed += len(report.passed)
                if report.needs:
                    denied[f"The check {checker}"] = report.needs
                scopes.append(checker.scope(report))
            elif latest := checkers.latest(checker):
                entries, report = latest
                moved = self.snapshot.entries.differences(entries)
                diagnostics = (each for each in report.findings if each.kind == "diagnostic")
                found += (each for each in diagnostics if each.path not in moved)
        scopes += [f"{checker} is still running" for checker in pending]
        scopes += [f"{checker} is not installed" for checker in checkers.missing]
        if result.total or not scopes:
            scopes.insert(0, result.scope)
        placed = (each for each in found if names and each.path)
        others = dict.fromkeys(each for each in placed if not verdict.is_named(each.path, names))
        update = {
            "scope": "; ".join(scopes),
            "findings": (*result.findings, *(each for each in found if each not in others)),
            "others": (*result.others, *others),
            "pending": tuple(map(str, pending)),
            "passed": result.passed + passed,
        }
        if denied:
            needs = (*result.needs, *needs_in(denied))
            question = result.question or question_about(denied)
            update |= {"outcome": "blocked", "summary": question, "question": question}
            update |= {"needs": needs, "remedies": grants_for(needs), "settled": False}
        works = result.outcome == "passed" or (passed > 0 and not (result.total or result.needs))
        return verdict.concluded(result.model_copy(update=update), works and not denied)
