"""Puts reversed real fixes, and refactorings, through `greenloop verify`.

    python benchmarks/behaviour.py regressions|refactorings|hazards [GROUP-OR-PROJECT...]

A regression is a real fix undone, in a tree without the tests that came with that fix. It counts as
shown if the proof gives a difference that no test pins. For a refactoring, any difference is a
false alarm. The group `libraries` is real_bugs.json, and the others are in fixes.toml. Tune nothing
on those that are held out.
"""

import argparse
import ast
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

import fixes
import real_bugs
import repair_cases
import sdists
from behaviour_refactorings import refactorings
from greenloop.core.behaviour import Behaviour
from greenloop.core.effects import Effect
from greenloop.source.syntax import first_line, function_nodes

_MOST_FILES = 3  # Of tests, for one case of fixes.toml.
_ALL_RUN = ", all run"  # The tests that are left run every line of the fix.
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


def configure(given: dict[str, Any]) -> None:
    """The given settings become the user's."""
    settings = {key: value for key, value in given.items() if key != "env"}
    settings["skip_checks"] = [
        "ruff",
        "mypy",
        "pyright",
    ]  # They would stop a case too early.
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    lines += (f"env.{key} = {json.dumps(value)}" for key, value in given["env"].items())
    Path(os.environ["GREENLOOP_HOME"], "config.toml").write_text("\n".join(lines), "utf-8")


def commit(root: Path, settings: dict[str, Any]) -> None:
    configure(settings)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--no-gpg-sign", "-m", "Base"]):
        subprocess.run(["git", *_AUTHOR, *command], cwd=root, check=True)


def verify(root: Path) -> tuple[str, Behaviour | None]:
    """The outcome, and what the comparison found."""
    command = [sys.executable, "-m", "greenloop", "verify", "--against", "HEAD", "--json"]
    command += ["--allow=test-change", "--allow=suppression"]  # Old text has old doctests.
    report = json.loads(subprocess.run(command, cwd=root, capture_output=True).stdout)
    if not report.get("behaviour"):
        return f"{report['outcome']}: {report['summary']}", None
    return report["outcome"], Behaviour.model_validate(report["behaviour"])


def patches(part: str, packages: list[str], only: str, scratch: Path) -> Iterator[tuple[str, Path]]:
    """Leaves each patch uncommitted in turn, and yields its name and its project."""
    done = set()
    for entry, case in zip(real_bugs.load(), repair_cases.real(), strict=True):
        if {entry["package"], "libraries"}.isdisjoint(packages) or only not in case.name:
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
        commit(root, case.settings)
        for name in sorted(edits.keys() - done):
            done.add(name)
            (root / case.file).write_bytes(edits[name])
            yield name, root


def found_patches(part: str, name: str, only: str, number: int) -> Iterator[tuple[str, Path]]:
    """The same for a project of fixes.toml. Only the files with most to do with it are run."""
    project = fixes.Project(name)
    reaching = project.survey["reaching"]
    cases = project.survey["fixes"] if part == "regressions" else _rewritten(project, number)
    for case in (each for each in cases if only in each["function"]):
        files = Counter(test.split("::")[0] for test in reaching[case["function"]])
        files.update(dict.fromkeys(case["tests"], 1000))
        chosen = dict(files.most_common(_MOST_FILES))
        arguments = [*project.options, *chosen]
        configure({"python": str(project.python), "pytest_args": arguments, "env": {}})
        project.reset()
        is_all_run = part == "regressions" and project.is_all_run(case, chosen)
        project.write(case["tests"])
        project.commit()
        project.write(case["undone"])
        yield f"{name} {case['function']}{_ALL_RUN * is_all_run}", project.root
    project.reset()


def _rewritten(project: fixes.Project, number: int) -> list[dict[str, Any]]:
    """One rewrite of each of so many functions, drawn from those that tests run."""
    chance, cases = random.Random(0), []
    for key in chance.sample(sorted(keys := project.survey["reaching"]), len(keys)):
        path, _, name = key.partition("::")
        source = (project.root / path).read_text("utf-8")
        made = list(refactorings(source, fixes.functions_in(source)[name].last))
        if made:
            cases.append({"function": key, "undone": {path: chance.choice(made)[1]}, "tests": {}})
        if len(cases) == number:
            break
    return cases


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
        commit(root, {"python": python, "env": {}})
        edits = [("rewritten", source.replace(*case["edit"]))]
        for name, text in [*edits, *refactorings(source, source.count("\n"))]:
            if only in f"{title}, {name}":
                (root / "shop.py").write_text(text, "utf-8")
                yield f"{title}, {name}", root


def cases_of(options: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, Path]]:
    if options.part == "hazards":
        yield from hazards(options.only, scratch)
        return
    if {"libraries", *(each["package"] for each in real_bugs.load())} & set(options.names):
        yield from patches(options.part, options.names, options.only, scratch)
    for name, listed in fixes.LISTED.items():
        if name in options.names or listed["group"] in options.names:
            yield from found_patches(options.part, name, options.only, options.each)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("regressions", "refactorings", "hazards"))
    parser.add_argument("names", nargs="*", default=["libraries", "applications"])
    parser.add_argument("--only", default="", help="only the cases with this in their name")
    parser.add_argument("--seconds", type=float, default=5, help="for each comparison")
    parser.add_argument("--each", type=int, default=15, help="refactorings of each project")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    tally: Counter[str] = Counter()
    times = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        (scratch / "home").mkdir()
        os.environ["GREENLOOP_HOME"] = str(scratch / "home")
        for name, root in cases_of(options, scratch):
            with (scratch / "home" / "config.toml").open("a") as settings:
                settings.write(f"\nbehaviour_seconds = {options.seconds}\n")
            outcome, behaviour = verify(root)
            seconds = behaviour.seconds if behaviour else 0
            said = [*map(str, behaviour.everything), *behaviour.scope] if behaviour else []
            label = f"{outcome.partition(':')[0]}, {_label(behaviour, options.part)}"
            label += _ALL_RUN * name.endswith(_ALL_RUN)
            print(f"{name}\t{label}\t{seconds:.1f} s", *said or [outcome], sep="\n    ", flush=True)
            tally[label] += 1
            times += [seconds] if behaviour else []
    for label, number in sorted(tally.items()):
        print(f"| {label} | {number} |")
    if times:
        print(f"Added: {statistics.median(times):.1f} s at the median, {max(times):.1f} at most.")


def _label(behaviour: Behaviour | None, part: str) -> str:
    if not behaviour or behaviour.is_uncompared:
        return "not compared"
    shown = behaviour.unpinned if part == "regressions" else behaviour.everything
    if any(isinstance(each, Effect) for each in shown):
        return "shown by the tests' runs"
    return "shown by the search" if shown else "no difference"


if __name__ == "__main__":
    main()
