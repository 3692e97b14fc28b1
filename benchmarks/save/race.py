"""Gives the same slips and everyday edits to the peers and to greenloop."""

import argparse
import itertools
import random
import shutil
import statistics
from collections.abc import Iterator

from save import edits, ours, peers
from save.slips import KINDS, TRIES_PER_SLIP, slips
from save.subjects import PEERS, Subject, install

_OTHER_DOORS = {"MCP": None, "check --quick": ours.in_a_terminal}
_SLIPS_FOR_OTHER_DOORS = 9


def time_the_peers(subject: Subject, options: argparse.Namespace) -> list[tuple[object, dict]]:
    """Only slips that some test catches are kept."""
    copy = install(subject, "peers", options.python, PEERS)
    rng = random.Random(f"{options.seed} {subject.name}")
    peers.get_ready(copy)
    timed = []
    for kind, wanted in zip(KINDS, options.slips, strict=True):
        tried = itertools.islice(slips(copy, kind, options.seed), wanted * TRIES_PER_SLIP)
        each = ((slip, peers.time_all(copy, slip, to_first_failure=True)) for slip in tried)
        timed += itertools.islice((pair for pair in each if pair[1]["testmon"][1]), wanted)
    everyday = [*edits.made_up(copy, rng), *edits.released(copy, rng)]
    timed += [(edit, peers.time_all(copy, edit, to_first_failure=False)) for edit in everyday]
    rng.shuffle(timed)
    return timed


async def time_ours(
    subject: Subject, timed: list[tuple[object, dict]], options: argparse.Namespace
) -> list[dict]:
    copy = install(subject, "greenloop", options.python)
    shutil.rmtree(copy.home, ignore_errors=True)
    ours.command(copy, "check")
    rng, settings = random.Random(options.seed), {"fork": not options.no_fork}
    rows = await ours.in_the_editor(copy, [e for e, _ in timed], options.pauses, rng, **settings)
    for row, (edit, timings) in zip(rows, timed, strict=True):
        row |= {"project": subject.name, "kind": edit.kind, "at": edit.path, "peers": timings}
    of_slips = [
        (row, edit) for row, (edit, _) in zip(rows, timed, strict=True) if edit.kind in KINDS
    ]
    chosen = [edit for _, edit in of_slips[:_SLIPS_FOR_OTHER_DOORS]]
    for door, measure in _OTHER_DOORS.items() if options.all_doors else ():
        times = measure(copy, chosen) if measure else await ours.through_mcp(copy, chosen)
        for (row, _), seconds in zip(of_slips, times, strict=False):
            row[door] = seconds
    return rows


def quickest_peer(row: dict) -> tuple[float, str]:
    """Of those that agree with testmon. If that was cut off, any may be right about a real edit."""
    truth = row["peers"]["testmon"][1]
    if truth is None and row["kind"] != edits.REAL:
        truth = False  # The made-up ones are harmless.
    right = (
        (s, name) for name, (s, saw) in row["peers"].items() if None in (truth, saw) or saw == truth
    )
    return min(right)


def _ratios(rows: list[dict], column: str) -> str:
    rows = [row for row in rows if column in row]
    if not rows:
        return "-"
    ratios = [quickest_peer(row)[0] / row[column] for row in rows]
    seconds = statistics.median(row[column] for row in rows)
    later = sum(ratio < 1 for ratio in ratios)
    worst = f"worst {min(ratios):.1f}×, later in {later} of {len(rows)}"
    return f"{seconds:.2f} s, {statistics.median(ratios):.1f}× ({worst})"


def table(rows: list[dict]) -> Iterator[str]:
    header = ["Project", "Slip → first failure", "Edit → verdict", "Caught", *_OTHER_DOORS]
    yield f"| {' | '.join(header)} |\n|{'---|' * len(header)}"
    groups = {row["project"]: [r for r in rows if r["project"] == row["project"]] for row in rows}
    for name, group in {**groups, "all": rows}.items():
        of_slips = [row for row in group if row["kind"] in KINDS]
        everyday = [row for row in group if row["kind"] not in KINDS]
        caught, later = (
            sum(bool(r.get(key)) for r in of_slips) for key in ("caught", "caught later")
        )
        cells = [_ratios(of_slips, "first failure"), _ratios(everyday, "verdict")]
        cells.append(f"{caught} of {len(of_slips)}, and {later} later")
        yield f"| {' | '.join([name, *cells, *(_ratios(of_slips, d) for d in _OTHER_DOORS)])} |"
