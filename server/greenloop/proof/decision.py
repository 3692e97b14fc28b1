"""The last step of a proof: a table from the facts to an outcome. Nothing here does I/O."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from greenloop.core.behaviour import Behaviour
from greenloop.core.feedback import by_severity
from greenloop.core.findings import TESTS, Finding, consents_in
from greenloop.core.verdict import Judged, Proof
from greenloop.core.words import count, few, some
from greenloop.proof.comparison import Comparison
from greenloop.proof.denial import Denial
from greenloop.proof.done_when import Aims
from greenloop.proof.evidence import Evidence
from greenloop.proof.guard import Objection
from greenloop.runner.ids import covers


@dataclass(frozen=True)
class Facts:
    """All that the steps found out. A step that was not reached leaves its part empty."""

    objections: Sequence[Objection] = ()
    refused: Sequence[Finding] = ()  # The objections that the user has not allowed, or cannot.
    comparison: Comparison = field(default_factory=Comparison)
    aims: Aims = field(default_factory=Aims)
    unmet: Sequence[Finding] = ()
    evidence: Evidence = field(default_factory=Evidence)
    denial: Denial | None = None
    confinement_notes: Sequence[str] = ()
    not_old: Sequence[Finding] = ()  # These fail on both sides, and count all the same.
    never_began: Sequence[str] = ()  # On some side, these could not be collected or set up.
    untried_env_file: str = ""
    behaviour: Behaviour | None = None

    @property
    def against(self) -> list[Finding]:
        """All that rules the patch out, whatever the evidence for it."""
        if self.refused:
            return [*self.refused, *self.comparison.lost]
        return list(dict.fromkeys([*self.unmet, *self.comparison.regressions, *self.not_old]))

    @property
    def passed(self) -> int:
        return len(self.comparison.runs.after.passed) + self.comparison.runs.checkers.passed

    @property
    def fixed(self) -> list[str]:
        tests = [*self.evidence.red_to_green.fixed, *self.comparison.runs.checkers.fixed]
        return list(dict.fromkeys([*tests, *(finding.id for finding in self.aims.diagnostics)]))

    @property
    def untested(self) -> list[str]:
        """What a test could show and none does, unless another check has vouched for it."""
        evidence = self.evidence
        edits_tests = any(each.needs_consent for each in self.objections)
        if self.fixed and evidence.is_one_change and not edits_tests:
            return []
        mended = {finding.path for finding in self.aims.diagnostics}
        return [each.name for each in evidence.untested if each.path not in mended]


class Row(NamedTuple):
    applies: object
    outcome: Judged
    reason: str
    evidence: Literal["red_to_green", "tests_ran_change"] | None = None


_VACUOUS = "{} So passing tests are no evidence for it."
_CRASHES = "Nothing got worse, but the tests do not get through their run: {}"
_LEAKS = "The tests took {} from your tree, not from the sandbox."
_NEVER_BEGAN = (
    "{} fails, and cannot be collected or set up without the change, so it could hide a break. "
    "Mend that, or leave it out with pytest_args."
)
_UNTRIED = (
    "The tests took their variables from {} as it is on disk, and not as the patch leaves it. "
    "Make that edit first."
)
_ONLY_IN_CWD = (
    "With the change, only `python -m pytest` can import {}, and `pytest` cannot. Move it, or add "
    "its folder to pytest's `pythonpath`."
)
_UNKNOWN = "Nothing got worse, but none of our checks reports {}, so we cannot show it is gone."
_PASSES_ANYWAY = "{} passes without the change too, so it is no evidence for it."
_FLAKY = "{} passes and fails on the same files, so it proves nothing."
_NOT_PYTHON = (
    "Nothing got worse and {}, but only Python's tests can be seen to run a change. "
    "Add a test that fails without it."
)
_NONE_PASSED = "No test passed ({}). Add a test that runs the change."
_ONLY_NEW_TESTS = "The new tests pass without the change too, and no other test runs it."
_UNTESTED = "Nothing got worse, but no passing test ran {}. Add a test that does."
_STILL_USED = "Nothing got worse, but the patch removes {}."
_MOST_NAMED = 8  # In the verdict's first line. The notes name all.
_NOT_RUN = "Nothing got worse, but no passing test ran the change. Add a test that does."


def _table(facts: Facts) -> list[Row]:
    """The first row that applies decides."""
    against, evidence, diff = facts.against, facts.evidence, facts.comparison.tests
    after = facts.comparison.runs.after
    vacuous = [each for each in facts.objections if each.severity == "vacuous"]
    crashes = [finding for finding in diff.old if finding.kind == "crash"]
    before = facts.comparison.runs.before
    only_in_cwd = sorted(after.found_in_cwd) if before.passed and not before.found_in_cwd else []
    unknown = [repr(finding.message) for finding in facts.aims.unknown_diagnostics]
    new_tests, turned = facts.aims.new_tests, evidence.red_to_green
    new_test_turned = any(covers(name, test) for name in new_tests for test in turned.fixed)
    untested, is_python = facts.untested, evidence.ran or evidence.not_run
    passing = f"{facts.passed:,} {'test passes' if facts.passed == 1 else 'tests pass'}"
    none_passed = _NONE_PASSED.format(after.tally())
    went_green = f"{few(facts.fixed)} went from red to green; {passing}.{_limits(facts)}"
    ran_change = f"Passing tests ran the change; {passing}.{_limits(facts)}"
    nothing_to_show = f"Nothing that a test could show, and nothing got worse; {passing}."
    nothing_to_show += "".join(f" {each}" for each in _omissions(evidence, _MOST_NAMED))
    return [
        Row(any(finding.is_an_objection for finding in against), "rejected", describe(against)),
        Row(against, "failed", describe(against)),
        Row(facts.denial, "blocked", facts.denial.reason if facts.denial else ""),
        Row(vacuous, "unproven", _VACUOUS.format(_first(vacuous))),
        Row(crashes, "unproven", _CRASHES.format(_first(crashes))),
        Row(after.leaks, "unproven", _LEAKS.format(some(sorted(after.leaks)))),
        Row(facts.never_began, "unproven", _NEVER_BEGAN.format(some(facts.never_began))),
        Row(facts.untried_env_file, "unproven", _UNTRIED.format(facts.untried_env_file)),
        Row(only_in_cwd, "unproven", _ONLY_IN_CWD.format(some(only_in_cwd))),
        Row(unknown, "unproven", _UNKNOWN.format(_first(unknown))),
        Row(new_tests and not new_test_turned, "unproven", _PASSES_ANYWAY.format(some(new_tests))),
        Row(evidence.still_used, "unproven", _STILL_USED.format("; ".join(evidence.still_used))),
        Row(turned.flaky and not facts.fixed, "unproven", _FLAKY.format(some(turned.flaky))),
        Row(untested and not facts.passed, "unproven", none_passed),
        Row(untested, "unproven", _UNTESTED.format(some(untested, _MOST_NAMED))),
        Row(facts.fixed, "verified", went_green, "red_to_green"),
        Row(evidence.tests_ran_change, "verified", ran_change, "tests_ran_change"),
        Row(evidence.has_nothing_to_show, "passed", nothing_to_show + _limits(facts)),
        Row(not is_python, "unproven", _NOT_PYTHON.format(passing)),
        Row(not after.passed, "unproven", none_passed),
        Row(diff.added, "unproven", _ONLY_NEW_TESTS),
        Row(True, "unproven", _NOT_RUN),
    ]


def _can_be_mended(facts: Facts) -> bool:
    """No test would help where the set-up is at fault, or where pytest cannot run the code."""
    evidence, runs = facts.evidence, facts.comparison.runs
    if runs.after.leaks or any(each.kind == "crash" for each in facts.comparison.tests.old):
        return False
    if facts.never_began:
        return False
    is_vacuous = any(each.severity == "vacuous" for each in facts.objections)
    return bool(is_vacuous or evidence.a_test_would_help or evidence.still_used)


def _limits(facts: Facts) -> str:
    """Where a proof is less than whole, its first line says so."""
    runs, ran, not_run = facts.comparison.runs, facts.evidence.ran, facts.evidence.not_run
    limits = ""
    if not_run:
        limits += f" {len(ran):,} of {count(len(ran) + len(not_run), 'changed line')} ran."
    if old := [
        each for each in facts.comparison.tests.old if each.id not in facts.comparison.flaky
    ]:
        limits += f" {count(len(old), 'old failure')} {'remains' if len(old) == 1 else 'remain'}."
    if left := facts.aims.given_up:
        limits += (
            f" {count(left, 'diagnostic')} with no safe fix {'is' if left == 1 else 'are'} left."
        )
    if runs.selected is not None:
        limits += f" Only the likely tests ran: {len(runs.after.results):,} of {runs.total:,}."
    return limits


def _about_behaviour(facts: Facts) -> str:
    behaviour = facts.behaviour or Behaviour()
    if behaviour.new_tests:
        return f" {behaviour.new_tests.in_brief}"
    if behaviour.unpinned:
        return " It also changes behaviour that no test pins."
    if behaviour.is_uncompared:
        return " Its behaviour could not be compared with the old."
    return ""


def _omissions(evidence: Evidence, most: int) -> list[str]:
    sentences = []
    if evidence.not_covered:
        sentences.append(f"No check covers {some(evidence.not_covered, most)}.")
    if evidence.applied:
        sentences.append(f"A throwaway database took {some(evidence.applied, most)}.")
    if evidence.public_names_gone:
        sentences.append(f"Public names that are gone: {some(evidence.public_names_gone, most)}.")
    return sentences


def decide(facts: Facts) -> Proof:
    row = next(row for row in _table(facts) if row.applies)
    comparison, evidence = facts.comparison, facts.evidence
    checkers, listed = comparison.runs.checkers, {finding.id for finding in facts.against}
    flaky = [*comparison.flaky, *evidence.red_to_green.flaky]
    old = (finding for finding in comparison.tests.old if finding.id not in listed)
    proof = Proof(
        outcome=row.outcome,
        reason=row.reason,
        scope=comparison.runs.scope,
        passed=facts.passed,
        flaky=tuple(flaky),
        notes=(*map(_order_note, comparison.order_dependent), *facts.confinement_notes),
        findings=(*by_severity(facts.against), *old),
        behaviour=facts.behaviour,
        needs=facts.denial.needs if facts.denial and row.outcome == "blocked" else (),
    )
    if not proof.holds:
        return proof
    omissions = _omissions(evidence, sys.maxsize)
    if len(facts.untested) > _MOST_NAMED:
        omissions.append(f"No passing test ran {', '.join(facts.untested)}.")
    allowed = [str(each) for each in facts.objections if each.needs_consent]
    allowed += (item.message for item in consents_in(comparison.allowed_losses))
    details = {
        "reason": row.reason + _about_behaviour(facts),
        "evidence": row.evidence,
        "can_be_mended": row.outcome == "unproven" and _can_be_mended(facts),
        "fixed": tuple(facts.fixed),
        "lines_run": tuple(evidence.ran),
        "lines_not_run": tuple(evidence.not_run),
        "warnings": tuple(str(o) for o in facts.objections if o.severity in ("vacuous", "warning")),
        "notes": (
            *(sentence for sentence in omissions if sentence not in row.reason),
            *(f"Allowed by you: {each}" for each in allowed),
            *(str(each) for each in facts.objections if each.severity == "note"),
            *map(_order_note, evidence.red_to_green.order_dependent),
            *checkers.notes,
            *facts.confinement_notes,
        ),
    }
    return proof.model_copy(update=details)


def describe(findings: Sequence[Finding]) -> str:
    """The most severe finding, and how many more there are."""
    if not findings:
        return ""
    first = by_severity(findings)[0]
    more = f" (and {len(findings) - 1} more)" if len(findings) > 1 else ""
    if first.is_an_objection or first.kind == "unmet":
        place = f"{first.path}:{first.line}: " if first.path and first.source != TESTS else ""
        return f"{place}{first.message}{more}"
    return f"{first}{more}"


def _first(things: Sequence[object]) -> str:
    return str(things[0]) if things else ""


def _order_note(test: str) -> str:
    return f"{test} depends on the order of the tests: alone, it ends otherwise."
