"""Measures checks beside pytest, pytest-testmon and prongs. Run it on a quiet machine."""

import argparse
import asyncio
import json
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # The LSP client is there.

import sdists
from save import first_run, footprint, race
from save.subjects import PYTHON, SUBJECTS, surroundings_of

PARTS = ("saves", "first", "scale", "memory")
_HELD_OUT = [name for name, subject in SUBJECTS.items() if subject.is_held_out]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="+", choices=PARTS)
    add("--projects", nargs="+", choices=SUBJECTS, default=_HELD_OUT)
    add("--python", default=PYTHON, help="for the projects; prongs needs 3.12 or later")
    add("--slips", nargs=3, type=int, default=[9, 4, 2], metavar=("BODY", "MODULE", "TEST"))
    add("--pauses", nargs=2, type=float, default=[2, 10], help="seconds from a verdict to a save")
    add("--all-doors", action="store_true", help="also time MCP and `check --quick`")
    add("--no-fork", action="store_true")
    add("--saves", type=int, default=500, help="for the memory")
    add("--seed", type=int, default=1)
    add("--rows", type=Path, default=sdists.CACHE / "on-save.json", help="gets every edit's times")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    subjects = [SUBJECTS[name] for name in options.projects]

    if "saves" in options.parts:
        rows: list[dict] = []
        for subject in subjects:
            with surroundings_of(subject):
                timed = race.time_the_peers(subject, options)
            with surroundings_of(subject):
                rows += asyncio.run(race.time_ours(subject, timed, options))
            options.rows.write_text(json.dumps(rows, indent=1))
        print("\n".join(race.table(rows)))
    for subject in subjects if "first" in options.parts else ():
        with surroundings_of(subject):
            print(first_run.measure(subject, options.python))
    for size in (1, 10) if "scale" in options.parts else ():
        print(asyncio.run(footprint.scale(files=10_000 * size, tests=2_000 * size)))
    if "memory" in options.parts:
        with surroundings_of(subjects[0]):
            print(asyncio.run(footprint.memory(subjects[0], options.saves, options.seed)))


if __name__ == "__main__":
    main()
