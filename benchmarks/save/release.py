"""This checkout beside an earlier commit, on the same saves and in the same run."""

import io
import itertools
import json
import statistics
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
# Each goes first as often as last, so that a drift in the machine's speed favours neither.
_ORDER = ("greenloop", "release", "release", "greenloop")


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
    rounds: dict[str, list[list[float]]] = {name: [] for name in programs}
    for name in _ORDER:
        timed = await ours.time_saves(copies[name], saves, programs[name])
        rounds[name].append([seconds or CAP for seconds in timed])
    return [
        {"project": subject.name, "kind": kind, "at": f"{slip.path}:{slip.line}"}
        | {name: statistics.mean(each[number] for each in rounds[name]) for name in programs}
        for number, (kind, slip) in enumerate(saves)
    ]


async def _caught_slips(
    copy: Copy, program: Sequence[str], counts: list[int], seed: int
) -> list[tuple[str, Slip]]:
    """The release chooses, so that a slip which only this checkout misses counts against it."""
    caught: list[tuple[str, Slip]] = []
    for kind, wanted in zip(KINDS, counts, strict=True):
        left = itertools.islice(slips(copy, kind, seed), wanted * TRIES_PER_SLIP)
        while batch := [(kind, slip) for slip in itertools.islice(left, wanted)]:
            timed = await ours.time_saves(copy, batch, program)
            found = [save for save, seconds in zip(batch, timed, strict=True) if seconds]
            caught += found
            wanted -= len(found)
    return caught
