"""Save → first failure, and save → verdict, beside the peers on the same slips."""

import itertools

from save import hot, ours, peers
from save.slips import KINDS, Slip, slips
from save.subjects import PEERS, Subject, install

_TRIES_PER_SLIP = 6
_HOT_SLIPS = 1


async def measure(subject: Subject, counts: list[int], seed: int) -> list[dict]:
    theirs = install(subject, "peers", extra=PEERS)
    peers.get_ready(theirs)
    reloading = install(subject, "hot", extra=("pytest-hot-reloading",))
    rows: list[tuple[Slip, dict]] = []
    for kind, wanted in zip(KINDS, counts, strict=True):
        caught = 0
        for slip in itertools.islice(slips(theirs, kind, seed), wanted * _TRIES_PER_SLIP):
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
                rows[-1][1]["hot"] = hot.first_failure(reloading, slip)
            if kind == KINDS[0]:
                with peers.slipped(theirs, slip.harmless()):
                    testmon, failed = peers.pytest(theirs, *peers.TESTMON)
                if failed is False:
                    rows.append((slip.harmless(), {"kind": "harmless", "testmon": testmon}))

    mine = install(subject, "greenloop")
    # Slips at module level go last: they leave the whole suite owed.
    rows.sort(key=lambda row: row[1]["kind"] == KINDS[1])
    for column, fork in (("greenloop", True), ("no fork", False)):
        with ours.recorded(mine):
            async with ours.serving(
                mine.root, mine.python, mine.home, fork=fork, pytestArgs=subject.arguments
            ) as editor:
                for slip, row in rows:
                    if row["kind"] != "harmless":
                        row[column] = await ours.first_failure(editor, slip)
                    elif fork:
                        row[column], row["tests"] = await ours.complete_verdict(editor, slip)
    return [
        {"project": subject.name, "at": f"{slip.path}:{slip.line}", **row} for slip, row in rows
    ]
