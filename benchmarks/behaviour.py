"""Puts reversed real fixes, and refactorings, through `greenloop verify`.

    python benchmarks/behaviour.py regressions|refactorings|hazards [--packages NAME...]

A regression is a real fix undone, in a tree without the tests that came with that fix. It counts as
shown if the proof gives a call that differs and that no test pins. For a refactoring, any
difference is a false alarm. The packages of `HELD_OUT` run only when named: tune nothing on them.
"""

import argparse
import ast
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

import real_bugs
import repair_cases
import sdists
from behaviour_refactorings import refactorings
from greenloop.core.behaviour import Behaviour
from greenloop.source.syntax import first_line, function_nodes

TUNED_ON = ("boltons", "humanize", "parse", "click", "sqlparse")
HELD_OUT = ("voluptuous", "tomlkit", "tabulate")
_AUTHOR = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")


def forget_tests(root: Path, earlier: Path, tests: tuple[str, ...]) -> None:
    """Each test's function becomes what it was in the earlier release, or goes if it is new."""
    for path, *names in {tuple(test.partition("[")[0].split("::")) for test in tests}:
        lines = (root / path).read_text("utf-8").split("\n")
        old = (earlier / path).read_text("utf-8").split("\n") if (earlier / path).exists() else []
        if place := _place_of(lines, names):
            was = old[_place_of(old, names) or slice(0)]
            is_changed = was and was != lines[place]
            lines[place] = was if is_changed else ["    " * (len(names) - 1) + "pass"]
            (root / path).write_text("\n".join(lines), "utf-8")


def _place_of(lines: list[str], names: list[str]) -> slice | None:
    for classes, node in function_nodes(ast.parse("\n".join(lines))):
        if [*classes, node.name] == names:
            return slice(first_line(node) - 1, node.end_lineno)
    return None


def commit(root: Path, given: dict[str, Any], home: Path) -> None:
    """The given settings become the user's, and the tree as it stands becomes HEAD."""
    settings = {key: value for key, value in given.items() if key != "env"}
    settings["skip_checks"] = ["ruff"]  # An unused variable would stop a case before its turn.
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    lines += (f"env.{key} = {json.dumps(value)}" for key, value in given["env"].items())
    (home / "config.toml").write_text("\n".join(lines), "utf-8")
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--no-gpg-sign", "-m", "Base"]):
        subprocess.run(["git", *_AUTHOR, *command], cwd=root, check=True)


def verify(root: Path) -> tuple[str, Behaviour | None]:
    """The outcome, and what the comparison found."""
    command = [sys.executable, "-m", "greenloop", "verify", "--against", "HEAD", "--json"]
    report = json.loads(subprocess.run(command, cwd=root, capture_output=True).stdout)
    if not report.get("behaviour"):
        return f"{report['outcome']}: {report['summary']}", None
    return report["outcome"], Behaviour.model_validate(report["behaviour"])


def patches(part: str, packages: list[str], only: str, scratch: Path) -> Iterator[tuple[str, Path]]:
    """Leaves each patch uncommitted in turn, and yields its name and its project."""
    done = set()
    for entry, case in zip(real_bugs.load(), repair_cases.real(), strict=True):
        if entry["package"] not in packages or only not in case.name:
            continue
        root = scratch / case.project
        shutil.rmtree(root, ignore_errors=True)
        case.lay_out(root)
        if part == "regressions":
            earlier = repair_cases.sources(entry["package"], entry["buggy_version"])
            forget_tests(root, earlier, case.failing)
            edits = {case.name: case.buggy}
        else:
            made = refactorings(case.fixed.decode(), sum(entry["b_lines"]) // 2)
            edits = {f"{case.project}-{name}": source.encode() for name, source in made}
        commit(root, case.settings, scratch / "home")
        for name in sorted(edits.keys() - done):
            done.add(name)
            (root / case.file).write_bytes(edits[name])
            yield name, root


def hazards(only: str, scratch: Path) -> Iterator[tuple[str, Path]]:
    """The same, for refactorings of code with clocks, sets, random numbers and files."""
    cases = yaml.safe_load(Path(__file__).with_name("behaviour_hazards.yaml").read_text("utf-8"))
    python = str(sdists.environment("repair-plain", ["pytest"]))
    for number, (title, case) in enumerate(cases.items()):
        root, source = scratch / f"hazard-{number}", case["source"]
        root.mkdir()
        (root / "shop.py").write_text(source, "utf-8")
        test = f"from shop import *\n\n\ndef test_it(tmp_path):\n    {case['test']}\n"
        (root / "test_shop.py").write_text(test, "utf-8")
        commit(root, {"python": python, "env": {}}, scratch / "home")
        edits = [("rewritten", source.replace(*case["edit"]))]
        for name, text in [*edits, *refactorings(source, source.count("\n"))]:
            if only in f"{title}, {name}":
                (root / "shop.py").write_text(text, "utf-8")
                yield f"{title}, {name}", root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("regressions", "refactorings", "hazards"))
    parser.add_argument("--packages", nargs="+", default=TUNED_ON, choices=TUNED_ON + HELD_OUT)
    parser.add_argument("--only", default="", help="only the cases with this in their name")
    parser.add_argument("--seconds", type=float, help="for each comparison")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    found, times, uncompared = 0, [], 0
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        (scratch / "home").mkdir()
        os.environ["GREENLOOP_HOME"] = str(scratch / "home")
        cases = patches(options.part, options.packages, options.only, scratch)
        for name, root in hazards(options.only, scratch) if options.part == "hazards" else cases:
            if options.seconds:
                (root / "greenloop.toml").write_text(f"behaviour_seconds = {options.seconds}")
                (root / ".git" / "info" / "exclude").write_text("greenloop.toml")
            outcome, behaviour = verify(root)
            seconds = behaviour.seconds if behaviour else 0
            said = [*map(str, behaviour.differences), *behaviour.scope] if behaviour else []
            print(f"{name}\t{outcome}\t{seconds:.1f} s", *said, sep="\n    ", flush=True)
            if behaviour:
                is_a_regression = options.part == "regressions"
                found += bool(behaviour.unpinned if is_a_regression else behaviour.differences)
                uncompared += not behaviour.compared
                times.append(seconds)
    print(f"Of {len(times)} that the tests let through, {found} are shown to differ.")
    print(f"In {uncompared}, no call could be compared.")
    print(f"Added seconds: {statistics.median(times):.1f} at the median, {max(times):.1f} at most.")


if __name__ == "__main__":
    main()
