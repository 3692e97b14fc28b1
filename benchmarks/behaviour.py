"""Puts reversed real fixes, and refactorings, through `greenloop verify`.

    python benchmarks/behaviour.py regressions|refactorings [--packages NAME...] [--only TEXT]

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

import real_bugs
import repair_cases
from behaviour_refactorings import refactorings
from greenloop.core.behaviour import Behaviour
from greenloop.workspace.syntax import first_line, function_nodes
from repair_cases import Case

TUNED_ON = ("boltons", "humanize", "parse", "click")
HELD_OUT = ("sqlparse", "voluptuous", "tomlkit", "tabulate")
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


def commit(root: Path, case: Case, home: Path) -> None:
    """The case's settings become the user's, and the tree as it stands becomes HEAD."""
    settings = {key: value for key, value in case.settings.items() if key != "env"}
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    lines += (f"env.{key} = {json.dumps(value)}" for key, value in case.settings["env"].items())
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
        commit(root, case, scratch / "home")
        for name in sorted(edits.keys() - done):
            done.add(name)
            (root / case.file).write_bytes(edits[name])
            yield name, root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("regressions", "refactorings"))
    parser.add_argument("--packages", nargs="+", default=TUNED_ON, choices=TUNED_ON + HELD_OUT)
    parser.add_argument("--only", default="", help="only the cases with this in their name")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    found, times, uncompared = 0, [], 0
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        (scratch / "home").mkdir()
        os.environ["GREENLOOP_HOME"] = str(scratch / "home")
        for name, root in patches(options.part, options.packages, options.only, scratch):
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
