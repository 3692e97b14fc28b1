"""Finds real fixes in the projects of fixes.toml, and notes which tests run each function.

    python benchmarks/fixes.py [PROJECT...]

A fix is a function that differs by a few lines between two releases, and whose old text fails tests
that are new or changed in the later one, and no others. Nobody picks them, so small features
are among them.
"""

import ast
import difflib
import functools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import coverage

import sdists
from greenloop.proof.changes.statements import changed_statements
from greenloop.source.syntax import first_line, function_nodes, parameters, parse, without_docstring
from repair_cases import sources

LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_MOST_LINES, _MOST_FAILURES, _MOST_FIXES, _MOST_TESTS = 16, 8, 10, 25
_IS_A_TEST = re.compile(r"(^|/)(test|conftest)")


class Function(NamedTuple):
    first: int
    last: int
    parameters: list[str]
    text: str


@functools.cache
def functions_in(source: str) -> dict[str, Function]:
    lines = source.split("\n")
    return {
        "::".join([*classes, node.name]): Function(
            first_line(node),
            node.end_lineno,
            [each.arg for each in parameters(node)],
            "\n".join(lines[first_line(node) - 1 : node.end_lineno]),
        )
        for classes, node in function_nodes(parse(source))
    }


def with_function(source: str, name: str, text: str) -> str:
    function, lines = functions_in(source)[name], source.split("\n")
    return "\n".join([*lines[: function.first - 1], text, *lines[function.last :]])


def _read(root: Path, path: str) -> str:
    return (root / path).read_text("utf-8") if (root / path).is_file() else ""


def _code(function: Function) -> list[str]:
    """Its lines, without layout, comments and docstring."""
    source = f"if 1:\n{function.text}" if function.text[0].isspace() else function.text
    node = ast.parse(source).body[0]
    node = node.body[0] if isinstance(node, ast.If) else node
    return "\n".join(map(ast.unparse, [*node.decorator_list, *without_docstring(node)])).split("\n")


class Project:
    def __init__(self, name: str) -> None:
        listed = LISTED[name]
        self.name, self.options = name, ["-o", "addopts=", *listed.get("options", ())]
        self.tests = listed.get("tests", ())
        self.earlier = sources(name, listed["releases"][0])
        self.root = sdists.CACHE / "fixes" / name
        if not self.root.exists():
            sdists.unpack(name, listed["releases"][1], self.root)
        needs = ["-e", str(self.root), "pytest", "pytest-cov", *listed.get("needs", ())]
        self.python = sdists.environment(f"fixes-{name}", needs)
        if not (self.root / ".git").exists():
            self.git("init", "-q")
            (self.root / ".git" / "info" / "exclude").write_text("__pycache__\n.pytest_cache\n")
            self.commit()
            self.git("tag", "release")
        self.reset()

    def git(self, *arguments: str) -> None:
        author = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
        subprocess.run(["git", *author, *arguments], cwd=self.root, check=True)

    def commit(self) -> None:
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Base")

    def reset(self) -> None:
        self.git("reset", "-q", "--hard", "release")
        self.git("clean", "-qfd")

    def write(self, files: dict[str, str]) -> None:
        for path, text in files.items():
            (self.root / path).write_text(text, "utf-8")
            # Python would take the bytecode of an edit of the same size, made in the same second.
            shutil.rmtree((self.root / path).parent / "__pycache__", ignore_errors=True)

    def failures(self, *arguments: str, seconds: float | None = 40) -> dict[str, str]:
        """Each with its message."""
        command = [self.python, "-m", "pytest", "-q", "--tb=no", "-rfE", *self.options, *arguments]
        env = os.environ | {"COLUMNS": "500"}
        try:
            said = subprocess.run(
                command, cwd=self.root, capture_output=True, text=True, env=env, timeout=seconds
            ).stdout
        except subprocess.TimeoutExpired:  # An old function may deadlock.
            return dict.fromkeys(map(str, range(_MOST_FAILURES)), "")
        return dict(re.findall(r"^(?:FAILED|ERROR) (.+?)(?: - (.*))?$", said, re.MULTILINE))

    @functools.cached_property
    def survey(self) -> dict:
        """`reaching` has the test functions that run each function, and `fixes` has the fixes."""
        file = self.root.with_name(f"{self.name}.json")
        if not file.exists():
            reaching = self._reaching()
            fixes = list(self._fixes(reaching))
            file.write_text(json.dumps({"reaching": reaching, "fixes": fixes}))
            self.reset()
        return json.loads(file.read_text())

    def _coverage(self, *tests: str) -> tuple[coverage.CoverageData, dict[str, str]]:
        """With the failures."""
        (settings := self.root / ".git" / "coverage.ini").write_text("[run]")
        measuring = ["--cov=.", f"--cov-config={settings}", "--cov-context=test", "--cov-report="]
        failing = self.failures(*measuring, "--continue-on-collection-errors", *tests, seconds=None)
        data = coverage.CoverageData(self.root / ".coverage")
        data.read()
        return data, failing

    def is_all_run(self, fix: dict, files: Iterable[str]) -> bool:
        """Whether the tests that are left run every statement that the fix has brought."""
        ((path, undone),) = fix["undone"].items()
        self.write(fix["tests"])
        ran = self._coverage(*files)[0].lines(str(self.root / path)) or ()
        brought = changed_statements(path, undone, _read(self.root, path))
        self.reset()
        return all(not each.lines or each.lines.intersection(ran) for each in brought)

    def _reaching(self) -> dict[str, list[str]]:
        (data, failing), reaching = self._coverage(*self.tests), {}
        broken = {test.partition("[")[0] for test in failing}
        for file in sorted(data.measured_files()):
            path, by_line = os.path.relpath(file, self.root), data.contexts_by_lineno(file)
            for name, function in functions_in(_read(self.root, path)).items():
                seen = (by_line.get(n, ()) for n in range(function.first, function.last + 1))
                tests = {re.split(r"[\[|]", each)[0] for contexts in seen for each in contexts}
                if (tests := sorted(tests - broken - {""})) and not _IS_A_TEST.search(path):
                    reaching[f"{path}::{name}"] = tests
        return reaching

    def _versions(self, key: str) -> tuple[Function | None, Function | None]:
        path, _, name = key.partition("::")
        old, new = (functions_in(_read(root, path)).get(name) for root in (self.earlier, self.root))
        return old, new

    def _is_new(self, test: str) -> bool:
        old, new = self._versions(test)
        return bool(new) and (not old or _code(old) != _code(new))

    def _fixes(self, reaching: dict[str, list[str]]) -> Iterator[dict]:
        found = 0
        for key in random.Random(0).sample(sorted(reaching), len(reaching)):
            (old, new), (path, _, name) = self._versions(key), key.partition("::")
            if not old or old.parameters != new.parameters or _code(old) == _code(new):
                continue
            steps = difflib.ndiff(_code(old), _code(new))
            new_tests = list(filter(self._is_new, reaching[key]))
            if (
                sum(step[0] in "+-" for step in steps) > _MOST_LINES
                or not 0 < len(new_tests) <= _MOST_TESTS
            ):
                continue
            undone = {path: with_function(_read(self.root, path), name, old.text)}
            self.write(undone)
            failing = self.failures(f"--maxfail={_MOST_FAILURES}", *new_tests)
            self.reset()
            is_broken = re.search("NameError|ImportError", str(failing))  # It needs what has gone.
            if is_broken or not 0 < len(failing) < _MOST_FAILURES:
                continue
            caught = {test.partition("[")[0] for test in failing} & {*new_tests}
            self.write((tests := self._without(caught)) | undone)
            left = [test for test in reaching[key] if test not in caught or self._versions(test)[1]]
            is_unnoticed = left and not self.failures("-x", *left[:_MOST_TESTS])
            self.reset()
            if is_unnoticed:
                yield {"function": key, "undone": undone, "tests": tests}
                if (found := found + 1) == _MOST_FIXES:
                    return

    def _without(self, tests: set[str]) -> dict[str, str]:
        """The test files with each test as it was before the fix, or gone if it cannot be so."""
        earlier = {test: old.text for test in tests if (old := self._versions(test)[0])}
        self._put(earlier.items())
        failing = self.failures(*earlier) if earlier else {}
        gone = (tests - earlier.keys()) | {test.partition("[")[0] for test in failing} & tests
        self._put((test, re.match(" *", self._versions(test)[1].text)[0] + "pass") for test in gone)
        files = {path: _read(self.root, path) for path in {test.split("::")[0] for test in tests}}
        self.reset()
        return files

    def _put(self, texts: Iterable[tuple[str, str]]) -> None:
        for test, text in texts:
            path, _, name = test.partition("::")
            self.write({path: with_function(_read(self.root, path), name, text)})


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for project in map(Project, sys.argv[1:] or LISTED):
        fixes, reaching = project.survey["fixes"], project.survey["reaching"]
        print(f"{project.name}: {len(fixes)} fixes, in {len(reaching)} functions", flush=True)
