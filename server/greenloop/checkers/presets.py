"""vitest and `go test`, which need no settings."""

import json
import os
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping

from greenloop.checkers.checker import Report, Workdir
from greenloop.checkers.command import CommandChecker
from greenloop.checkers.formats import places_in, read_lines
from greenloop.config import CheckCommand
from greenloop.runner.interpreter import Interpreter
from greenloop.workspace.snapshot import Snapshot

_ALL_BUT_PYTHON = ("*", "!*.py", "!*.pyi", "!*.md", "!*.rst")


class Vitest(CommandChecker):
    def __init__(
        self, folder: str, snapshot: Snapshot, python: Interpreter, ignored: Callable[[str], bool]
    ) -> None:
        home = snapshot.root / folder
        places = (str(each / "node_modules" / ".bin") for each in (home, *home.parents))
        program = shutil.which("vitest", path=os.pathsep.join(places))
        command: tuple[str, ...] = (
            program or "vitest",
            "run",
            "--reporter=junit",
            "--outputFile={report}",
        )
        command += ("--bail=0", "--coverage.enabled=false", "--passWithNoTests")
        spec = CheckCommand(command=command, output="junit", files=_ALL_BUT_PYTHON, cwd=folder)
        super().__init__("vitest", spec, python, ignored)
        self.detail = f"{program}, for {posixpath.join(folder, 'package.json')}"
        if not program:
            self.missing = f"it is not installed. Run `npm install` in {folder or 'the workspace'}."

    def environment(self, workdir: Workdir) -> Mapping[str, str]:
        return {"CI": "true"}  # so that it refuses `.only`, and writes no missing snapshot


def uses_vitest(manifest: bytes) -> bool:
    return re.search(rb'"vitest"\s*:', manifest) is not None


class GoTest(CommandChecker):
    def __init__(self, folder: str, python: Interpreter, ignored: Callable[[str], bool]) -> None:
        command = ("go", "test", "-json", "-count=1", "./...")
        spec = CheckCommand(command=command, files=_ALL_BUT_PYTHON, cwd=folder)
        super().__init__("go", spec, python, ignored)
        self.runs_tests, program = True, python.find("go")
        self.detail = f"{program} test, for {posixpath.join(folder, 'go.mod')}"
        if not program:
            self.missing = "it is not installed. Put `go` on PATH."

    def environment(self, workdir: Workdir) -> Mapping[str, str]:
        """Confined, it cannot write to the user's build cache."""
        return {"GOCACHE": str(workdir.scratch / "go")} if workdir.launch.wrapper else {}

    def read(self, data: bytes, workdir: Workdir) -> Report:
        printed: dict[tuple[str, str], list[str]] = defaultdict(list)
        ended: dict[tuple[str, str], str] = {}
        compiler: list[str] = []
        for line in data.decode("utf-8", "replace").split("\n"):
            event = json.loads(line) if line.startswith('{"') else {"Output": line + "\n"}
            key = event.get("Package", ""), event.get("Test", "")
            (printed[key] if key[0] else compiler).append(event.get("Output", ""))
            if event.get("Action") in ("run", "pass", "fail", "skip"):
                ended[key] = event["Action"]
        errors = read_lines("".join(compiler), workdir, "utf-8").findings
        findings, passed, complete = [*errors], set(), not errors
        for (package, test), how in ended.items():
            folder, text = self._folder_of(package, workdir), "".join(printed[package, test])
            name = f"{posixpath.normpath(posixpath.join(self.folder, folder))}::{test}"
            if test and how == "pass":
                passed.add(name)
            elif test and how in ("fail", "run"):  # one that never ended took its package down
                said = re.sub(r"(?m)^\s*(=== \w+|--- FAIL).*\n", "", text) or "It failed."
                path, line_number = next(places_in(said, workdir, folder), ("", 1))
                said = re.sub(r"^\s*\S+\.go:\d+: ", "", said)
                findings.append(workdir.failure(name, path, line_number, said))
                complete &= how == "fail" and "\npanic: " not in text
            elif how == "fail" and not errors and not _has_a_failed_test(package, ended):
                findings.append(workdir.failure(name, "", 1, text, "collection"))
                complete = False
        return Report(tuple(findings), frozenset(passed), complete)

    def _folder_of(self, package: str, workdir: Workdir) -> str:
        manifest = workdir.snapshot.read(posixpath.join(self.folder, "go.mod")) or b""
        module = re.search(r'(?m)^\W*module\s+"?([^\s"]+)', manifest.decode("utf-8", "replace"))
        return f".{package.removeprefix(module[1]) if module else ''}/"


def _has_a_failed_test(package: str, ended: Mapping[tuple[str, str], str]) -> bool:
    return any(of == package and t and how in ("fail", "run") for (of, t), how in ended.items())
