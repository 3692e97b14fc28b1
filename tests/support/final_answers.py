"""Edits a project at random, and sets each command's final answer against plain pytest's."""

import itertools
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

from support.agreement import Verdict, is_outside, plain_pytest, random_edits, verdict_in, write
from support.projects import Sample

COMMANDS = ("check", "verify PATCH", "verify --against", "the Stop hook")
# The edits are to tests too. With no consent, the guard would answer before any test has run.
_CONSENT = [f"--allow={kind}" for kind in ("test-change", "lost-test", "settings", "hook")]


class Answer(NamedTuple):
    edit: str
    plain: Verdict
    refusal: str  # It has turned the edit down without saying what the tests do.
    contradiction: str


def edit_at_random(sample, rng, count, command, python=sys.executable):
    with Path(os.environ["GREENLOOP_HOME"], "config.toml").open("a") as config:
        print(f"python = {json.dumps(str(python))}\nskip_checks = ['ruff']", file=config)
    edits, before = random_edits(sample, rng), Verdict(False, set())
    for path, text in itertools.islice(edits, count):
        report = _edit_and_ask(sample, command, path, text)
        plain = plain_pytest(sample.root, python)
        # A file outside is the same on both sides of a proof, so what it breaks is an old failure.
        is_worse = bool(plain.failing - before.failing) or plain.is_red > before.is_red
        yield Answer(
            path, plain, *_judge(command, report, plain, is_worse and not is_outside(path))
        )
        before = plain
        for git in sample.root.glob("*/.git"):
            _commit(Sample(git.parent))
        _commit(sample)


def _commit(repository):
    repository.git("add", "-A")
    repository.git("commit", "--allow-empty", "-qm", "Edit")


def _edit_and_ask(sample, command, path, text):
    if command == "verify PATCH" and not is_outside(path):
        report = sample.verify({path: text}, *_CONSENT)
        write(sample.root, path, text)
        return report
    session = sample.git("rev-parse", "HEAD")  # Each edit is another agent's.
    if command == "the Stop hook":
        sample.hook("SessionStart", session)
    write(sample.root, path, text)
    if command == "the Stop hook":
        return json.loads(sample.hook("Stop", session) or "{}")
    if command == "check":
        return sample.ask("check")
    return sample.ask("verify", "--against", "HEAD", *_CONSENT)


def _judge(command, report, plain, is_worse):
    if command == "check":
        ours = verdict_in(report)
        return "", "" if ours == plain else f"{ours}, and pytest has {plain}"
    if command == "the Stop hook":
        is_let_go = is_worse and report.get("decision") != "block"
        return "", f"It lets {plain} go: {report}" if is_let_go else ""
    outcome, said = report["outcome"], f"{report['outcome']}: {report['summary']}"
    if outcome in ("error", "rejected", "blocked"):
        return said, ""
    if is_worse and outcome in ("verified", "passed"):
        return "", f"{said}; pytest has {plain}"
    if outcome == "failed" and not plain.is_red:
        return "", f"{said}; pytest passes"
    failing = {each["id"] for each in report["findings"] if each["source"] == "pytest"} - {"pytest"}
    return "", f"{said}; it differs in {failing ^ plain.failing}" * (failing != plain.failing)
