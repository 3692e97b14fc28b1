"""mypy, pyright and ty: the project's own copy, with its own settings."""

import asyncio
import contextlib
import json
import os
import posixpath
import re
from dataclasses import replace
from pathlib import Path

from greenloop.checkers.checker import Checker, Report, Workdir
from greenloop.checkers.formats import read_lines
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.subprojects import holds_tests
from greenloop.workspace import process
from greenloop.workspace.tool_config import read_table

_OWN_FILES = ("mypy.ini", ".mypy.ini", "pyrightconfig.json", "ty.toml")
SETTINGS_FILES = ("pyproject.toml", "setup.cfg", *_OWN_FILES)
_SECONDS = 600
_MYPY_OUTPUT = (
    *("--show-column-numbers", "--show-error-end", "--show-error-codes", "--hide-error-context"),
    *("--no-pretty", "--no-color-output", "--no-error-summary"),
)
_NOT_SOURCE = re.compile(r"setup\.py|noxfile\.py|tests?|testing|docs?|examples?")


class TypeChecker(Checker):
    def __init__(self, name: str, folder: str, python: Interpreter, config: str | None) -> None:
        super().__init__(name, folder, python, ("*.py", "*.pyi", "py.typed", *SETTINGS_FILES))
        self.config, self.program = config, python.find(name) or ""
        self.asked = False  # the editor has shown one of its diagnostics, to have it fixed
        self.detail = f"{self.program}, for {config}"
        if not self.program:
            self.missing = f"it is not installed. Run `{python.installer(name)}`."


def _editable_folders(workdir: Workdir) -> list[str]:
    """The sandbox's copies of the folders to which editable installs point in the user's tree."""
    launch, folders = workdir.launch, []
    for real in map(Path.resolve, launch.interpreter.editable_folders()):
        if real.is_relative_to(launch.origin):
            folders.append(launch.sandbox / real.relative_to(launch.origin))
    return [str(folder) for folder in folders if folder.is_dir()]


class Mypy(TypeChecker):
    """Saves use its daemon. A proof, like its tests, has a fresh process."""

    def __init__(self, folder: str, python: Interpreter, config: str | None, warm: bool) -> None:
        super().__init__("mypy", folder, python, config)
        self._dmypy = python.find("dmypy") if warm else None
        self._daemon: asyncio.Task[None] | None = None
        self._served: list[str] = []

    async def check(self, workdir: Workdir) -> Report:
        options, targets = [*_MYPY_OUTPUT], self._targets(workdir)
        if not self.python.program("mypy"):
            options.append(f"--python-executable={self.python.path}")
        done = await self._ask_daemon(workdir, options, targets) if self._dmypy else None
        done = done or await workdir.run([self.program, *options, *targets], _SECONDS)
        report = read_lines(done.out.decode("utf-8", "replace"), workdir, "utf-8")
        blocked = done.status == 2 or any(each.code == "syntax" for each in report.findings)
        return workdir.with_exit_status(done, replace(report, complete=not blocked))

    def _targets(self, workdir: Workdir) -> list[str]:
        """What its settings name; or else `src`; or else the packages and modules at the top."""
        if self.config:
            keys = ("tool", "mypy") if self.config.endswith(".toml") else ("mypy",)
            own = read_table(workdir.snapshot.read(self.config), self.config, *keys) or {}
            if own.keys() & {"files", "packages", "modules"}:
                return []
        start = f"{self.folder}/" if self.folder else ""
        files = workdir.files(lambda p: p.startswith(start) and p.endswith((".py", ".pyi")))
        paths = [path.removeprefix(start) for path in files]
        if any(path.startswith("src/") for path in paths):
            return ["src"]
        tops = {p for p in paths if "/" not in p and not holds_tests(p)}
        tops |= {posixpath.dirname(p) for p in paths if re.fullmatch(r"[^/]+/__init__\.pyi?", p)}
        return [f"./{top}" for top in sorted(tops) if not _NOT_SOURCE.fullmatch(top)] or ["."]

    async def _ask_daemon(
        self, workdir: Workdir, options: list[str], targets: list[str]
    ) -> process.Finished | None:
        """None if it cannot serve, as under `follow_imports = silent`. Then it is given up."""
        status = workdir.scratch / f"dmypy-{self.folder.replace('/', '-')}.json"
        dmypy = [self._dmypy or "", f"--status-file={status}"]
        if self._daemon is None or self._daemon.done() or targets != self._served:
            await self.stop()
            status.unlink(missing_ok=True)
            self._daemon = asyncio.create_task(_serve([*dmypy, "daemon", "--", *options], workdir))
            self._served = targets
        while not (status.exists() and status.stat().st_size) and not self._daemon.done():
            await asyncio.wait([self._daemon], timeout=0.05)
        if not self._daemon.done():
            done = await workdir.run([*dmypy, "run", "--", *options, *targets], _SECONDS)
            if done.status in (0, 1) or b": error: " in done.out:
                return done
        self._dmypy = None
        await self.stop()
        return None

    async def stop(self) -> None:
        daemon, self._daemon = self._daemon, None
        if daemon:
            daemon.cancel()
            await asyncio.gather(daemon, return_exceptions=True)


async def _serve(command: list[str], workdir: Workdir) -> None:
    async with process.started(command, workdir.launch.cwd, workdir.launch.env) as child:
        process.lower_priority(child.pid)  # the next save's tests come first
        try:
            streams = child.stdout, child.stderr
            await asyncio.gather(*(process.drain(stream, bytearray(), 1) for stream in streams))
        finally:
            await process.wind_down(child, finished=False)  # so that it removes its socket


class Pyright(TypeChecker):
    async def check(self, workdir: Workdir) -> Report:
        folders = [*_editable_folders(workdir), workdir.launch.env["PYTHONPATH"]]
        # Without the second variable, its wrapper looks online for a newer one.
        env = {"PYTHONPATH": os.pathsep.join(folders), "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
        command = [self.program, "--outputjson", "--pythonpath", str(self.python.path)]
        done = await workdir.run(command, _SECONDS, env)
        # Warnings fail basedpyright, and are squiggles in an editor; pyright passes with them.
        levels = ("error", "warning") if self.asked or self.name != "pyright" else ("error",)
        findings = []
        with contextlib.suppress(ValueError, LookupError):
            for each in json.loads(done.out[done.out.index(b"{") :])["generalDiagnostics"]:
                if each["severity"] in levels and (path := workdir.path(each["file"])):
                    findings.append(workdir.from_lsp(path, each, each.get("rule", "")))
            report = Report(tuple(findings), complete=done.status in (0, 1))
            return workdir.with_exit_status(done, report)
        return workdir.crash(f"It gave no report: {done.complaint[-1500:]}")


class Ty(TypeChecker):
    async def check(self, workdir: Workdir) -> Report:
        command = [self.program, "check", "--output-format=concise", f"--python={self.python.path}"]
        command += [f"--extra-search-path={folder}" for folder in _editable_folders(workdir)]
        done = await workdir.run(command, _SECONDS)
        report = read_lines(done.out.decode("utf-8", "replace"), workdir)
        return workdir.with_exit_status(done, replace(report, complete=done.status in (0, 1)))
