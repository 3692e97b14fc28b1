"""What a proof says that a patch changes. Every file and server here is the test's own."""

import os
import socket
import sys
import textwrap
from pathlib import Path

import pytest
import yaml

from greenloop.runner.confinement import confinement

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not confinement().available,
    reason=f"needs fork, and confinement: {confinement().why_not}",
)
CASES = yaml.safe_load(Path(__file__).with_name("behaviour.yaml").read_text("utf-8"))


@pytest.fixture(autouse=True)
def plenty_of_time(home):
    """A search ends by itself when nothing new turns up, so no test here races the clock."""
    (home / "config.toml").write_text("behaviour_seconds = 60\n")


def patch_for(sample, case):
    tests = (
        f"from shop import *  # noqa: F403\n\n\ndef test_it(tmp_path):\n{indented(case['test'])}"
    )
    sample.write({"shop.py": case["source"], "test_shop.py": tests})
    old, new = case["edit"]
    assert old in case["source"]
    return {"shop.py": case["source"].replace(old, new)}


def indented(text):
    return textwrap.indent(text, "    ")


@pytest.mark.parametrize("name", CASES["differences"])
def test_a_difference_is_shown_with_its_call(sample, name):
    case = CASES["differences"][name]
    report = sample.verify(patch_for(sample, case))
    assert report["outcome"] == "verified"
    assert report["summary"].endswith("It also changes behaviour that no test pins.")
    shown = report["behaviour"]["differences"]
    assert any(case["shown"].items() <= each.items() for each in shown), shown
    assert not any(each["pinned"] for each in shown)


@pytest.mark.parametrize("name", CASES["refactorings"])
def test_a_refactoring_raises_no_alarm(sample, name):
    report = sample.verify(patch_for(sample, CASES["refactorings"][name]), "--same-behaviour")
    assert (report["outcome"], report["behaviour"]["differences"]) == ("verified", [])
    assert report["behaviour"]["compared"][0]["calls"] > 0


def test_same_behaviour_fails_with_the_call(sample):
    diff = sample.diff(patch_for(sample, CASES["differences"]["a boundary"]))
    ran = sample.cli("verify", "-", "--same-behaviour", stdin=diff)
    assert ran.status == 1
    assert "It was to keep the behaviour, but shipping(0) was 0, is now 495." in ran.out


def test_what_a_fixed_test_shows_is_pinned(sample):
    report = sample.ages().ask("fix")
    assert report["outcome"] == "verified"
    assert "no test pins" not in report["summary"]
    found = [(each["call"], each["pinned"]) for each in report["behaviour"]["differences"]]
    assert found == [("is_adult(18)", True)]


def test_too_little_time_is_a_line_and_no_failure(sample, home):
    (home / "config.toml").write_text("behaviour_seconds = 0.01\n")
    report = sample.verify(patch_for(sample, CASES["differences"]["a boundary"]))
    assert (report["outcome"], report["behaviour"]["compared"]) == ("verified", [])
    assert "Raise behaviour_seconds" in report["behaviour"]["not_compared"][0]["reason"]


def test_invented_inputs_reach_nothing_that_the_tests_may_reach(sample, home, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    (data / "orders").write_text("precious")
    opened = f"behaviour_seconds = 60\nallow_network = true\nallow_paths = [{str(data)!r}]\n"
    (home / "config.toml").write_text(opened)
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"""
            import contextlib
            import os
            import socket
            import subprocess


            def clean(level):
                with contextlib.suppress(OSError):
                    if level == 1:
                        os.remove({str(data / "orders")!r})
                    if level == 2:
                        socket.create_connection({server.getsockname()!r}).close()
                    if level == 3:
                        subprocess.run(["touch", {str(data / "spawned")!r}], check=False)
                return level + 0
            """
        case = {"source": source, "test": "assert clean(0) == 0", "edit": (" + 0", "")}
        report = sample.verify(patch_for(sample, case))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert os.listdir(data) == ["orders"]
    assert report["outcome"] == "verified"
    reasons = " ".join(each["reason"] for each in report["behaviour"]["not_compared"])
    assert "It connects" in reasons
    assert "It starts a program" in reasons
