"""Counts the failures that a quick verdict misses or invents, against a fresh full run."""

import contextlib
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from save import ours, peers
from save.slips import KINDS, slips
from save.subjects import PEERS, Subject, install
from support.generated import failing_in_a_fresh_run, generate, random_edit, with_answers
from support.projects import Sample

_EDITS_PER_PROJECT = 20


def _row(project: str, at: str, verdict: dict, truth: set[str]) -> dict:
    said = ours.failing(verdict)
    return {
        "project": project,
        "at": at,
        "failing": len(truth),
        "missed": sorted(truth - said),
        "invented": sorted(said - truth),
    }


async def in_random_projects(edits: int, seed: int) -> list[dict]:
    """Edits pile up, and reach code through caches, fixtures, imports, data and child processes."""
    rows: list[dict] = []
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # they borrow our own environment
    while len(rows) < edits:
        rng = random.Random(f"{seed} {len(rows)}")
        with tempfile.TemporaryDirectory() as folder:
            sample = Sample(Path(folder, "project"))
            original = with_answers(sample, generate(rng))
            current = dict(original)
            async with ours.serving(
                sample.root, Path(sys.executable), Path(folder, "home"), skip_checks=["ruff"]
            ) as editor:
                for name in original:
                    editor.open(name)
                for _ in range(min(_EDITS_PER_PROJECT, edits - len(rows))):
                    await editor.warm()
                    name, current[name] = random_edit(rng, original, current)
                    _, verdict = await ours.verdict_of_a_save(editor, name, current[name])
                    rows.append(_row("random", name, verdict, failing_in_a_fresh_run(sample.root)))
    del os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    return rows


async def in_a_real_project(subject: Subject, each_kind: int, seed: int) -> list[dict]:
    theirs, mine, rows = install(subject, "peers", extra=PEERS), install(subject, "greenloop"), []
    began = time.perf_counter()
    failing_in_a_fresh_run(theirs.root, theirs.python, *subject.arguments, patience=None)
    patience = 10 + 3 * (time.perf_counter() - began)
    ours.get_ready(mine)
    arguments = subject.arguments
    async with ours.serving(mine.root, mine.python, mine.home, pytestArgs=arguments) as editor:
        for slip in (
            s for kind in KINDS for s in itertools.islice(slips(mine, kind, seed), each_kind)
        ):
            text = (mine.root / slip.path).read_bytes().decode()
            # A hang leaves no truth.
            with peers.slipped(theirs, slip), contextlib.suppress(subprocess.TimeoutExpired):
                truth = failing_in_a_fresh_run(
                    theirs.root, theirs.python, *arguments, patience=patience
                )
                _, verdict = await ours.verdict_of_a_save(editor, slip.path, slip.apply(text))
                rows.append(_row(subject.name, f"{slip.path}:{slip.line}", verdict, truth))
                await ours.verdict_of_a_save(editor, slip.path, text)
                await editor.warm()
    return rows
