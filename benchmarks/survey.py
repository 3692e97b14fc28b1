"""Holds greenloop, with no settings, to plain pytest on varied projects from PyPI.

On each, `check --all` must agree with pytest test for test, a patch that breaks a test must be
`failed`, and its reverse `verified`. The exit status is 1 if any of that does not hold.
"""

import argparse
import ast
import difflib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import sdists
from greenloop.checking.results import Results
from greenloop.checking.storage import load_results
from greenloop.source.outline import key_of
from greenloop.source.syntax import function_nodes, without_docstring
from greenloop.workspace.tree import Tree

_PLUGIN = """
import json, os
results = {}

def pytest_runtest_logreport(report):
    was = results.get(report.nodeid, "skipped")
    passed = report.when == "call" and report.passed and not hasattr(report, "context")
    now = "passed" if passed and was != "failed" else was
    results[report.nodeid] = "failed" if report.failed else now

def pytest_collectreport(report):
    if report.failed:
        results[report.nodeid] = "failed"

def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput"):
        with open(os.environ["SURVEY_RESULTS"], "w") as file:
            json.dump(results, file)
"""


@dataclass
class Project:
    name: str
    version: str
    python: str
    about: str
    needs: list[str]
    folder: str = ""
    env: dict[str, str] = field(default_factory=dict)


class Trip:
    def __init__(self, project: Project, python: str, scratch: Path) -> None:
        self.root = sdists.CACHE / "survey" / (project.folder or project.name)
        if not self.root.exists():  # kept, since an editable install builds its extensions there
            sdists.unpack(project.name, project.version, self.root)
        needs = ["-e", str(self.root), *project.needs]
        self.python = sdists.environment(f"survey-{project.name}", needs, python)
        self.scratch = scratch
        self.env = os.environ | project.env
        self.env["VIRTUAL_ENV"] = str(self.python.parents[1])
        self.env["PATH"] = f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"
        self.env["GREENLOOP_HOME"] = str(scratch / "home")
        (scratch / "survey_plugin.py").write_text(_PLUGIN)

    def pytest(self, *arguments: str) -> dict[str, str]:
        results = self.scratch / "results.json"
        results.unlink(missing_ok=True)
        env = self.env | {"PYTHONPATH": str(self.scratch), "SURVEY_RESULTS": str(results)}
        command = [self.python, "-m", "pytest", "-p", "survey_plugin", "--maxfail=0"]
        command += ["--continue-on-collection-errors", *arguments]
        subprocess.run(command, cwd=self.root, env=env, capture_output=True, timeout=900)
        return json.loads(results.read_text()) if results.exists() else {}

    def greenloop(self, *arguments: str, stdin: str = "") -> dict:
        command = [sys.executable, "-m", "greenloop", *arguments, "--json"]
        done = subprocess.run(
            command, cwd=self.root, env=self.env, input=stdin.encode(), capture_output=True
        )
        return json.loads(done.stdout)

    def results(self) -> Results:
        os.environ["GREENLOOP_HOME"] = str(self.scratch / "home")
        return load_results(Tree(self.root), markers="")


def breakages(root: Path, known: Results) -> Iterator[tuple[str, str, list[str]]]:
    """A file, its text with one function made to raise, and passing tests that ran that."""
    files = [path for path in known.footprints.files if path.endswith(".py")]
    for path in sorted(p for p in files if "test" not in p.removeprefix("src/pytest_")):
        lines = (root / path).read_bytes().decode().splitlines(keepends=True)
        for classes, node in function_nodes(ast.parse("".join(lines))):
            tests = known.footprints.users_of(key_of(path, ".".join((*classes, node.name))))
            tests = {test for test in tests if known.run.results[test].status == "passed"}
            body = without_docstring(node)
            if 0 < len(tests) <= 20 and body and body[0].lineno > node.lineno:
                at, indent = body[0].lineno - 1, " " * body[0].col_offset
                slip = f"{indent}int('not a number')\n"
                yield path, "".join([*lines[:at], slip, *lines[at:]]), sorted(tests)


def diff(path: str, old: str, new: str) -> str:
    sides = (text.splitlines(keepends=True) for text in (old, new))
    return "".join(difflib.unified_diff(*sides, f"a/{path}", f"b/{path}"))


def survey(trip: Trip) -> tuple[list[str], list[str]]:
    """The cells of a project's row, and what went wrong."""
    theirs, checked = trip.pytest(), trip.greenloop("check", "--all")
    if not theirs:
        return [], [f"Plain pytest runs no test in {trip.root}."]
    known = trip.results()
    ours = {test: result.status for test, result in known.run.results.items()}
    ours |= dict.fromkeys(known.run.errors, "failed")
    differing = sorted(test for test in {*ours, *theirs} if ours.get(test) != theirs.get(test))
    wrong = [f"{test}: {ours.get(test)}, not {theirs.get(test)}" for test in differing[:10]]
    wrong += [checked["summary"]] * (checked["outcome"] == "error")
    crashed = [f for f in checked["findings"] if not f["path"]]
    wrong += [f"{finding['id']}: {finding['message'][:500]}" for finding in crashed]
    failing = sum(status == "failed" for status in theirs.values())
    cells = [f"{len(theirs):,}", str(failing), str(len(differing))]
    for path, broken, tests in breakages(trip.root, known):
        file = trip.root / path
        good = file.read_bytes()
        try:
            file.write_bytes(broken.encode())
            if "failed" not in trip.pytest(*{t.partition("::")[0] for t in tests}).values():
                continue
            mended = trip.greenloop("verify", "-", stdin=diff(path, broken, good.decode()))
        finally:
            file.write_bytes(good)
        broke = trip.greenloop("verify", "-", stdin=diff(path, good.decode(), broken))
        # It must fail for the tests that it breaks, and not for a linter's remark.
        blamed = any(f["source"] == "pytest" and not f["old"] for f in broke["findings"])
        wrong += [f"breaking: {broke['summary']}"] * (broke["outcome"] != "failed" or not blamed)
        wrong += [f"reverse: {mended['summary']}"] * (mended["outcome"] != "verified")
        return [*cells, broke["outcome"], mended["outcome"], checked["scope"]], wrong
    return cells, [*wrong, "No function was found whose breaking a test notices."]


def main() -> int:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(listed), help="by default, all")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| Project | Python | Has | Tests | Failing | Differing | Patch | Reverse | Scope |")
    troubled = 0
    for name in parser.parse_args().names:
        project = Project(name, **listed[name])
        python = shutil.which(f"python{project.python}")
        if python is None:
            raise SystemExit(f"{name} needs python{project.python}. Put it on PATH.")
        with tempfile.TemporaryDirectory() as scratch:
            cells, wrong = survey(Trip(project, python, Path(scratch)))
        row = [f"{name} {project.version}", project.python, project.about, *cells]
        print(f"| {' | '.join(row)} |", *wrong, sep="\n    ", flush=True)
        troubled += bool(wrong)
    return int(troubled > 0)


if __name__ == "__main__":
    sys.exit(main())
