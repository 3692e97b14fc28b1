"""Counts the answers on random edits to random projects that plain pytest contradicts.

    python benchmarks/agreement.py --pythons python3.9 python3.11 python3.13 [--edits 2000]

The projects take turns at the ways to get a final answer. It exits with 1 if one of those differs.
"""

import argparse
import asyncio
import itertools
import os
import random
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import sdists
from support import agreement, final_answers
from support.projects import Sample

EDITS_PER_PROJECT = 20
SETTINGS = "behaviour_seconds = 0\n"  # It has no say in an outcome.
PLUGINS = [
    "django",
    "syrupy",
    *(f"pytest-{n}" for n in ("asyncio", "cov", "django", "order", "xdist")),
]
SAVE = "a save, settled"
WAYS = (SAVE, *final_answers.COMMANDS)
TURNS = (*WAYS, SAVE, "check", SAVE)  # Users ask in these ways most often.
COLUMNS = EDITS, RED, UNANSWERED, DIFFERING = "Edits", "pytest is red", "No answer", "It differs"
QUICK = "A provisional verdict differs"


async def save(sample: Sample, seed: str, edits: int, python: Path, tally: Counter[str]) -> None:
    async for each in agreement.edit_at_random(sample, random.Random(seed), edits, python):
        differs = each.settled != each.plain
        tally.update({EDITS: 1, RED: each.plain.is_red, DIFFERING: differs})
        tally[QUICK] += each.quick.is_red != each.plain.is_red
        if differs:
            print(f"seed {seed}: {each}", flush=True)


def one_project(way: str, python: Path, seed: str, edits: int, tally: Counter[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Sample(Path(folder, "home")).write({"config.toml": SETTINGS})
        os.environ["GREENLOOP_HOME"] = str(home.root)
        sample = Sample(Path(folder, "project").resolve())
        if way == SAVE:
            asyncio.run(save(sample, seed, edits, python, tally))
            return
        for each in final_answers.edit_at_random(sample, random.Random(seed), edits, way, python):
            tally.update({EDITS: 1, RED: each.plain.is_red, UNANSWERED: bool(each.refusal)})
            tally[DIFFERING] += bool(each.contradiction)
            if said := each.contradiction or each.refusal:
                print(f"seed {seed}, {way}, {each.edit}: {said}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pythons", nargs="+", default=[sys.executable], help="they take turns")
    parser.add_argument("--edits", type=int, default=2000)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--ways", nargs="+", default=TURNS, choices=WAYS)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # Each project names those that it uses.

    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    starts = range(0, options.edits, EDITS_PER_PROJECT)
    turns = itertools.cycle(options.pythons), itertools.cycle(options.ways)
    for start, given, way in zip(starts, *turns, strict=False):
        if not (found := shutil.which(given)):
            raise SystemExit(f"There is no {given}. Put it on PATH, or give its path.")
        name = Path(given).name
        python = sdists.environment(f"agreement-{name}", ["pytest", *PLUGINS], found)
        edits = min(EDITS_PER_PROJECT, options.edits - start)
        seed = f"{options.seed}-{start}"
        try:
            one_project(way, python, seed, edits, tallies[way])
        except AssertionError as error:  # No verdict came, or it was neither green nor red.
            tallies[way][DIFFERING] += 1
            print(f"seed {seed} gave no verdict: {str(error)[-3000:]}", flush=True)
        print(way, dict(tallies[way]), file=sys.stderr, flush=True)

    total = sum(tallies.values(), Counter[str]())
    print(f"| Asked by | {' | '.join(COLUMNS)} |")
    for name, tally in (*tallies.items(), ("All", total)):
        print(f"| {name} | {' | '.join(f'{tally[column]:,}' for column in COLUMNS)} |")
    print(f"{QUICK} in {total[QUICK]} of {tallies[SAVE][EDITS]} saves.")
    return int(total[DIFFERING] > 0)


if __name__ == "__main__":
    sys.exit(main())
