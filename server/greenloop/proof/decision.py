"""The last step of a proof: from the facts to an outcome. Nothing here does I/O."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenloop.core.behaviour import Behaviour
from greenloop.core.feedback import by_severity
from greenloop.core.findings import TESTS, Finding, consents_in
from greenloop.core.verdict import Judged, Proof
from greenloop.core.words import count, few, some
from greenloop.proof.comparison import Comparison
from greenloop.proof.confinement import Denial
from greenloop.proof.done_when import Aims
from greenloop.proof.evidence import Evidence
from greenloop.proof.guard import Objection

_MOST_NAMED = 8  # In the verdict's first line. The notes name all.
_NONE_PASSED = "No test passed ({}). Add a test that runs the change."
_UNTESTED = "Nothing got worse, but no passing test ran {}. Add a test that does."


@dataclass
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
    never_began: Sequence[Finding] = ()  # On some side, these could not be collected or set up.
    untried_env_file: str = ""
    behaviour: Behaviour | None = None

    @property
    def against(self) -> list[Finding]:
        """All that rules the patch out, whatever the evidence for it."""
        if self.refused:
            return [*self.refused, *self.comparison.lost]
        return list(dict.fromkeys([*self.unmet, *self.comparison.regressions, *self.not_old]))

    @property
    def vacuous(self) -> list[Objection]:
        return [each for each in self.objections if each.severity == "vacuous"]

    @property
    def crashes(self) -> list[Finding]:
        return [each for each in self.comparison.tests.old if each.kind == "crash"]

    @property
    def passed(self) -> int:
        return len(self.comparison.after.passed) + self.comparison.checkers.passed

    @property
    def fixed(self) -> list[str]:
        tests = [*self.evidence.red_to_green.fixed, *self.comparison.checkers.fixed]
        return list(dict.fromkeys([*tests, *(finding.id for finding in self.aims.diagnostics)]))

    @property
    def untested(self) -> list[str]:
        """What a test could show and none does, unless another check has vouched for it."""
        evidence = self.evidence
        edits_tests = any(each.needs_consent for each in self.objections)
        if self.fixed and evidence.is_one_change and not edits_tests:
            return []
        mended = {finding.path for finding in self.aims.diagnostics}
        return [name for path, name in evidence.untested if path not in mended]


def _judge(facts: Facts) -> tuple[Judged, str]:
    """The first rule that applies decides, so a worse fact beats a better one."""
    if against := facts.against:
        is_objected_to = any(finding.is_an_objection for finding in against)
        return "rejected" if is_objected_to else "failed", describe(against)
    if facts.denial:
        return "blocked", facts.denial.reason
    if why := _why_the_tests_cannot_tell(facts) or _what_is_not_shown(facts):
        return "unproven", why

    evidence, after = facts.evidence, facts.comparison.after
    passing = f"{facts.passed:,} {'test passes' if facts.passed == 1 else 'tests pass'}"
    if facts.fixed:
        return "verified", f"{few(facts.fixed)} went from red to green; {passing}.{_limits(facts)}"
    if evidence.tests_ran_change:
        return "verified", f"Passing tests ran the change; {passing}.{_limits(facts)}"
    if evidence.has_nothing_to_show:
        first = f"Nothing that a test could show, and nothing got worse; {passing}."
        return "passed", " ".join([first, *_omissions(evidence, _MOST_NAMED)]) + _limits(facts)
    if not (evidence.ran or evidence.not_run):
        return "unproven", (
            f"Nothing got worse and {passing}, but only Python's tests can be seen to run a "
            "change. Add a test that fails without it."
        )
    if not after.passed:
        return "unproven", _NONE_PASSED.format(after.tally())
    if facts.comparison.tests.added:
        return "unproven", "The new tests pass without the change too, and no other test runs it."
    return "unproven", _UNTESTED.format("the change")


def _why_the_tests_cannot_tell(facts: Facts) -> str:
    before, after = facts.comparison.before, facts.comparison.after
    if facts.vacuous:
        return f"{facts.vacuous[0]} So passing tests are no evidence for it."
    if facts.crashes:
        return f"Nothing got worse, but the tests do not get through their run: {facts.crashes[0]}"
    if after.leaks:
        return f"The tests took {some(sorted(after.leaks))} from your tree, not from the sandbox."
    if tests := [each.id for each in facts.never_began]:
        return (
            f"{some(tests)} fails, and cannot be collected or set up without the change, so it "
            "could hide a break. Mend that, or leave it out with pytest_args."
        )
    if facts.untried_env_file:
        return (
            f"The tests took their variables from {facts.untried_env_file} as it is on disk, and "
            "not as the patch leaves it. Make that edit first."
        )
    if after.found_in_cwd and before.passed and not before.found_in_cwd:
        modules = some(sorted(after.found_in_cwd))
        return (
            f"With the change, only `python -m pytest` can import {modules}, and `pytest` cannot. "
            "Move it, or add its folder to pytest's `pythonpath`."
        )
    return ""


def _what_is_not_shown(facts: Facts) -> str:
    aims, evidence, turned = facts.aims, facts.evidence, facts.evidence.red_to_green
    if aims.unknown_diagnostics:
        return (
            "Nothing got worse, but none of our checks reports "
            f"{aims.unknown_diagnostics[0].message!r}, so we cannot show it is gone."
        )
    if aims.new_tests and not turned.has_any_of(aims.new_tests):
        return f"{some(aims.new_tests)} passes without the change too, so it is no evidence for it."
    if evidence.still_used:
        return f"Nothing got worse, but the patch removes {'; '.join(evidence.still_used)}."
    if turned.flaky and not facts.fixed:
        return f"{some(turned.flaky)} passes and fails on the same files, so it proves nothing."
    if facts.untested and not facts.passed:
        return _NONE_PASSED.format(facts.comparison.after.tally())
    return _UNTESTED.format(some(facts.untested, _MOST_NAMED)) if facts.untested else ""


def _can_be_mended(facts: Facts) -> bool:
    """No test would help where the set-up is at fault, or where pytest cannot run the code."""
    if facts.comparison.after.leaks or facts.crashes or facts.never_began:
        return False
    return bool(facts.vacuous or facts.evidence.a_test_would_help or facts.evidence.still_used)


def _limits(facts: Facts) -> str:
    """Where a proof is less than whole, its first line says so."""
    comparison, ran, not_run = facts.comparison, facts.evidence.ran, facts.evidence.not_run
    limits = ""
    if not_run:
        limits += f" {len(ran):,} of {count(len(ran) + len(not_run), 'changed line')} ran."
    if old := comparison.old_failures:
        limits += f" {count(len(old), 'old failure')} {'remains' if len(old) == 1 else 'remain'}."
    if left := facts.aims.given_up:
        verb = "is" if left == 1 else "are"
        limits += f" {count(left, 'diagnostic')} with no safe fix {verb} left."
    if comparison.selected is not None:
        likely = len(comparison.after.results)
        limits += f" Only the likely tests ran: {likely:,} of {comparison.total:,}."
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
    outcome, reason = _judge(facts)
    comparison, evidence = facts.comparison, facts.evidence
    listed = {finding.id for finding in facts.against}
    old = (finding for finding in comparison.tests.old if finding.id not in listed)
    proof = Proof(
        outcome=outcome,
        reason=reason,
        scope=comparison.scope,
        passed=facts.passed,
        flaky=(*comparison.flaky, *evidence.red_to_green.flaky),
        notes=(*map(_order_note, comparison.order_dependent), *facts.confinement_notes),
        findings=(*by_severity(facts.against), *old),
        behaviour=facts.behaviour,
        needs=facts.denial.needs if facts.denial and outcome == "blocked" else (),
    )
    if not proof.holds:
        return proof
    omissions = _omissions(evidence, sys.maxsize)
    if len(facts.untested) > _MOST_NAMED:
        omissions.append(f"No passing test ran {', '.join(facts.untested)}.")
    allowed = [str(each) for each in facts.objections if each.needs_consent]
    allowed += (item.message for item in consents_in(comparison.allowed_losses))
    kind_of_evidence = "red_to_green" if facts.fixed else "tests_ran_change"
    details = {
        "reason": reason + _about_behaviour(facts),
        "evidence": kind_of_evidence if outcome == "verified" else None,
        "can_be_mended": outcome == "unproven" and _can_be_mended(facts),
        "fixed": tuple(facts.fixed),
        "lines_run": tuple(evidence.ran),
        "lines_not_run": tuple(evidence.not_run),
        "warnings": tuple(str(o) for o in facts.objections if o.severity in ("vacuous", "warning")),
        "notes": (
            *(sentence for sentence in omissions if sentence not in reason),
            *(f"Allowed by you: {each}" for each in allowed),
            *(str(each) for each in facts.objections if each.severity == "note"),
            *map(_order_note, evidence.red_to_green.order_dependent),
            *comparison.checkers.notes,
            *facts.confinement_notes,
        ),
    }
    return proof.model_copy(update=details)


def describe(findings: Sequence[Finding]) -> str:
    """The most severe finding, and how many more there are."""
    first = by_severity(findings)[0]
    more = f" (and {len(findings) - 1} more)" if len(findings) > 1 else ""
    if first.is_an_objection or first.kind == "unmet":
        place = f"{first.path}:{first.line}: " if first.path and first.source != TESTS else ""
        return f"{place}{first.message}{more}"
    return f"{first}{more}"


def _order_note(test: str) -> str:
    return f"{test} depends on the order of the tests: alone, it ends otherwise."
