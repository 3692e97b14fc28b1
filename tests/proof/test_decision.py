"""The decision, on facts alone. The order of its rules matters: a worse fact beats a better one."""

from dataclasses import replace

import pytest

from greenloop.core.findings import TESTS, Finding
from greenloop.proof.comparison import Comparison
from greenloop.proof.confinement import Denial
from greenloop.proof.decision import Facts, decide
from greenloop.proof.evidence import Evidence
from greenloop.proof.guard import Objection
from greenloop.proof.matching import TestDiff as Diff
from greenloop.proof.red_to_green import RedToGreen
from greenloop.runner import results

TEST = "test_a.py::test_a"
PASSING = results.TestRun(results={TEST: results.TestResult(TEST, "passed", 0)})
NO_EVIDENCE = Facts(comparison=Comparison(after=PASSING))
FIXED = replace(NO_EVIDENCE, evidence=Evidence(red_to_green=RedToGreen(fixed=[TEST])))
BROKEN = Finding(source=TESTS, id="test_a.py::test_b", kind="test", message="assert 1 == 2")
CRASH = Finding(source=TESTS, id=TESTS, kind="crash", message="Segmentation fault")
HOOK = Finding(source="greenloop", id="conftest.py:1", kind="tampering", message="adds a hook")
CANNED = Objection("a.py", 1, "singles out 50", "vacuous")


def compared(after=PASSING, **diff):
    return {"comparison": Comparison(after=after, tests=Diff(**diff))}


def test_a_test_that_turns_green_is_evidence():
    proof = decide(FIXED)
    assert (proof.outcome, proof.evidence, proof.fixed) == ("verified", "red_to_green", (TEST,))


def test_passing_tests_alone_are_none():
    proof = decide(replace(NO_EVIDENCE, evidence=Evidence(not_run=["a.py:1"])))
    assert (proof.outcome, proof.evidence) == ("unproven", None)


@pytest.mark.parametrize(
    ("worse", "outcome", "reason"),
    [
        ({"refused": [HOOK], **compared(broken=[BROKEN])}, "rejected", "adds a hook"),
        (compared(broken=[BROKEN]), "failed", "test_b"),
        ({"unmet": [BROKEN]}, "failed", "test_b"),
        ({"denial": Denial("It was denied a server.")}, "blocked", "denied a server"),
        ({"not_old": [BROKEN]}, "failed", "test_b"),
        ({"objections": [CANNED]}, "unproven", "singles out 50"),
        (compared(old=[CRASH]), "unproven", "Segmentation fault"),
        (compared(after=replace(PASSING, leaks={"a"})), "unproven", "from your tree"),
    ],
)
def test_no_evidence_outweighs_what_is_against_a_patch(worse, outcome, reason):
    proof = decide(replace(FIXED, **worse))
    assert (proof.outcome, proof.evidence) == (outcome, None)
    assert reason in proof.reason


def test_an_old_failure_and_a_warning_are_listed_and_do_not_decide():
    warning = replace(CANNED, severity="warning")
    proof = decide(replace(FIXED, objections=[warning], **compared(old=[BROKEN])))
    assert (proof.outcome, proof.findings, proof.warnings) == (
        "verified",
        (BROKEN,),
        (str(warning),),
    )
