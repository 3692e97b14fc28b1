"""Calls that a model proposes, and inputs that are kept. A script proves only the plumbing."""

import pytest

from greenloop.runner.confinement import confinement
from support.standin import DONE, call, edit, plan

pytestmark = [
    pytest.mark.skipif(confinement().tool != "namespaces", reason="needs user namespaces"),
    pytest.mark.settings(behaviour_seconds=60),
]
SOURCE = """
import zlib

def fee(code):
    return 0 if zlib.crc32(code.encode()) == {} else 5
"""
# No search will come upon the word with this checksum.
OLD, NEW = SOURCE.format("2964457641 + 0"), SOURCE.format("2964457641 + 1")
TEST = "from shop import fee\n\ndef test_fee():\n    assert fee(__name__) == 5\n"
MISS, HIT = (f"from shop import fee\nfee('{word}')" for word in ("plain", "sesame"))
SHOWN = ["fee('sesame')", "0", "5"]


@pytest.fixture(autouse=True)
def shop(sample):
    sample.write({"shop.py": OLD, "test_shop.py": TEST})


def shown_by(report):
    found = report["behaviour"]["differences"]
    return [each[key] for each in found for key in ("call", "before", "after")]


def test_a_model_is_told_what_each_try_gave_and_only_what_is_seen_again_is_shown(sample, model):
    by_chance = "import os, shop\n(shop.fee('b'), os.getpid())"
    private = "import shop\n(shop.fee('c'), shop.fee.__code__.co_consts)"
    tries = call("compare", calls=[MISS, by_chance, private]), call("compare", calls=[HIT])
    model.script(proposer=[*tries, {"answer": {"finished": True}}])
    report = sample.verify({"shop.py": NEW}, "--propose")
    assert "+ 1 else 5" in model.openings("proposer")[0]
    assert model.tool_results()[0]["content"].startswith("fee('plain')\n  same: 5")
    assert (report["outcome"], shown_by(report)) == ("verified", SHOWN)

    asked = len(model.requests)
    assert shown_by(sample.verify({"shop.py": NEW})) == SHOWN
    assert len(model.requests) == asked


def test_what_the_reviewer_finds_is_in_the_runs_proof(sample, model):
    approval = {"answer": {"approved": True, "reason": "It was asked for."}}
    model.script(
        planner=[plan("shop.py")],
        executor=[edit("shop.py", "+ 0", "+ 1"), DONE],
        reviewer=[call("compare", calls=[HIT]), approval],
    )
    report = sample.ask("run", "Change the word")
    assert (report["outcome"], shown_by(report)) == ("verified", SHOWN)


def test_proposing_without_a_key_is_refused_at_once(sample):
    assert "needs its key" in sample.verify({"shop.py": NEW}, "--propose")["summary"]
