"""Any command as a check."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from xml.etree.ElementTree import ParseError

from greenloop.checks.interpreter import Interpreter
from greenloop.checks.tools.formats import read_junit, read_lines, read_sarif
from greenloop.checks.tools.tool import Report, Site, Tool
from greenloop.config import CheckCommand
from greenloop.core.errors import GreenloopError

_MOST_CHARACTERS = 30_000 if os.name == "nt" else 500_000  # of file names on a command line
_INTERPRETERS = re.compile(r"(ba|z)?sh|python3?|node|ruby|perl|pwsh")
_RUNNERS = {"make": "makefile", "just": "justfile"} | dict.fromkeys(
    ("npm", "pnpm", "yarn"), "package.json"
)


class CommandTool(Tool):
    def __init__(
        self, name: str, spec: CheckCommand, python: Interpreter, ignored: Callable[[str], bool]
    ) -> None:
        folder = posixpath.normpath(spec.cwd)
        super().__init__(name, "" if folder == "." else folder, python, spec.files)
        self.spec, self._ignored = spec, ignored
        self.runs_tests, self.detail = spec.output == "junit", " ".join(spec.command)

    def is_defined_by(self, path: str) -> bool:
        """Its script, the file that its runner reads, or settings that bear its program's name."""
        first, *rest = self.spec.command
        program, name = Path(first).stem.lower(), posixpath.basename(path).lower()
        scripts = [first, *rest[:1]] if _INTERPRETERS.fullmatch(program) else [first]
        if path in (posixpath.normpath(posixpath.join(self.folder, each)) for each in scripts):
            return True
        settings = rf"\.{re.escape(program)}(rc|ignore)?(\..+)?|{re.escape(program)}\.config\..+"
        return name == _RUNNERS.get(program) or re.fullmatch(settings, name) is not None

    def own_files(self, site: Site) -> list[str]:
        paths = site.snapshot.files()
        return [path for path in paths if self.concerns(path) and not self._ignored(path)]

    def environment(self, site: Site) -> Mapping[str, str]:
        return {}

    def command(self, site: Site, report: str = "") -> list[str]:
        """The files are never read by a shell, and none of them can pass for an option."""
        command = []
        for argument in self.spec.command:
            if argument == "{files}":
                names = (posixpath.relpath(p, self.folder or ".") for p in self.own_files(site))
                command += [f"./{name}" for name in names]
            else:
                command.append(argument.replace("{report}", report))
        if sum(map(len, command)) > _MOST_CHARACTERS:
            raise GreenloopError(
                f"The check {self.name} has too many files for one command. Give it a folder."
            )
        return command

    async def inspect(self, site: Site) -> Report:
        if "{files}" in self.spec.command and not self.own_files(site):
            return Report()
        file = site.scratch / "report"
        file.unlink(missing_ok=True)
        command = self.command(site, str(file))
        done = await site.run(command, self.spec.timeout, self.environment(site))
        is_written = file.is_file() and not file.is_symlink()
        printed = done.out + b"\n" + done.err if self.spec.output == "lines" else done.out
        try:
            report = self.read(file.read_bytes() if is_written else printed, site)
        except (ParseError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if done.status == 0:
                return site.crash(f"It gave no {self.spec.output} report. Correct its command.")
            report = Report()
        return site.judged(done, report)

    def read(self, data: bytes, site: Site) -> Report:
        if self.spec.output == "lines":
            return read_lines(data.decode("utf-8", "replace"), site)
        return (read_junit if self.spec.output == "junit" else read_sarif)(data, site)
