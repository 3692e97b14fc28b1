"""History that was stored in format 1 opens, whole. This schema and these events are frozen."""

import contextlib
import json
import os
import sqlite3
import zlib
from pathlib import Path

from greenloop.history.journal import Journal
from support.projects import BAD, GOOD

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
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return all(holds(*pair) for pair in zip(now, then, strict=True))
    return now == then


def test_a_stored_run_is_shown_and_undone(sample, home):
    lines = Path(__file__).with_name("format-1.jsonl").read_bytes().splitlines()
    run_id = json.loads(lines[0])["run_id"]
    (path := home / "data" / "journal.sqlite3").parent.mkdir()
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        row = (
            run_id,
            os.fsencode(sample.root.resolve()),
            0,
            "fix",
            "Fix",
            0,
            "",
            "verified",
            "applied",
            0.1,
        )
        database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        rows = [(run_id, at, zlib.compress(line)) for at, line in enumerate(lines)]
        database.executemany("INSERT INTO events (run, at, payload) VALUES (?, ?, ?)", rows)

    with contextlib.closing(Journal(path, sample.root.resolve())) as journal:
        read = [event.model_dump(mode="json") for _, event in journal.find(run_id).timeline]
    assert holds(read, [json.loads(line) for line in lines])
    assert "## Reflection" in sample.ages(GOOD).cli("show").out
    assert sample.cli("undo").status == 0
    assert sample.read("ages.py") == BAD
