"""Ruff as a check: the project's own copy and settings, or else ours and real errors only."""

import functools
import json
import logging
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from greenloop.core.errors import GreenloopError
from greenloop.core.findings import Finding
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.launch import Launch
from greenloop.workspace import process
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import PYTHON_SUFFIXES, legible, offset_at, split_lines
from greenloop.workspace.tool_config import config_above, config_in, read_table
from greenloop.workspace.tree import Tree

NAME = "ruff"
# Code that cannot do what it says: undefined names, broken formats, misplaced statements.
REAL_ERRORS = "E9,F50,F521,F524,F525,F63,F7,F821,F822,F823,F901"
_NOT_ERRORS = "F504"
# Ruff's own default grows from version to version, and ours may be newer than the project expects.
_CLASSIC_RULES = '["E4", "E7", "E9", "F"]'
_OPTIONS = ("--exit-zero", "--no-fix", "--no-fix-only", "--no-cache", "--force-exclude")
_BATCH = 300  # files on one command line


@dataclass(frozen=True)
class Lint:
    finding: Finding
    fix: tuple[tuple[int, int, str], ...] = ()  # a safe fix: offsets in the text, and new text


def program(interpreter: Interpreter) -> str:
    return interpreter.program(NAME) or str(find_ruff_bin())


def is_configured(snapshot: Snapshot) -> bool:
    return _has_own_config(snapshot) or config_above(snapshot.root, NAME) is not None


def _has_own_config(snapshot: Snapshot) -> bool:
    folders = {posixpath.dirname(path) for path in snapshot.entries if path.endswith(".toml")}
    return any(config_in(snapshot, folder, NAME) for folder in folders)


def inherited(snapshot: Snapshot) -> list[str]:
    """The option that names settings above the workspace, which a sandbox does not have."""
    above = None if config_in(snapshot, "", NAME) else config_above(snapshot.root, NAME)
    return [f"--config={above}"] if above and not _has_own_config(snapshot) else []


async def lint(
    launch: Launch, snapshot: Snapshot, paths: Sequence[str], configured: bool
) -> list[Lint]:
    """The sandbox must hold the snapshot."""
    try:
        return await _lint_files(launch, snapshot, paths, configured)
    except GreenloopError as error:
        if not configured or launch.interpreter.program(NAME):
            raise
        # The settings are for a ruff that is not installed, and ours is of another version.
        logging.getLogger(__name__).info("ruff looks for real errors only: %s", error)
        return await _lint_files(launch, snapshot, paths, configured=False)


def _selects_rules(snapshot: Snapshot) -> bool:
    path = config_in(snapshot, "", NAME)
    if path is None:
        return True  # They lie elsewhere, and we leave them alone.
    keys = ("tool", NAME) if path.endswith("pyproject.toml") else ()
    table = read_table(snapshot.read(path), path, *keys) or {}
    return "select" in table or "extend" in table or "select" in table.get("lint", {})


async def _lint_files(
    launch: Launch, snapshot: Snapshot, paths: Sequence[str], configured: bool
) -> list[Lint]:
    command = [program(launch.interpreter), "check", "--output-format=json", *_OPTIONS]
    if not configured:
        target = "py3" + str(min(launch.interpreter.version[1], 14))
        command += ["--isolated", f"--select={REAL_ERRORS}", f"--ignore={_NOT_ERRORS}"]
        command += [f"--target-version={target}"]
    else:
        command += inherited(snapshot)
        if not launch.interpreter.program(NAME) and not _selects_rules(snapshot):
            command.append(f"--config=lint.select={_CLASSIC_RULES}")
    env = {name: value for name, value in launch.env.items() if not name.startswith("RUFF_")}
    paths = [path for path in paths if path.endswith(PYTHON_SUFFIXES) and path in snapshot.entries]
    rows: list[dict[str, Any]] = []
    for start in range(0, len(paths), _BATCH):
        batch = paths[start : start + _BATCH]
        rows += await _ask([*command, "--", *batch], launch, env)

    @functools.cache
    def lines_of(path: str) -> list[str]:
        return split_lines(snapshot.text(path))

    found = []
    for row in rows:
        path = row["filename"][len(str(launch.sandbox)) + 1 :].replace("\\", "/")
        if row["code"] != "E902":
            found.append(_lint(row, path, lines_of))
            continue
        # Ruff reads only UTF-8, but Python reads any declared encoding: hand it the text.
        text = legible(snapshot.text(path)).encode()
        again = await _ask([*command, f"--stdin-filename={path}", "-"], launch, env, text)
        found += [_lint(each, path, lines_of) for each in again]
    return found


async def _ask(
    command: list[str], launch: Launch, env: dict[str, str], stdin: bytes = b""
) -> list[dict[str, Any]]:
    done = await process.run(command, launch.sandbox, env, stdin)
    try:
        if done.status == 0:
            rows: list[dict[str, Any]] = json.loads(done.out or b"[]")
            return rows
    except ValueError:
        pass
    complaint = " ".join(launch.presentable(done.complaint).split())[:500]
    raise GreenloopError(f"{complaint}. Correct ruff's settings, or add it to skip_checks.")


def _lint(row: dict[str, Any], path: str, lines_of: Callable[[str], list[str]]) -> Lint:
    start, end = row["location"], row["end_location"]
    rule = row["code"] or row.get("name")  # Some rules have only a name, and older errors neither.
    syntax = rule in (None, "invalid-syntax", "E999")
    code = "syntax" if syntax else rule
    finding = Finding(
        source=NAME,
        id=f"{path}:{start['row']}:{start['column']}:{code}",
        kind="syntax" if syntax else "diagnostic",
        code=code,
        path=path,
        line=start["row"],
        column=start["column"],
        end_line=end["row"],
        end_column=end["column"],
        message=row["message"],
    )
    fix = row.get("fix")
    if not fix or fix.get("applicability") != "safe":
        return Lint(finding)
    lines = lines_of(path)

    def offset(place: dict[str, int]) -> int:
        return offset_at(lines, place["row"] - 1, place["column"] - 1, "utf-32")

    edits = [(offset(e["location"]), offset(e["end_location"]), e["content"]) for e in fix["edits"]]
    return Lint(finding, tuple(edits))


def apply_fixes(text: str, lints: Sequence[Lint]) -> str:
    """Applies each fix that does not overlap an earlier one."""
    taken: list[tuple[int, int, str]] = []
    for each in lints:
        fresh = [edit for edit in each.fix if edit not in taken]
        if not any(a <= d and c <= b for a, b, _ in fresh for c, d, _ in taken):
            taken += fresh
    for start, end, content in sorted(taken, reverse=True):
        text = text[:start] + content + text[end:]
    return text


_SETTINGS_FILES = ("pyproject.toml", "ruff.toml", ".ruff.toml", ".gitignore")


class LintResults:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._stale: set[str] | None = None  # None is every file.
        self._uses_settings: bool | None = None

    def invalidate(self, paths: set[str] | None = None) -> None:
        if paths is None or any(posixpath.basename(path) in _SETTINGS_FILES for path in paths):
            self._stale = self._uses_settings = None
        elif self._stale is not None:
            self._stale |= paths

    async def refresh(self, tree: Tree, launch: Launch, snapshot: Snapshot) -> None:
        """The launch's sandbox must hold the snapshot."""
        stale, found = self._stale, list[Lint]()
        paths = tree.python_files(snapshot.files() if stale is None else sorted(stale))
        if paths and NAME not in launch.settings.skip_checks:
            if self._uses_settings is None:
                self._uses_settings = is_configured(snapshot)
            found = await lint(launch, snapshot, paths, self._uses_settings)
        kept = [] if stale is None else [f for f in self.findings if f.path not in stale]
        self.findings, self._stale = [*kept, *(each.finding for each in found)], set()

    def to_json(self) -> dict[str, Any]:
        stale = None if self._stale is None else list(self._stale)
        return {"stale": stale, "findings": [finding.model_dump() for finding in self.findings]}

    @classmethod
    def from_json(cls, data: Any) -> Self:
        new = cls()
        try:
            new.findings = [Finding.model_validate(each) for each in data["findings"]]
            new._stale = None if data["stale"] is None else set(data["stale"])
        except (LookupError, TypeError, ValueError):
            return cls()
        return new
