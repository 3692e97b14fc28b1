"""Counts the verdicts on random edits to random projects that differ from plain pytest's.

    python benchmarks/agreement.py --pythons python3.9 python3.11 python3.14 [--edits 2000]

It exits with 1 if a settled verdict differs, or one in 200 of the quick ones.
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
from support.agreement import edit_at_random
from support.projects import Sample

EDITS_PER_PROJECT = 25
PLUGINS = [
    "django",
    "syrupy",
    *(f"pytest-{n}" for n in ("asyncio", "cov", "django", "order", "xdist")),
]
COLUMNS = ("Edits", "Plain pytest is red", "Quick verdicts that differ", "Settled ones that differ")


async def one_project(python: Path, seed: str, edits: int, tally: Counter[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GREENLOOP_HOME"] = str(Path(folder, "home"))
        sample = Sample(Path(folder, "project").resolve())
        async for each in edit_at_random(sample, random.Random(seed), edits, python):
            facts = True, each.plain.is_red, each.quick != each.plain, each.settled != each.plain
            tally.update(column for column, holds in zip(COLUMNS, facts, strict=True) if holds)
            if not each.quick == each.settled == each.plain:
                ours = {"quick": each.quick, "settled": each.settled}
                differing = {n: (v.is_red, v.failing ^ each.plain.failing) for n, v in ours.items()}
                print(f"seed {seed}, edit {tally['Edits']}, {each.edit}: {differing}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pythons", nargs="+", default=[sys.executable], help="they take turns")
    parser.add_argument("--edits", type=int, default=2000)
    parser.add_argument("--seed", default="1")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # Each project names those that it uses.

    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    starts = range(0, options.edits, EDITS_PER_PROJECT)
    for start, given in zip(starts, itertools.cycle(options.pythons)):
        if not (found := shutil.which(given)):
            raise SystemExit(f"There is no {given}. Put it on PATH, or give its path.")
        name = Path(given).name
        python = sdists.environment(f"agreement-{name}", ["pytest", *PLUGINS], found)
        edits = min(EDITS_PER_PROJECT, options.edits - start)
        seed = f"{options.seed}-{start}"
        try:
            asyncio.run(one_project(python, seed, edits, tallies[name]))
        except AssertionError as error:  # No verdict came, or it was neither green nor red.
            tallies[name][COLUMNS[-1]] += 1
            print(f"seed {seed} gave no settled verdict: {str(error)[-3000:]}", flush=True)
        print(name, dict(tallies[name]), file=sys.stderr, flush=True)

    total = sum(tallies.values(), Counter[str]())
    print(f"| Python | {' | '.join(COLUMNS)} |")
    for name, tally in (*tallies.items(), ("All", total)):
        print(f"| {name} | {' | '.join(f'{tally[column]:,}' for column in COLUMNS)} |")
    edits, _, quick, settled = (total[column] for column in COLUMNS)
    return int(settled > 0 or quick * 200 >= edits)


if __name__ == "__main__":
    sys.exit(main())
