"""What a checker is, where it works, and what it reports."""

import functools
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pathspec import GitIgnoreSpec

from greenloop.core.access import Need
from greenloop.core.findings import Finding, Kind
from greenloop.core.words import clip, count
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.launch import Launch
from greenloop.workspace import process
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import from_units, split_lines
from greenloop.workspace.tree import Tree
from greenloop.workspace.walk import SCRATCH

_End = tuple[int, int] | None  # A line and a column.


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...] = ()
    passed: frozenset[str] = frozenset()  # tests, by id
    complete: bool = True  # if not, what it leaves unsaid may be wrong all the same
    needs: tuple[Need, ...] = ()  # With these, it was denied something, and is no verdict.
    notes: tuple[str, ...] = ()
    has_migrated: bool = False  # It has applied every migration to a throwaway database.

    @functools.cached_property
    def failed(self) -> dict[str, Finding]:
        return {finding.id: finding for finding in self.findings if finding.kind == "test"}

    @property
    def statuses(self) -> dict[str, str]:
        return dict.fromkeys(self.passed, "passed") | dict.fromkeys(self.failed, "failed")

    @property
    def tests(self) -> int:
        return len(self.statuses)


class Workdir:
    """One checker's folder in a sandbox that holds the snapshot."""

    def __init__(self, name: str, launch: Launch, snapshot: Snapshot, tree: Tree) -> None:
        self.name, self.launch, self.snapshot, self._tree = name, launch, snapshot, tree
        self.scratch = launch.sandbox / SCRATCH
        self._ids: set[str] = set()
        self._lines = functools.cache(lambda p: split_lines(snapshot.text(p)))

    async def run(
        self, command: Sequence[str], timeout: float, env: Mapping[str, str] | None = None
    ) -> process.Finished:
        launch = self.launch
        env = {**launch.env, "NO_COLOR": "1", **(env or {})}
        return await process.run([*launch.wrapper, *command], launch.cwd, env, timeout=timeout)

    def files(self, is_wanted: Callable[[str], bool]) -> list[str]:
        return [p for p in self.snapshot.files() if is_wanted(p) and not self._tree.is_ignored(p)]

    def python_files(self) -> list[str]:
        return self._tree.python_files(self.snapshot.files())

    def path_of_uri(self, uri: str) -> str | None:
        """Some programs escape a drive's colon, and `url2pathname` then misses the drive."""
        return self.path(url2pathname(re.sub("(?i)%3A", ":", urlsplit(uri).path)))

    def path(self, spelled: str) -> str | None:
        """The workspace's name for a file that a checker names; None if it is none of ours."""
        full = Path(os.path.normpath(self.launch.cwd / spelled))
        for place in (self.launch.sandbox, self.launch.root):
            if full.is_relative_to(place):
                path = full.relative_to(place).as_posix()
                return path if path in self.snapshot.entries else None
        return None

    def column(self, path: str, line: int, units: int, encoding: str) -> int:
        """Ours, from one that counts from 0 in a position encoding."""
        return from_units("".join(self._lines(path)[line - 1 : line]), units, encoding) + 1

    def diagnostic(
        self, path: str, line: int, column: int | None, code: str, message: str, end: _End = None
    ) -> Finding:
        first = f"{path}:{line}:{column or 1}:{self.name}"
        if code:
            first += f":{code}"
        name = first
        while name in self._ids:
            name = f"{first}:{len(self._ids)}"
        self._ids.add(name)
        return Finding(
            source=self.name,
            id=name,
            code=code,
            path=path,
            line=max(line, 1),
            column=column,
            end_line=end[0] if end else None,
            end_column=end[1] if end else None,
            message=self.presentable(message),
        )

    def from_lsp(self, path: str, diagnostic: Mapping[str, Any], code: str) -> Finding:
        """From a diagnostic whose range is as in LSP."""

        def place(side: str) -> tuple[int, int]:
            at = diagnostic.get("range", {}).get(side, {"line": 0, "character": 0})
            return at["line"] + 1, self.column(path, at["line"] + 1, at["character"], "utf-16")

        return self.diagnostic(path, *place("start"), code, diagnostic["message"], place("end"))

    def failure(self, test: str, path: str, line: int, text: str, kind: Kind = "test") -> Finding:
        message = self.presentable(text)
        return Finding(source=self.name, id=test, kind=kind, path=path, line=line, message=message)

    def presentable(self, text: str) -> str:
        return clip(self.launch.presentable(text.strip()), 4000)

    def crash(self, why: str, findings: Sequence[Finding] = ()) -> Report:
        folder = self.launch.cwd.relative_to(self.launch.sandbox).as_posix()
        name = self.name if folder == "." else f"{self.name} in {folder}"
        return Report((*findings, self.failure(name, "", 1, why, "crash")), complete=False)

    def with_exit_status(self, done: process.Finished, report: Report) -> Report:
        """A program that fails without saying what is wrong has not passed."""
        if done.status is None:
            return self.crash("It ran out of time.", report.findings)
        if done.status and not report.findings:
            said = (done.out[-1500:] + b"\n" + done.err[-1500:]).decode("utf-8", "replace").strip()
            crashed = self.crash(f"It ended with status {done.status}: {said}")
            return Report(crashed.findings, report.passed, complete=False)
        return report


class Checker(ABC):
    runs_tests = False
    on_save = True
    advisory = False  # Its findings count only against a patch that adds them.
    is_for_proofs_only = gets_no_grants = False

    def __init__(self, name: str, folder: str, python: Interpreter, files: Sequence[str]) -> None:
        self.name, self.folder, self.python = name, folder, python
        self._files = GitIgnoreSpec.from_lines(files or ["*"])
        self.detail = ""  # what runs and why, for `doctor`
        self.missing = ""  # why it cannot run, with the next step

    def __str__(self) -> str:
        return f"{self.name} in {self.folder}" if self.folder else self.name

    def scope(self, report: Report) -> str:
        return f"{self}, {count(report.tests, 'test')}" if self.runs_tests else str(self)

    def reads(self, path: str) -> bool:
        """Whether a change to this file can change its report."""
        return self._files.match_file(path)

    def is_defined_by(self, path: str) -> bool:
        """Whether this file is part of the check itself. The guard knows those of Python's."""
        return False

    @abstractmethod
    async def check(self, workdir: Workdir) -> Report: ...

    async def stop(self) -> None:  # noqa: B027  # most keep nothing running
        """Ends what it keeps running."""
