"""A damaged journal is set aside whole, and a journal holds no secret."""

import sqlite3
import zlib

import pytest


@pytest.mark.parametrize("intact", [0, 4096], ids=["from its start", "after its first page"])
def test_a_damaged_journal_is_set_aside_and_a_new_one_begun(sample, home, intact):
    assert sample.ask("verify", "-", stdin="no patch")["outcome"] == "error"
    journal = home / "data" / "journal.sqlite3"
    damaged = journal.read_bytes()[:intact].ljust(journal.stat().st_size, b"?")
    journal.write_bytes(damaged)

    run_id = sample.ask("verify", "-", stdin="no patch")["run_id"]

    (aside,) = journal.parent.glob("journal.damaged-*.sqlite3")
    assert aside.read_bytes() == damaged
    assert run_id in sample.cli("history").out


def test_undo_says_where_a_damaged_journal_went(sample, home):
    assert sample.ages().ask("fix", "--apply")["applied"]
    journal = home / "data" / "journal.sqlite3"
    journal.write_bytes(journal.read_bytes()[: journal.stat().st_size // 2])
    assert "journal.damaged-" in sample.cli("undo").err


def test_a_secret_in_a_goal_is_neither_journalled_nor_logged(sample, home, monkeypatch):
    monkeypatch.setenv("DUMMY_TOKEN", secret := "dummy-value-0123")
    assert sample.ages().ask("run", f"Stop printing {secret}")["outcome"] == "blocked"
    assert "[run] Stop printing [redacted]" in (home / "data" / "greenloop.log").read_text("utf-8")
    database = sqlite3.connect(home / "data" / "journal.sqlite3")
    kept = [zlib.decompress(row[0]) for row in database.execute("SELECT payload FROM events")]
    kept = str([*kept, *database.execute("SELECT title FROM runs")])
    database.close()
    assert "Stop printing [redacted]" in kept and secret not in kept
