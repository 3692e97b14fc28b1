"""Plays each YAML file beside this one through the command line, the real SDK and real pytest.

A scenario has `files` (by default the `ages` sample), the user's `settings`, a `command`, a
`script` for the stand-in model, and what to `expect`. In a script, `done` is a plain success, and
`{try: TEXT}` is a whole attempt that makes TEXT the sample's condition. Commands under `first` come
before `command`, each with the outcome that it must have; `RUN` stands for the latest run's id.
"""

import sys
from pathlib import Path

import pytest
import yaml

from greenloop.runner.confinement import confinement
from support.standin import DONE, call

SCENARIOS = sorted(Path(__file__).parent.glob("*.yaml"))
STATUS = {"verified": 0, "passed": 0, "planned": 0, "answered": 0, "error": 2}


def spelled_out(turns, source):
    for turn in turns:
        if turn == "done":
            yield DONE
        elif "try" in turn:
            content = source.replace("age > 18", turn["try"])
            yield from (call("write_file", path="ages.py", content=content), DONE)
        else:
            yield turn


@pytest.mark.parametrize("file", SCENARIOS, ids=lambda file: file.stem)
def test_scenario(file, sample, model, home, monkeypatch):
    scenario = yaml.safe_load(file.read_text("utf-8"))
    if scenario.get("needs_confinement") and not (
        sys.platform == "linux" and confinement().available
    ):
        pytest.skip(f"needs fork, and confinement: {confinement().why_not}")
    sample.ages().write(scenario.get("files", {}))
    (home / "config.toml").write_text(scenario.get("settings", ""))
    for name, value in scenario.get("env", {}).items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
    model.missing_models.update(scenario.get("missing_models", ()))
    model.plain_models.update(scenario.get("plain_models", ()))
    model.old_models.update(scenario.get("old_models", ()))
    for role, turns in scenario.get("script", {}).items():
        model.script(**{role: list(spelled_out(turns, sample.read("ages.py")))})
    latest = {}
    for step in scenario.get("first", ()):
        earlier = sample.ask(*(latest.get(word, word) for word in step["command"]))
        assert earlier["outcome"] == step["outcome"], earlier["summary"]
        assert all(step.get(where, "") in earlier[where] for where in ("diff", "summary"))
        latest = {"RUN": earlier["run_id"]}
    before = sample.contents()

    command = scenario.get("command", ["fix", "--executor", "claude"])
    ran = sample.cli(*(latest.get(word, word) for word in command), "--json")

    result, expect = ran.json, dict(scenario["expect"])
    assert result["outcome"] == expect.pop("outcome"), result["summary"]
    assert ran.status == STATUS.get(result["outcome"], 1)
    assert sample.contents() == before
    assert not any(model.turns.values()), "the script was not played to its end"
    attempts = [f"{a['executor']} {a['verdict'] or a['status']}" for a in result["attempts"]]
    assert attempts == expect.pop("attempts")
    for role, number in expect.pop("conversations", {}).items():
        assert len(model.openings(role)) == number
    for role, told in expect.pop("told", {}).items():
        for index, pieces in told.items():
            opening = model.openings(role)[index]
            assert all(piece in opening for piece in pieces), opening
    assert not any(piece in result["diff"] for piece in expect.pop("not_in_diff", ()))
    errors = [block["content"] for block in model.tool_results() if block["is_error"]]
    for piece, error in zip(expect.pop("tool_errors", ()), errors, strict=True):
        assert piece in error
    shown = {
        "summary": result["summary"],
        "diff": result["diff"],
        "message": result["message"],
        "answer": str(result["answer"]),
        "log": (home / "data" / "greenloop.log").read_text("utf-8"),
    }
    if "report" in expect:
        shown["report"] = sample.cli("show").out
    for where, pieces in expect.items():
        assert all(piece in shown[where] for piece in pieces), shown[where]
