"""What a release stored opens, whole. This schema and the files in `released/` are frozen."""

import contextlib
import json
import os
import sqlite3
import zlib
from pathlib import Path

import pytest

from greenloop.history.journal import Journal
from greenloop.history.migrations import migrated
from greenloop.history.plans import read_plan
from support.projects import BAD, GOOD
from support.standin import DONE, edit

RELEASED = Path(__file__).with_name("released")
SCHEMA = """
CREATE TABLE runs (
    id TEXT PRIMARY KEY, workspace BLOB NOT NULL, started REAL NOT NULL, kind TEXT NOT NULL,
    title TEXT NOT NULL, background INTEGER NOT NULL, owner TEXT NOT NULL,
    outcome TEXT, fate TEXT, dollars REAL NOT NULL DEFAULT 0);
CREATE TABLE events (
    number INTEGER PRIMARY KEY, run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    at REAL NOT NULL, payload BLOB NOT NULL);
PRAGMA user_version = 1;
"""


def holds(now, then):
    """Later releases may add fields, and must keep every stored one."""
    if isinstance(then, dict):
        if "allow" in now:  # A stored flag is read as a consent.
            now = now | {"allow_test_changes": "test-change" in now["allow"]}
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return all(holds(*pair) for pair in zip(now, then, strict=True))
    return now == then


def write_journal(home, sample, name, kind, outcome, fate=None):
    """Stores a run as format 1 does, checks that every event reads back, and returns its id."""
    lines = (RELEASED / name).read_bytes().splitlines()
    run_id = json.loads(lines[0])["run_id"]
    path = home / "data" / "journal.sqlite3"
    path.parent.mkdir()
    workspace = sample.root.resolve()
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        row = (run_id, os.fsencode(workspace), 0, kind, "A run", 0, "", outcome, fate, 0.1)
        database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        rows = [(run_id, at, zlib.compress(line)) for at, line in enumerate(lines)]
        database.executemany("INSERT INTO events (run, at, payload) VALUES (?, ?, ?)", rows)

    with contextlib.closing(Journal(path, workspace)) as journal:
        read = [event.model_dump(mode="json") for _, event in journal.find(run_id).timeline]
    assert holds(read, [json.loads(line) for line in lines])
    return run_id


def test_a_stored_run_is_shown_and_undone(sample, home):
    write_journal(home, sample, "journal-1.jsonl", "fix", "verified", "applied")
    assert "## Reflection" in sample.ages(GOOD).cli("show").out
    assert sample.cli("undo").status == 0
    assert sample.read("ages.py") == BAD


def test_a_stored_run_that_was_only_planned_is_resumed(sample, home, model):
    model.script(executor=[edit("ages.py", "> 18", ">= 18"), DONE])
    run_id = write_journal(home, sample, "journal-1-planned.jsonl", "plan", "planned")
    result = sample.ages().ask("resume", "--apply")
    assert (result["run_id"], result["outcome"]) == (run_id, "verified")
    assert sample.read("ages.py") == GOOD


def test_a_stored_run_that_waits_for_approval_needs_it_and_then_goes_on(sample, home, model):
    write_journal(home, sample, "journal-1-approval.jsonl", "run", "blocked")
    waiting = sample.ages(GOOD).ask("show")
    assert [(item["kind"], item["line"]) for item in waiting["consent"]] == [("test-change", 9)]
    approved = sample.ask("resume", "--allow-test-changes")
    assert (approved["outcome"], approved["diff"]) == ("verified", waiting["diff"])
    assert model.bodies("executor") == []


@pytest.mark.parametrize(
    ("stored", "allow"),
    [
        ({"allow_test_changes": False}, ()),
        ({"allow_test_changes": True}, ("test-change",)),
        ({"allow_test_changes": True, "allow": ["hook"]}, ("hook", "test-change")),
        ({"allow": ["3f2a9c"]}, ("3f2a9c",)),
    ],
)
def test_a_stored_flag_is_read_as_a_consent(stored, allow):
    started = migrated({"type": "started", "request": dict(stored)})
    assert started == {"type": "started", "request": {"allow": allow}}
    assert migrated({"type": "resumed", **stored}) == {"type": "resumed", "allow": allow}


def test_stored_remedies_are_read_as_todays():
    ended = {"type": "ended", "remedies": ["allow_test_changes", "lift_confinement", "resume"]}
    assert migrated(ended)["remedies"] == ["allow_items", "resume"]


def test_a_stored_plan_is_followed(sample, model):
    model.script(executor=[edit("ages.py", "> 18", ">= 18"), DONE])
    result = sample.ages().ask("run", "--plan", file := RELEASED / "plan-1.json")
    assert result["outcome"] == "verified"
    assert holds(result["plan"] | {"version": 1}, json.loads(file.read_bytes()))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_plan_is_the_same_in_an_editors_encoding(tmp_path, encoding):
    text = (RELEASED / "plan-1.json").read_text("utf-8")
    bom = "\ufeff" if encoding == "utf-16-be" else ""
    (tmp_path / "plan.json").write_bytes((bom + text).encode(encoding))
    assert read_plan(tmp_path / "plan.json") == read_plan(RELEASED / "plan-1.json")
