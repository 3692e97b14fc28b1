"""Measures checks on save beside pytest, testmon and the release. Run it on a quiet machine."""

import argparse
import asyncio
import json
import os
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # The LSP client is there.

import sdists
from save import agent, everyday, faults, first_run, footprint, latency, release, report
from save.subjects import PYTHON, SUBJECTS, Subject

PARTS = ("everyday", "latency", "agent", "release", "first", "faults", "scale", "memory")
_FOR_EACH_PROJECT = ("everyday", "latency", "agent", "release", "first", "faults")
_USUAL = [name for name in SUBJECTS if name != "trivial"]  # That one is for the first run alone.
RELEASED = "721a1fe"


async def measure(part: str, subject: Subject, options: argparse.Namespace) -> list[dict]:
    seed = options.seed
    match part:
        case "everyday":
            return await everyday.measure(subject, seed)
        case "latency":
            return await latency.measure(subject, options.slips, seed)
        case "agent":
            return await agent.measure(subject, options.slips, seed)
        case "release":
            return await release.measure(subject, options.against, options.slips, seed)
        case "first":
            return [first_run.measure(subject, python) for python in options.pythons]
        case "faults":
            return await faults.in_a_real_project(subject, options.faults, seed)
        case "scale":
            return [await footprint.scale(10_000, 2_000), await footprint.scale(100_000, 20_000)]
        case _:
            return [await footprint.memory(subject, 1000, seed)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--projects", nargs="+", choices=SUBJECTS, default=_USUAL)
    parser.add_argument(
        "--slips", nargs=3, type=int, default=[5, 2, 2], metavar=("BODY", "MODULE", "TEST")
    )
    parser.add_argument("--against", default=RELEASED, help="the commit for the part `release`")
    parser.add_argument("--pythons", nargs="+", default=[PYTHON], help="for the first run")
    parser.add_argument("--faults", type=int, default=10, help="of each kind, in each project")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--plot", type=Path, help="where to draw it; needs matplotlib")
    parser.add_argument(
        "--results",
        type=Path,
        default=sdists.CACHE / "on-save.json",
        help="rows are kept here, and replaced project by project",
    )
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    def stored() -> dict:
        return json.loads(options.results.read_text()) if options.results.exists() else {}

    steps = [
        (part, name)
        for part in options.parts
        for name in (options.projects if part in _FOR_EACH_PROJECT else options.projects[:1])
    ]
    for part, name in steps:
        began = time.perf_counter()
        rows, results = asyncio.run(measure(part, SUBJECTS[name], options)), stored()
        print(f"{part}, {name}: {time.perf_counter() - began:.0f} s", file=sys.stderr)
        redone = {row.get("project") for row in rows}
        results[part] = [
            row for row in results.get(part, ()) if row.get("project") not in redone
        ] + rows
        options.results.write_text(json.dumps(results, indent=1))
    print("\n".join(report.tables(stored())))
    if options.plot:
        report.plot(stored()["latency"], options.plot)


if __name__ == "__main__":
    main()
