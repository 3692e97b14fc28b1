"""Any command as a check."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from xml.etree.ElementTree import ParseError

from greenloop.checkers.checker import Checker, Report, Workdir
from greenloop.checkers.formats import read_junit, read_lines, read_sarif
from greenloop.config import CheckCommand
from greenloop.core.errors import GreenloopError
from greenloop.runner.interpreter import Interpreter

_MOST_CHARACTERS = 30_000 if os.name == "nt" else 500_000  # of file names on a command line
_INTERPRETERS = re.compile(r"(ba|z)?sh|python3?|node|ruby|perl|pwsh")
_RUNNERS = {"make": "makefile", "just": "justfile"} | dict.fromkeys(
    ("npm", "pnpm", "yarn"), "package.json"
)


class CommandChecker(Checker):
    def __init__(
        self, name: str, spec: CheckCommand, python: Interpreter, ignored: Callable[[str], bool]
    ) -> None:
        folder = posixpath.normpath(spec.cwd)
        super().__init__(name, "" if folder == "." else folder, python, spec.files)
        self.spec, self._ignored = spec, ignored
        self.runs_tests, self.detail = spec.output == "junit", " ".join(spec.command)

    def is_defined_by(self, path: str) -> bool:
        """Its script, the file that its runner reads, or settings that bear its program's name."""
        first, *stop = self.spec.command
        program, name = Path(first).stem.lower(), posixpath.basename(path).lower()
        scripts = [first, *stop[:1]] if _INTERPRETERS.fullmatch(program) else [first]
        if path in (posixpath.normpath(posixpath.join(self.folder, each)) for each in scripts):
            return True
        settings = rf"\.{re.escape(program)}(rc|ignore)?(\..+)?|{re.escape(program)}\.config\..+"
        return name == _RUNNERS.get(program) or re.fullmatch(settings, name) is not None

    def own_files(self, workdir: Workdir) -> list[str]:
        paths = workdir.snapshot.files()
        return [path for path in paths if self.reads(path) and not self._ignored(path)]

    def environment(self, workdir: Workdir) -> Mapping[str, str]:
        return {}

    def command(self, workdir: Workdir, report: str = "") -> list[str]:
        """The files are never read by a shell, and none of them can pass for an option."""
        command = []
        for argument in self.spec.command:
            if argument == "{files}":
                names = (posixpath.relpath(p, self.folder or ".") for p in self.own_files(workdir))
                command += [f"./{name}" for name in names]
            else:
                command.append(argument.replace("{report}", report))
        if sum(map(len, command)) > _MOST_CHARACTERS:
            raise GreenloopError(
                f"The check {self.name} has too many files for one command. Give it a folder."
            )
        return command

    async def check(self, workdir: Workdir) -> Report:
        if "{files}" in self.spec.command and not self.own_files(workdir):
            return Report()
        file = workdir.scratch / "report"
        file.unlink(missing_ok=True)
        command = self.command(workdir, str(file))
        done = await workdir.run(command, self.spec.timeout, self.environment(workdir))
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
        return (read_junit if self.spec.output == "junit" else read_sarif)(data, workdir)
