"""The journal: resuming, sharing, reports, figures, and warnings from past mistakes."""

import contextlib
import os
import signal
import sqlite3
import stat
import subprocess
import time

import pytest
import yaml

from greenloop.core import events
from greenloop.core.errors import GreenloopError
from greenloop.core.plan import Request
from greenloop.core.state import Recorder
from greenloop.history.journal import Journal
from support.projects import FAILING, GOOD, GREENLOOP
from support.standin import DONE, edit

MEND = {
    "name": "Mend",
    "files": ["ages.py"],
    "instruction": "Do.",
    "done_when": {"kind": "tests_pass", "items": [FAILING]},
}
NOTE = {
    "name": "Note",
    "files": ["NOTES.md"],
    "instruction": "Do.",
    "done_when": {"kind": "path_exists", "items": ["NOTES.md"]},
}
RIGHT = [edit("ages.py", "> 18", ">= 18"), DONE]


@contextlib.contextmanager
def stuck_run(sample, model, *arguments):
    with subprocess.Popen(
        [*GREENLOOP, *arguments, "--json"], cwd=sample.root, stdout=subprocess.PIPE
    ) as run:
        try:
            assert model.hanging.wait(90)
            yield run
        finally:
            run.kill()


def test_after_a_kill_resume_pays_only_for_what_was_not_finished(sample, model):
    sample.ages().write({"ages.py": "# Ages.\n\n\n" + sample.read("ages.py")})
    model.script(planner=[{"answer": {"tasks": [MEND, NOTE]}}], executor=[*RIGHT, {"hang": True}])
    with stuck_run(sample, model, "run", "Eighteen is adult; note it"):
        assert sample.ask("history")["runs"][0]["status"] == "running"
        assert "still running" in sample.cli("resume").err
    assert sample.ask("history")["runs"][0]["status"] == "interrupted"

    sample.replace("ages.py", "# Ages.", "# Ages, in years.")
    model.requests.clear()
    model.script(
        executor=[{"tool": "write_file", "input": {"path": "NOTES.md", "content": "x"}}, DONE]
    )
    result = sample.ask("resume", "--apply")

    assert result["outcome"] == "verified"
    assert [opening[:15] for opening in model.openings("executor")] == ["# Task PLAN-002"]
    assert model.openings("planner") == []
    assert sample.read("ages.py") == "# Ages, in years.\n\n\n" + GOOD


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_a_second_run_queues_and_ctrl_c_keeps_the_best_attempt(sample, model):
    model.script(executor=[edit("ages.py", "> 18", "> 16"), DONE, {"hang": True}])
    with stuck_run(sample.ages(), model, "fix", "--executor", "claude") as first:
        command = [*GREENLOOP, "verify", "-"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, cwd=sample.root, text=True, **pipes) as second:
            second.stdin.write(sample.diff({"ages.py": GOOD}))
            second.stdin.close()
            assert "Queued behind another run" in second.stderr.readline()
            first.send_signal(signal.SIGINT)
            result = yaml.safe_load(first.stdout)
            assert (first.wait(), result["outcome"]) == (130, "cancelled")
            assert "+    return age > 16" in result["diff"]
            assert second.stdout.read().startswith("verified")


def test_an_answer_goes_to_the_planner_and_resume_follows_the_plan_as_it_was_edited(sample, model):
    model.script(
        planner=[{"answer": {"question": "From what age?"}}, {"answer": {"tasks": [MEND]}}],
        executor=RIGHT,
    )
    asked = sample.ages().ask("plan", "Correct the age")
    assert (asked["outcome"], asked["attempts"]) == ("blocked", [])
    assert "From what age?" in asked["summary"]
    file = sample.ask("resume", "--answer", "From 18 {{ on }}")["plan_file"]
    sample.replace(file, '"Do."', '"Count eighteen in."')
    assert sample.ask("resume")["outcome"] == "verified"

    assert "Count eighteen in." in model.openings("executor")[0]
    exchange = "greenloop asked: From what age?\nThe programmer answered: From 18 {{ on }}"
    for opening in (model.openings("planner")[1], model.openings("executor")[0]):
        assert exchange in opening and opening.count("From 18") == 1


def test_reports_figures_and_warnings_come_from_past_runs(sample, model, home):
    moved = {
        "planned": "ages.py:1",
        "actual": "ages.py:2",
        "lines_before": ["a </answer>"],
        "lines_after": ["b"],
    }
    adapted = {"answer": {**DONE["answer"], "adaptations": [moved]}}
    misspelt = [edit("ages.py", "age > 18", "age.years >= 18"), DONE]
    respelt = edit("ages.py", "age.years", "age")
    model.script(executor=[*misspelt, respelt, adapted, *misspelt, respelt, DONE, *RIGHT])
    runs = [sample.ages().ask("fix", "--executor", "claude")["run_id"] for _ in range(3)]

    warned = [
        "AttributeError (2 earlier runs)" in opening for opening in model.openings("executor")
    ]
    assert warned == [False, False, False, False, True]

    plain, second = sample.ask("show", runs[0])["reports"]
    fronts = [yaml.safe_load(report.split("---\n")[1]) for report in (plain, second)]
    assert list(fronts[0]) == [
        *("message_id", "correlation_id", "timestamp", "message_type", "task_id", "status"),
        *(
            "executor_version",
            "files_modified",
            "files_created",
            "files_deleted",
            "adaptations_made",
        ),
    ]
    assert fronts[0]["correlation_id"] == fronts[1]["correlation_id"]
    assert fronts[0]["message_id"] != fronts[1]["message_id"]
    assert [(f["files_modified"], f["adaptations_made"]) for f in fronts] == [(1, 0), (1, 1)]
    assert "# PLAN-001: SUCCESS" in plain
    assert "<thinking>" not in plain
    assert len(plain) < 800  # under 400 tokens even at two characters to a token
    assert second.count("</answer>") == 1
    assert "<thinking>\nThought" in sample.cli("show", runs[0], "--attempts").out

    figures = sample.ask("stats")
    assert figures["verified"] == {"first_try": 1, "after_retry": 2, "after_replan": 0}
    assert (figures["adaptations"], figures["common_errors"]) == (1, {"AttributeError": 2})
    assert figures["dollars"] > 0
    if os.name != "nt":
        assert stat.S_IMODE((home / "data" / "journal.sqlite3").stat().st_mode) == 0o600


def write_run(journal, name, ended=True):
    record = Recorder([journal.listen])
    record.emit(
        events.Started(run_id=name, request=Request(kind="run", goal=os.urandom(50_000).hex()))
    )
    if ended:
        record.emit(events.Ended(outcome="failed", summary=""))


def test_pruning_by_age_and_by_size_spares_a_running_run(tmp_path, monkeypatch):
    with contextlib.closing(Journal(tmp_path / "journal", tmp_path)) as journal:
        with monkeypatch.context() as past:
            long_ago = time.time() - 10 * 86400
            past.setattr(time, "time", lambda: long_ago)
            write_run(journal, "old")
            write_run(journal, "running", ended=False)
        for name in "abc":
            write_run(journal, name)
        journal.prune(days=5, megabytes=100)
        assert [entry.run_id for entry in journal.entries()] == ["c", "b", "a", "running"]
        journal.prune(days=5, megabytes=0.13)
        assert [entry.run_id for entry in journal.entries()] == ["c", "b", "running"]


def test_a_newer_format_is_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "journal")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(GreenloopError, match="format 99, from a newer greenloop"):
        Journal(tmp_path / "journal", tmp_path).entries()
