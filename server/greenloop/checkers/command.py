"""Any command as a check; and vitest and `go test`, which need no settings."""

import json
import os
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import ParseError

from greenloop.checkers.checker import Checker, Report, Workdir
from greenloop.checkers.formats import places_in, read_junit, read_lines, read_sarif
from greenloop.config import CheckCommand
from greenloop.core.access import Need
from greenloop.core.errors import GreenloopError
from greenloop.runner.interpreter import Interpreter
from greenloop.workspace.snapshot import Snapshot

_MOST_CHARACTERS = 30_000 if os.name == "nt" else 500_000  # of file names on a command line
_INTERPRETERS = re.compile(r"(ba|z)?sh|python3?|node|ruby|perl|pwsh")
_RUNNERS = {"make": "makefile", "just": "justfile"}
_RUNNERS |= dict.fromkeys(("npm", "pnpm", "yarn"), "package.json")


class CommandChecker(Checker):
    def __init__(self, name: str, spec: CheckCommand, python: Interpreter) -> None:
        folder = posixpath.normpath(spec.cwd)
        super().__init__(name, "" if folder == "." else folder, python, spec.files)
        self.spec = spec
        self.runs_tests, self.detail = spec.output == "junit", " ".join(spec.command)

    def is_defined_by(self, path: str) -> bool:
        """Its script, the file that its runner reads, or settings that bear its program's name."""
        first, *arguments = self.spec.command
        program, name = Path(first).stem.lower(), posixpath.basename(path).lower()
        scripts = [first, *arguments[:1]] if _INTERPRETERS.fullmatch(program) else [first]
        if path in (posixpath.normpath(posixpath.join(self.folder, each)) for each in scripts):
            return True
        settings = rf"\.{re.escape(program)}(rc|ignore)?(\..+)?|{re.escape(program)}\.config\..+"
        return name == _RUNNERS.get(program) or re.fullmatch(settings, name) is not None

    def environment(self, workdir: Workdir) -> Mapping[str, str]:
        return {}

    def command(self, workdir: Workdir, report: str = "") -> list[str]:
        """The files are never read by a shell, and none of them can pass for an option."""
        command = []
        for argument in self.spec.command:
            if argument == "{files}":
                files = workdir.files(self.reads)
                command += [f"./{posixpath.relpath(path, self.folder or '.')}" for path in files]
            else:
                command.append(argument.replace("{report}", report))
        if sum(map(len, command)) > _MOST_CHARACTERS:
            message = f"The check {self.name} has too many files for one command. Give it a folder."
            raise GreenloopError(message)
        return command

    async def check(self, workdir: Workdir) -> Report:
        if "{files}" in self.spec.command and not workdir.files(self.reads):
            return Report()
        notes = workdir.launch.temporary / "connections-of-a-check"
        notes.write_bytes(b"")
        report = await self._run(workdir, {"GREENLOOP_KEEP_CONNECTIONS": str(notes)})
        rows = (row.partition(" ") for row in notes.read_text("utf-8", "replace").splitlines())
        # A host that may not answer anyone explains nothing, unless something has failed.
        has_failed = any(finding.kind != "diagnostic" for finding in report.findings)
        needs = dict.fromkeys(
            Need.model_validate({"kind": kind.replace("beyond", "network"), "what": what})
            for kind, _, what in rows
            if kind != "beyond" or has_failed
        )
        # Which of its tests that has touched is not known.
        return Report(complete=False, needs=tuple(needs)) if needs else report

    async def _run(self, workdir: Workdir, env: Mapping[str, str]) -> Report:
        file = workdir.scratch / "report"
        file.unlink(missing_ok=True)
        command = self.command(workdir, str(file))
        done = await workdir.run(command, self.spec.timeout, {**env, **self.environment(workdir)})
        is_written = file.is_file() and not file.is_symlink()
        printed = done.out + b"\n" + done.err if self.spec.output == "lines" else done.out
        try:
            report = self.read(file.read_bytes() if is_written else printed, workdir)
        except (ParseError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if done.status == 0:
                return workdir.crash(f"It gave no {self.spec.output} report. Correct its command.")
            report = Report()
        return workdir.with_exit_status(done, report)

    def read(self, data: bytes, workdir: Workdir) -> Report:
        if self.spec.output == "lines":
            return read_lines(data.decode("utf-8", "replace"), workdir)
        reader = read_junit if self.spec.output == "junit" else read_sarif
        return reader(data, workdir)


_ALL_BUT_PYTHON = ("*", "!*.py", "!*.pyi", "!*.md", "!*.rst")


class Vitest(CommandChecker):
    def __init__(self, folder: str, snapshot: Snapshot, python: Interpreter) -> None:
        home = snapshot.root / folder
        places = (str(each / "node_modules" / ".bin") for each in (home, *home.parents))
        program = shutil.which("vitest", path=os.pathsep.join(places))
        options = "--reporter=junit", "--outputFile={report}"
        command: tuple[str, ...] = (program or "vitest", "run", *options)
        command += ("--bail=0", "--coverage.enabled=false", "--passWithNoTests")
        spec = CheckCommand(command=command, output="junit", files=_ALL_BUT_PYTHON, cwd=folder)
        super().__init__("vitest", spec, python)
        self.detail = f"{program}, for {posixpath.join(folder, 'package.json')}"
        if not program:
            self.missing = f"it is not installed. Run `npm install` in {folder or 'the workspace'}."

    def environment(self, workdir: Workdir) -> Mapping[str, str]:
        return {"CI": "true"}  # so that it refuses `.only`, and writes no missing snapshot


class GoTest(CommandChecker):
    def __init__(self, folder: str, python: Interpreter) -> None:
        command = ("go", "test", "-json", "-count=1", "./...")
        spec = CheckCommand(command=command, files=_ALL_BUT_PYTHON, cwd=folder)
        super().__init__("go", spec, python)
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
