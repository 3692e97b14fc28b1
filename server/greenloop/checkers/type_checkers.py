"""mypy, pyright and ty: the project's own version, with its settings and on its paths."""

import asyncio
import contextlib
import json
import os
import posixpath
import re
import shlex
import shutil
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from greenloop.checkers.checker import Checker, Report, Workdir
from greenloop.checkers.formats import read_lines
from greenloop.checkers.invocations import Invocation, invocations
from greenloop.checkers.versions import find_copy
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.subprojects import holds_tests
from greenloop.workspace import process
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.spelling import folders_of
from greenloop.workspace.templates import templates_among
from greenloop.workspace.tool_config import tool_table

_OWN_FILES = ("mypy.ini", ".mypy.ini", "pyrightconfig.json", "ty.toml")
SETTINGS_FILES = ("pyproject.toml", "setup.cfg", *_OWN_FILES)
_SECONDS = 600
_MYPY_OUTPUT = (
    *("--show-column-numbers", "--show-error-end", "--show-error-codes", "--hide-error-context"),
    *("--no-pretty", "--no-color-output", "--no-error-summary"),
)
_MYPY_TARGET = re.compile(r"-[pm]$|--(package|module)=")
_NOT_SOURCE = re.compile(r"setup\.py|noxfile\.py|tests?|testing|docs?|examples?")


class TypeChecker(Checker):
    command = ""  # As the project's scripts would call it.
    stays_warm = False

    def __init__(self, name: str, folder: str, python: Interpreter, config: str | None) -> None:
        super().__init__(name, folder, python, ("*.py", "*.pyi", "py.typed", *SETTINGS_FILES))
        self.config = config

    def follow(self, snapshot: Snapshot, for_patches: bool, is_asked: bool) -> None:
        """Takes on the project's version and commands. A patch cannot change them afterwards.

        It `is_asked` if the editor has shown one of its diagnostics, to have that fixed.
        """
        copy = find_copy(self.name, self.python, snapshot, self.folder)
        every = invocations(snapshot, self.command)
        runs = [each for each in every if each.folder == self.folder] or every
        self._runs = list(filter(None, (each.seen_from(self.folder) for each in runs)))
        self._options = self._runs[0].options if self._runs else ()
        self.program, self._is_asked = copy.program, is_asked
        self.advisory = not (copy.is_projects or is_asked)
        self.detail = f"{self.program}, for {self.config}"
        self.detail += f", as {self._runs[0].file} runs it" if self._runs else ""
        wanted = shlex.quote(f"{self.name}{copy.stated.versions if copy.stated else ''}")
        advice = f"Run `{self.python.installer(wanted)}`."
        if not self.program:
            self.missing = f"it is not installed. {advice}"
        elif self.advisory and copy.stated and not for_patches:
            self.missing = f"{self.program} is not the version in {copy.stated.file}. {advice}"

    async def check(self, workdir: Workdir) -> Report:
        report = await self._check(workdir)
        templates = templates_among(workdir.snapshot, {each.path for each in report.findings})
        kept = (f for f in report.findings if f.path not in templates)
        return replace(report, findings=tuple(kept))

    @abstractmethod
    async def _check(self, workdir: Workdir) -> Report: ...

    def _named(self, workdir: Workdir) -> list[str] | None:
        """The paths that the project gives it. None if nothing says, or if that is unclear."""
        if not self._runs or not self._runs[0].is_understood:
            return None
        if not all(each.paths or each.filters for each in self._runs):
            return []
        named = set[str]()
        for run in self._runs:
            if run.filters or any("*" in path for path in run.paths):
                covered = _covered_paths(workdir.python_files(), run)
                named |= {path.removeprefix(f"{self.folder}/") for path in covered}
            else:
                named.update(run.paths)
        # mypy refuses a file that it is given twice, and a path must not look like an option.
        outer = (p for p in named if named.isdisjoint(map(str, PurePosixPath(p).parents)))
        return [f"./{path}" for path in sorted(outer)] or None

    def _sources(self, workdir: Workdir) -> list[str]:
        """A guess at the paths: `src`, or else the packages and modules at the top."""
        start = f"{self.folder}/" if self.folder else ""
        paths = [p.removeprefix(start) for p in workdir.python_files() if p.startswith(start)]
        if any(path.startswith("src/") for path in paths):
            return ["src"]
        tops = {p for p in paths if "/" not in p and not holds_tests(p)}
        tops |= {posixpath.dirname(p) for p in paths if re.fullmatch(r"[^/]+/__init__\.pyi?", p)}
        return [f"./{top}" for top in sorted(tops) if not _NOT_SOURCE.fullmatch(top)] or ["."]

    def _arguments(self, workdir: Workdir) -> list[str]:
        """For a checker that chooses its own paths when it is given none."""
        named = self._named(workdir)
        is_unclear = named is None and self._runs
        return [*self._options, *(self._sources(workdir) if is_unclear else named or ())]


def _covered_paths(files: Collection[str], run: Invocation) -> set[str]:
    """The files that it covers, with a folder in place of all of its own, to fit a command line."""
    mixed = {folder for path in files if not run.covers(path) for folder in folders_of(path)}
    steps = ([*folders_of(path), path] for path in files if run.covers(path))
    return {next(p for p in each if p not in mixed and run.holds(p)) for each in steps}


def _editable_folders(workdir: Workdir) -> list[str]:
    """The sandbox's copies of the folders to which editable installs point in the user's tree."""
    launch, folders = workdir.launch, []
    for real in map(Path.resolve, launch.interpreter.editable_folders()):
        if real.is_relative_to(launch.origin):
            folders.append(launch.root / real.relative_to(launch.origin))
    return [str(folder) for folder in folders if folder.is_dir()]


class Mypy(TypeChecker):
    """Saves use its daemon. A proof, like its tests, has a fresh process."""

    command = "mypy"
    _daemon: asyncio.Task[None] | None = None
    _served: Collection[str] = ()  # The arguments for which the daemon was started.
    _templates: Collection[str] = ()

    async def _check(self, workdir: Workdir) -> Report:
        self._templates = templates_among(workdir.snapshot, self._templates)
        report = await self._check_without(workdir, self._templates)
        if not report.complete:  # One file that is not Python keeps mypy from reading any other.
            files = workdir.python_files()
            found = await asyncio.to_thread(templates_among, workdir.snapshot, files)
            if found - self._templates:
                self._templates = found
                return await self._check_without(workdir, found)
        return report

    async def _check_without(self, workdir: Workdir, templates: Collection[str]) -> Report:
        left_out = sorted(path.removeprefix(f"{self.folder}/") for path in templates)
        options = [*_MYPY_OUTPUT, *(f"--exclude=(^|/){re.escape(path)}$" for path in left_out)]
        if self.program != self.python.program("mypy"):
            options.append(f"--python-executable={self.python.path}")
        targets = [each for each in self._targets(workdir) if each[2:] not in left_out]
        for at, option in enumerate(self._options):  # The daemon starts with no target.
            is_target = _MYPY_TARGET.match(option) or self._options[at - 1] in ("-p", "-m")
            (targets if is_target else options).append(option)
        done = await self._ask_daemon(workdir, options, targets) if self.stays_warm else None
        done = done or await workdir.run([self.program, *options, *targets], _SECONDS)
        report = read_lines(done.out.decode("utf-8", "replace"), workdir, "utf-8")
        blocked = done.status == 2 or any(each.code == "syntax" for each in report.findings)
        return workdir.with_exit_status(done, replace(report, complete=not blocked))

    def _targets(self, workdir: Workdir) -> list[str]:
        """What the project's command names; or else its settings; or else a guess."""
        if any(map(_MYPY_TARGET.match, self._options)):
            return []
        if named := self._named(workdir):
            return named
        own = self.config and tool_table(workdir.snapshot, self.config, "mypy")
        has_targets = own and own.keys() & {"files", "packages", "modules"}
        return [] if has_targets else self._sources(workdir)

    async def _ask_daemon(
        self, workdir: Workdir, options: list[str], targets: list[str]
    ) -> process.Finished | None:
        """None if it cannot serve, as under `follow_imports = silent`. Then it is given up."""
        status = workdir.scratch / f"dmypy-{self.folder.replace('/', '-')}.json"
        program = shutil.which("dmypy", path=Path(self.program).parent)
        if program is None:
            return None
        dmypy = [program, f"--status-file={status}"]
        if self._daemon is None or self._daemon.done() or options + targets != self._served:
            await self.stop()
            status.unlink(missing_ok=True)
            self._daemon = asyncio.create_task(_serve([*dmypy, "daemon", "--", *options], workdir))
            self._served = options + targets
        while not (status.exists() and status.stat().st_size) and not self._daemon.done():
            await asyncio.wait([self._daemon], timeout=0.05)
        if not self._daemon.done():
            done = await workdir.run([*dmypy, "run", "--", *options, *targets], _SECONDS)
            if done.status in (0, 1) or b": error: " in done.out:
                return done
        self.stays_warm = False
        await self.stop()
        return None

    async def stop(self) -> None:
        daemon, self._daemon = self._daemon, None
        if daemon:
            daemon.cancel()
            await asyncio.gather(daemon, return_exceptions=True)


async def _serve(command: list[str], workdir: Workdir) -> None:
    launch = workdir.launch
    env = launch.env | {"TMPDIR": str(launch.temporary)}  # Its clients must find its socket.
    async with process.started([*launch.wrapper, *command], launch.cwd, env) as child:
        process.lower_priority(child.pid)  # the next save's tests come first
        try:
            streams = child.stdout, child.stderr
            await asyncio.gather(*(process.drain(stream, bytearray(), 1) for stream in streams))
        finally:
            await process.wind_down(child, finished=False)  # so that it removes its socket


class Pyright(TypeChecker):
    command = "pyright"

    async def _check(self, workdir: Workdir) -> Report:
        folders = [*_editable_folders(workdir), workdir.launch.env["PYTHONPATH"]]
        # Without the second variable, its wrapper looks online for a newer one.
        env = {"PYTHONPATH": os.pathsep.join(folders), "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
        command = [self.program, "--outputjson", "--pythonpath", str(self.python.path)]
        done = await workdir.run([*command, *self._arguments(workdir)], _SECONDS, env)
        # Warnings fail basedpyright, and are squiggles in an editor; pyright passes with them.
        levels = ("error", "warning") if self._is_asked or self.name != "pyright" else ("error",)
        findings = []
        with contextlib.suppress(ValueError, LookupError):
            for each in json.loads(done.out[done.out.index(b"{") :])["generalDiagnostics"]:
                if each["severity"] in levels and (path := workdir.path(each["file"])):
                    findings.append(workdir.from_lsp(path, each, each.get("rule", "")))
            report = Report(tuple(findings), complete=done.status in (0, 1))
            return workdir.with_exit_status(done, report)
        return workdir.crash(f"It gave no report: {done.complaint[-1500:]}")


class Ty(TypeChecker):
    command = "ty check"

    async def _check(self, workdir: Workdir) -> Report:
        command = [self.program, "check", "--output-format=concise", f"--python={self.python.path}"]
        command += [f"--extra-search-path={folder}" for folder in _editable_folders(workdir)]
        done = await workdir.run([*command, *self._arguments(workdir)], _SECONDS)
        report = read_lines(done.out.decode("utf-8", "replace"), workdir)
        return workdir.with_exit_status(done, replace(report, complete=done.status in (0, 1)))
