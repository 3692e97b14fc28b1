"""What a proof says of the responses, queries, rows, mail and logs that no test asserts."""

import json
import os
from pathlib import Path

import pytest
import yaml
from lsprotocol import types

from support.agents import send
from support.agreement import plain_pytest
from support.environment import PYTHON

# The search needs a fork, so this leaves just what Windows and macOS have.
pytestmark = pytest.mark.settings(fork=False)
APPLICATIONS = yaml.safe_load(Path(__file__).with_name("effects.yaml").read_text("utf-8"))


def edited(sample, name, edits):
    """Writes the application, and returns its files with some of its edits."""
    application = APPLICATIONS[name]
    files = dict(application["files"])
    sample.write(files)
    for path, old, new in application[edits]:
        assert old in files[path]
        files[path] = files[path].replace(old, new)
    return {path: text for path, text in files.items() if text != application["files"][path]}


def said_by(ran):
    return [line.strip() for line in ran.out.splitlines()]


@pytest.mark.parametrize("name", APPLICATIONS)
def test_each_regression_is_one_line_and_the_gravest_come_first(sample, name):
    patch, shown = edited(sample, name, "regressions"), APPLICATIONS[name]["shown"]
    verdict, *lines = said_by(sample.cli("verify", "-", stdin=sample.diff(patch)))
    assert verdict.startswith("verified") and verdict.endswith("behaviour that no test pins.")
    assert [line[: len(start)] for line, start in zip(lines, shown, strict=False)] == shown
    assert lines[len(shown)].startswith("Scope")


@pytest.mark.parametrize("name", APPLICATIONS)
def test_tokens_clocks_and_ids_raise_no_alarm_for_a_refactoring(sample, name):
    report = sample.verify(edited(sample, name, "refactoring"), "--same-behaviour")
    effects = report["behaviour"]["effects"]
    assert (report["outcome"], effects["differences"]) == ("verified", [])
    assert effects["tests"] > 0


@pytest.mark.parametrize("name", ["django", "flask", "starlette"])
def test_pins_are_in_the_frameworks_idiom_and_fail_on_the_other_side(sample, name):
    patch = edited(sample, name, "regressions")
    pinned = sample.ask("pin", sample.verify(patch)["run_id"], "--old", "--apply")
    assert pinned["outcome"] == "passed", json.dumps(pinned, indent=1)
    tests = [line.strip() for line in sample.read("test_shop.py").splitlines()]
    assert [each for each in APPLICATIONS[name]["pins"] if each not in tests] == []
    assert not plain_pytest(sample.root, PYTHON).is_red
    assert plain_pytest(sample.write(patch).root, PYTHON).is_red


def test_a_new_test_pins_what_it_names_and_hides_no_leak(sample):
    sample.write(files := APPLICATIONS["starlette"]["files"])
    source = files["shop.py"].replace('"name": user.name', '"name": user.name, "age": 7, "pin": 1')
    test = 'def test_age():\n    assert client.get("/users").json()[0]["age"] == 7\n'
    report = sample.verify({"shop.py": source, "test_shop.py": f"{files['test_shop.py']}\n{test}"})
    found = report["behaviour"]["effects"]["differences"]
    assert {each["part"][-1]: each["pinned"] for each in found} == {"age": True, "pin": False}


def test_a_secret_in_a_response_or_a_row_is_neither_shown_nor_stored(sample, home):
    secret = "Zq81/mfkT0=pLw3&xVb7"
    sample.write(files := APPLICATIONS["plain"]["files"]).write({"secrets.txt": f"key={secret}\n"})
    source = files["shop.py"].replace('"open"', 'open("secrets.txt").read()')
    ran = sample.cli("verify", "-", "--json", stdin=sample.diff({"shop.py": source}))
    assert [each["border"] for each in ran.json["behaviour"]["effects"]["differences"]] == [
        "column"
    ]
    stored = b"".join(each.read_bytes() for each in (home / "data").iterdir() if each.is_file())
    assert "mfkT0" not in ran.out and b"mfkT0" not in stored


def test_the_first_line_says_when_nothing_was_compared(sample):
    source = "def make():\n    return object()\n"
    test = "from shop import make\n\ndef test_it():\n    assert make()\n"
    sample.write({"shop.py": source, "test_shop.py": test})
    report = sample.verify({"shop.py": source.replace("object", "Exception")})
    assert report["summary"].endswith("Its behaviour could not be compared with the old.")


def test_an_agent_is_told_once_and_a_pull_request_has_it_in_its_summary(sample, tmp_path):
    patch = edited(sample, "starlette", "regressions")
    send(sample.commit_all(), "UserPromptSubmit")
    leak = APPLICATIONS["starlette"]["shown"][0]
    assert leak in send(sample.write(patch), "Stop")["reason"]
    assert leak in send(sample, "Stop")["systemMessage"]
    env = os.environ | {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    sample.cli("verify", "--against", "HEAD", "--github", env=env)
    assert "the response has a new field" in (tmp_path / "summary").read_text()


async def test_the_editor_hints_at_it_and_offers_to_pin_it(sample, editors):
    patch = edited(sample, "starlette", "regressions")
    editor = await editors(sample.commit_all().write(patch).root, settings={"settleAfter": 0})
    editor.open("shop.py")
    await editor.save_and_check("shop.py")
    hints = await editor.until(lambda: editor.diagnostics.get(editor.uri("shop.py")))
    hint = next(each for each in hints if "a new field" in each.message)
    assert hint.severity == types.DiagnosticSeverity.Warning
    actions = await editor.actions("shop.py", hint.range.start.line)
    await editor.take(actions, "Pin the new behaviour of GET /users")
    assert '"password_hash" in' in (await editor.verdict(kind="pin"))["diff"]
