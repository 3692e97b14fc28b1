"""This checkout beside an earlier commit, on the same saves and in the same run."""

import io
import itertools
import json
import subprocess
import sys
import tarfile
from collections.abc import Sequence
from pathlib import Path

import sdists
from save import ours
from save.peers import CAP
from save.slips import KINDS, TRIES_PER_SLIP, Slip, slips
from save.subjects import Copy, Subject, install
from support.projects import GREENLOOP

_REPOSITORY = Path(__file__).parents[2]


def program_at(commit: str) -> list[str]:
    """The command line of that commit's greenloop, installed in an environment of its own."""
    git = ["git", "-C", str(_REPOSITORY)]
    digest = subprocess.check_output([*git, "rev-parse", commit], text=True).strip()
    source = sdists.CACHE / "releases" / digest
    if not source.exists():
        archive = io.BytesIO(subprocess.check_output([*git, "archive", digest]))
        with tarfile.open(fileobj=archive) as tar:
            tar.extractall(source, filter="data")
    python = sdists.environment(f"release-{digest}", ["-e", str(source)], sys.executable)
    return [str(python), "-m", "greenloop"]


async def measure(subject: Subject, commit: str, counts: list[int], seed: int) -> list[dict]:
    programs = {"greenloop": GREENLOOP, "release": program_at(commit)}
    copies = {name: install(subject, name) for name in programs}
    for name, program in programs.items():
        ours.get_ready(copies[name], program)
    chosen = sdists.CACHE / f"slips-{subject.name}-{subject.version}-{seed}-{counts}.json"
    if not chosen.exists():
        caught = await _caught_slips(copies["release"], programs["release"], counts, seed)
        chosen.write_text(json.dumps([(kind, vars(slip)) for kind, slip in caught]))
    saves = [(kind, Slip(**slip)) for kind, slip in json.loads(chosen.read_text())]
    saves += [("harmless", slip.harmless()) for kind, slip in saves if kind == KINDS[0]]
    rows = []
    for number, (kind, slip) in enumerate(saves):
        row = {"project": subject.name, "kind": kind, "at": f"{slip.path}:{slip.line}"}
        # A shared machine's speed drifts from minute to minute, so the two take turns at each save.
        for name in sorted(programs, reverse=number % 2 == 1):
            row[name] = await _time_save(copies[name], programs[name], kind, slip) or CAP
        rows.append(row)
    return rows


async def _time_save(copy: Copy, program: Sequence[str], kind: str, slip: Slip) -> float | None:
    """Each save meets a new server, warm, on the map that was recorded."""
    ours.restore(copy)
    file, settings = copy.root / slip.path, {"pytestArgs": copy.subject.arguments}
    original = file.read_bytes()
    try:
        async with ours.serving(copy.root, copy.python, copy.home, program, **settings) as editor:
            if kind == "harmless":
                seconds, _ = await ours.complete_verdict(editor, slip)
                return seconds
            return await ours.first_failure(editor, slip)
    finally:
        file.write_bytes(original)


async def _caught_slips(
    copy: Copy, program: Sequence[str], counts: list[int], seed: int
) -> list[tuple[str, Slip]]:
    """The release chooses, so that a slip which only this checkout misses counts against it."""
    caught: list[tuple[str, Slip]] = []
    for kind, wanted in zip(KINDS, counts, strict=True):
        found = 0
        for slip in itertools.islice(slips(copy, kind, seed), wanted * TRIES_PER_SLIP):
            if found < wanted and await _time_save(copy, program, kind, slip):
                caught.append((kind, slip))
                found += 1
    return caught
