"""What a proof says that a patch changes. Every file and server here is the test's own."""

import os
import re
import socket
import sys
import textwrap
import zlib
from pathlib import Path

import pytest
import yaml
from lsprotocol import types

from greenloop.runner.confinement import confinement
from support.agreement import plain_pytest
from support.environment import PYTHON
from support.projects import GOOD

pytestmark = [
    pytest.mark.skipif(
        sys.platform != "linux" or not confinement().available,
        reason=f"needs fork, and confinement: {confinement().why_not}",
    ),
    # A search ends by itself when nothing new turns up, so no test here races the clock.
    pytest.mark.settings(behaviour_seconds=60),
]
CASES = yaml.safe_load(Path(__file__).with_name("behaviour.yaml").read_text("utf-8"))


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
def test_a_difference_is_shown_and_its_pin_passes_on_its_own_side_alone(sample, name):
    case = CASES["differences"][name]
    patch = patch_for(sample, case)
    report = sample.verify(patch)
    assert report["outcome"] == case.get("outcome", "verified")
    assert report["summary"].endswith("It also changes behaviour that no test pins.")
    shown = report["behaviour"]["differences"]
    assert any(case["shown"].items() <= each.items() for each in shown), shown
    assert not any(each["pinned"] for each in shown)

    run, before = report["run_id"], sample.read("test_shop.py")
    if "old" in case.get("pins", ()):
        assert sample.ask("pin", run, "--old", "--apply")["outcome"] == "passed"
        assert not plain_pytest(sample.root, PYTHON).is_red
        assert plain_pytest(sample.write(patch).root, PYTHON).is_red
    if "new" in case.get("pins", ()):
        sample.write({"shop.py": case["source"], "test_shop.py": before})
        report = sample.ask("pin", run, "--apply")
        assert (report["kind"], report["proof"]["evidence"]) == ("pin", "red_to_green")
        assert "no test pins" not in report["summary"]
        assert not plain_pytest(sample.root, PYTHON).is_red
        assert plain_pytest(sample.write({"shop.py": case["source"]}).root, PYTHON).is_red


def test_of_many_test_files_that_with_the_words_of_the_change_is_chosen(sample):
    # No search can guess a text with this checksum, so the call must come from the last file.
    text = "refund for order 7731"
    checksum = zlib.crc32(text.encode())
    source = f"""\
import zlib

def fee(text):
    return int(text.startswith("refund") and zlib.crc32(text.encode()) == {checksum})
"""
    for name, given in zip("abcdef", [*5 * ["sale"], text], strict=True):
        test = f"from shop import fee\n\ndef test_it():\n    assert fee({given!r}) < 9\n"
        sample.write({f"test_{name}.py": test})
    sample.write({"shop.py": source})
    behaviour = sample.verify({"shop.py": source.replace("return", "return 2 *")})["behaviour"]
    assert [each["call"] for each in behaviour["differences"]] == [f"fee({text!r})"]


def test_a_test_that_runs_the_changed_line_goes_before_those_that_only_come_near(sample):
    text = "order 7731"  # It shares no word with the change, and no search can guess it.
    source = f"""\
import zlib

def fee(text):
    if zlib.crc32(text.encode()) == {zlib.crc32(text.encode())}:
        return 1
    return 0
"""
    for name, given in zip("abcdef", [*5 * ["sale"], text], strict=True):
        test = f"from shop import fee\n\ndef test_it():\n    assert fee({given!r}) < 9\n"
        sample.write({f"test_{name}.py": test})
    sample.write({"shop.py": source})
    behaviour = sample.verify({"shop.py": source.replace("return 1", "return 2")})["behaviour"]
    assert [each["call"] for each in behaviour["differences"]] == [f"fee({text!r})"]


def test_refactorings_raise_no_alarm(sample):
    cases = CASES["refactorings"].values()
    tests = (f"def test_{n}(tmp_path):\n    {case['test']}\n" for n, case in enumerate(cases))
    sample.write({"test_shop.py": "\n".join(["from shop import *  # noqa: F403\n", *tests])})
    sample.write({"shop.py": "\n".join(case["source"] for case in cases)})
    patch = {"shop.py": "\n".join(case["source"].replace(*case["edit"]) for case in cases)}
    report = sample.verify(patch, "--same-behaviour")
    assert (report["outcome"], report["behaviour"]["differences"]) == ("verified", [])
    compared = {each["function"] for each in report["behaviour"]["compared"] if each["calls"]}
    assert compared == {"has_source", "stamp", "toss", "unique", "save", "pack"}
    assert "pack" not in [each["function"] for each in report["behaviour"]["not_compared"]]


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


def test_a_slip_in_new_code_is_shown_until_a_test_notices_it(sample):
    sample.ages(GOOD)
    tests = """
        from prices import discount


        def test_discount():
            assert (discount(3), discount(30)) == (0, 5)
        """
    source = "def discount(copies):\n    return 5 if copies >= 10 else 0\n"
    ran = sample.cli(
        "verify", "-", stdin=sample.diff({"prices.py": source, "test_prices.py": tests})
    )
    assert ran.status == 0
    assert "`>=` → `>` at prices.py:2 passes" in ran.out
    assert "discount(10) is 5, but is 0 with that slip" in ran.out

    # A test in another file notices it.
    edges = tests.replace("(3)", "(9)").replace("(30)", "(10)")
    report = sample.verify({"prices.py": source, "test_prices.py": tests, "test_z.py": edges})
    assert report["behaviour"]["slips"] > 0
    assert report["behaviour"]["survivors"] == []


def test_the_repair_takes_the_fix_that_changes_least_and_tells_it_from_the_other(sample):
    source = "def is_full(seats):\n    return seats == 9\n"
    tests = "from bus import is_full\n\n\ndef test_full():\n    assert is_full(10)\n"
    ran = sample.write({"bus.py": source, "test_bus.py": tests}).cli("fix")
    assert ran.status == 0
    assert "+    return seats == 10" in ran.out
    assert re.search(r"`==` → `!=` at bus.py:2 \(is_full\(.*but is \w+ with that one\)", ran.out)


def test_too_little_time_is_a_line_and_no_failure(sample, home):
    (home / "config.toml").write_text("behaviour_seconds = 0.01\n")
    report = sample.verify(patch_for(sample, CASES["differences"]["a boundary"]))
    assert (report["outcome"], report["behaviour"]["compared"]) == ("verified", [])
    assert "Raise behaviour_seconds" in report["behaviour"]["not_compared"][0]["reason"]
    assert report["behaviour"]["effects"]["tests"] == 1


def test_a_pin_is_written_in_the_style_of_its_file(sample):
    case = CASES["differences"]["an exception"]
    tests = (
        "import unittest\r\n\r\nimport shop\r\n\r\n\r\nclass TestHalf(unittest.TestCase):\r\n"
        "\tdef test_even(self):\r\n\t\tself.assertEqual(shop.half(4), 2)\r\n"
    )
    sample.write({"shop.py": case["source"], "test_shop.py": tests.encode()}).commit_all()
    sample.replace("shop.py", *case["edit"])
    run = sample.ask("verify", "--against", "HEAD")["run_id"]

    ran = sample.cli("pin", run, "--old", "--apply")
    assert ran.status == 1
    assert "restore it and pin it again" in ran.out
    assert sample.read("test_shop.py") == tests

    sample.git("checkout", "shop.py")
    assert sample.cli("pin", run, "--old", "--apply").status == 0
    assert sample.read("test_shop.py") == tests + (
        "\r\n\tdef test_half_raises_with_minus_1(self):\r\n"
        "\t\twith self.assertRaises(ValueError):\r\n\t\t\tshop.half(-1)\r\n"
    )
    ran = sample.cli("pin")
    assert ran.status == 2
    assert "shows no difference that is still to be pinned" in ran.out + ran.err


async def test_a_settled_save_gets_a_hint_that_can_be_pinned(sample, editors, home):
    # That is too short for the first look, so the hint comes of the search in the pause.
    (home / "config.toml").write_text("behaviour_seconds = 0.8\n")
    case = CASES["differences"]["a boundary"]
    patch_for(sample, case)
    editor = await editors(sample.commit_all().root, settings={"settleAfter": 0})
    editor.open("shop.py")
    editor.type("shop.py", *case["edit"])
    assert (await editor.save_and_check("shop.py"))["outcome"] == "passed"
    (hint,) = await editor.until(
        lambda: [m for m in editor.marks("shop.py") if "g(0)" in m.message]
    )
    assert (hint.severity, hint.range.start.line) == (types.DiagnosticSeverity.Warning, 0)
    assert "shipping(0) was 0, is now 495. No test pins that." in hint.message
    await editor.status("green")

    actions = await editor.actions("shop.py", 0)
    await editor.take(actions, "Pin the new behaviour of shipping(0) with a test")
    assert "+    assert shipping(0) == 495" in (await editor.verdict(kind="pin"))["diff"]

    editor.reconfigure(behaviourHints=False)
    await editor.until(lambda: not editor.marks("shop.py"))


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
