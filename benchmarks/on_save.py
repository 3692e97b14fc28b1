"""Measures checks on save beside pytest and pytest-testmon. Run it on a quiet machine."""

import argparse
import asyncio
import json
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # the LSP client, and random projects

import sdists
from save import faults, first_run, footprint, latency, report
from save.subjects import SUBJECTS

PARTS = ("latency", "first", "faults", "scale", "memory")


async def measure(part: str, options: argparse.Namespace) -> list[dict]:
    subjects, seed = [SUBJECTS[name] for name in options.projects], options.seed
    match part:
        case "latency":
            return [
                row for each in subjects for row in await latency.measure(each, options.slips, seed)
            ]
        case "first":
            return [
                first_run.measure(each, python) for python in options.pythons for each in subjects
            ]
        case "faults":
            real = await faults.in_a_real_project(SUBJECTS["sqlparse"], 10, seed)
            return real + await faults.in_random_projects(300, seed)
        case "scale":
            return [await footprint.scale(10_000, 2_000), await footprint.scale(100_000, 20_000)]
        case _:
            return [await footprint.memory(subjects[0], 500, seed)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--projects", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    parser.add_argument(
        "--slips", nargs=3, type=int, default=[5, 2, 2], metavar=("BODY", "MODULE", "TEST")
    )
    parser.add_argument("--pythons", nargs="+", default=[sys.executable], help="for the first run")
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

    for part in options.parts:
        rows, results = asyncio.run(measure(part, options)), stored()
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
