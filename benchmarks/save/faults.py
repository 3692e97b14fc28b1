"""Counts the failures that a quick verdict misses or invents, against a fresh full run."""

import contextlib
import itertools
import subprocess
import time

from save import ours, peers
from save.slips import KINDS, slips
from save.subjects import PEERS, Subject, install
from support.generated import failing_in_a_fresh_run


def _row(project: str, at: str, verdict: dict, truth: set[str]) -> dict:
    said = ours.failing(verdict)
    return {
        "project": project,
        "at": at,
        "failing": len(truth),
        "missed": sorted(truth - said),
        "invented": sorted(said - truth),
    }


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
