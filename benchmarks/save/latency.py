"""Save → first failure, beside the peers on the same slips."""

import itertools

from save import hot, ours, peers
from save.slips import KINDS, TRIES_PER_SLIP, Slip, slips
from save.subjects import PEERS, Copy, Subject, install

_HOT_SLIPS = 1
_PAUSE = 3  # The seconds from one verdict to the next save, for a programmer in a hurry.


async def measure(subject: Subject, counts: list[int], seed: int) -> list[dict]:
    theirs = install(subject, "peers", extra=PEERS)
    peers.get_ready(theirs)
    rows: list[tuple[Slip, dict]] = []
    for kind, wanted in zip(KINDS, counts, strict=True):
        caught = 0
        for slip in itertools.islice(slips(theirs, kind, seed), wanted * TRIES_PER_SLIP):
            if caught == wanted:
                break
            with peers.slipped(theirs, slip):
                testmon, failed = peers.pytest(theirs, *peers.TESTMON, "-x")
            if not failed:
                continue
            caught += 1
            with peers.slipped(theirs, slip):
                plain, _ = peers.pytest(theirs, "-x", "-p", "no:pytest-testmon")
            rows.append((slip, {"kind": kind, "testmon": testmon, "pytest": plain}))
            if kind == KINDS[0] and caught <= _HOT_SLIPS:
                reloading = install(subject, "hot", extra=("pytest-hot-reloading",))
                rows[-1][1]["hot"] = hot.first_failure(reloading, slip)

    mine = install(subject, "greenloop")
    ours.get_ready(mine)
    await _time_ours(mine, rows, "greenloop", fork=True)
    await _time_ours(mine, rows, "no fork", fork=False)
    await _time_ours(mine, rows, "hurried", fork=False, pause=_PAUSE)
    return [
        {"project": subject.name, "at": f"{slip.path}:{slip.line}", **row} for slip, row in rows
    ]


async def _time_ours(
    mine: Copy, rows: list[tuple[Slip, dict]], column: str, fork: bool, pause: float | None = None
) -> None:
    saves = [(row["kind"], slip) for slip, row in rows]
    timed = await ours.time_saves(mine, saves, fork=fork, pause=pause)
    for (_, row), seconds in zip(rows, timed, strict=True):
        row[column] = seconds
