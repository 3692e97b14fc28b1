"""Ruff as a check: the project's version on the project's paths, or else real errors only."""

import asyncio
import contextlib
import functools
import json
import logging
import posixpath
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Self

from packaging.version import Version

from greenloop.checkers.invocations import Invocation, holds_commands, invocations
from greenloop.checkers.versions import Copy, find_copy, our_ruff, states_versions
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import Finding
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.launch import Launch
from greenloop.runner.subprojects import holds_tests
from greenloop.workspace import process
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.spelling import folders_of
from greenloop.workspace.templates import is_imported, templates_among
from greenloop.workspace.text import PYTHON_SUFFIXES, legible, lines_of, offset_at
from greenloop.workspace.tool_config import config_above, config_in, tool_table
from greenloop.workspace.tree import Tree

NAME = "ruff"
# Code that cannot do what it says: undefined names, broken formats, misplaced statements.
_REAL_ERRORS = (
    *("E9", "F501", "F502", "F503", "F505", "F506", "F507", "F508", "F509", "F521", "F524"),
    *("F525", "F63", "F7", "F821", "F822", "F823", "F901"),
)
# Ruff's own default grows from version to version, and ours may be newer than the project expects.
_CLASSIC_RULES = ("E4", "E7", "E9", "F")
_OPTIONS = (
    *("--output-format=json", "--exit-zero", "--no-cache", "--force-exclude"),
    *("--no-fix", "--no-fix-only"),
)
_TEST_DATA = re.compile(r"(^|/)(test_?data|test(s|ing)?/(.*/)?(data|fixtures|resources|samples))/")
_BATCH = 300  # files on one command line

_Replacement = tuple[int, int, str]  # Two offsets in a text, and what goes between them.


@dataclass(frozen=True)
class Lint:
    finding: Finding
    fix: tuple[_Replacement, ...] = ()  # Only a safe one.
    # The project's own run may not find it, so it counts only against a patch that adds it.
    advisory: bool = False


@dataclass(frozen=True)
class Usage:
    """How the project runs ruff."""

    copy: Copy
    invocations: tuple[Invocation, ...]

    @property
    def options(self) -> tuple[str, ...]:
        return next((each.options for each in self.invocations if not each.folder), ())

    def covers(self, path: str, exactly: bool = False) -> bool:
        """Whether the project checks this file; `exactly`, with the options that we repeat."""
        runs = [each for each in self.invocations if each.holds(path)]
        same = [each for each in runs if each.is_understood and each.options == self.options]
        return not runs or any(each.covers(path) for each in (same if exactly else runs))


def usage_of(python: Interpreter, snapshot: Snapshot) -> Usage:
    return Usage(find_copy(NAME, python, snapshot), tuple(invocations(snapshot, "ruff check")))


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
    launch: Launch,
    snapshot: Snapshot,
    paths: Sequence[str],
    configured: bool,
    usage: Usage | None = None,
) -> list[Lint]:
    """The sandbox must hold the snapshot. Unless `configured`, no finding is advisory."""
    usage = usage or await asyncio.to_thread(usage_of, launch.interpreter, snapshot)
    found = await _with_settings(usage, launch, snapshot, paths) if configured else None
    if found is None:
        found = await _real_errors(launch, snapshot, paths)
        usage = replace(usage, copy=Copy(our_ruff(), is_projects=False))
    judged = await asyncio.to_thread(_judged, found, usage, snapshot) if found else []
    return [each for each in judged if configured or not each.advisory]


async def _with_settings(
    usage: Usage, launch: Launch, snapshot: Snapshot, paths: Sequence[str]
) -> list[Lint] | None:
    """None if the settings are for a version of ruff that is not installed."""
    copy, has_config = usage.copy, any(each.startswith("--config") for each in usage.options)
    command = [copy.program, "check", *usage.options, *([] if has_config else inherited(snapshot))]
    command += [] if copy.is_projects else [f"--extend-select={','.join(_REAL_ERRORS)}"]
    try:
        found = await _run(command, launch, snapshot, paths)
    except GreenloopError as error:
        if copy.is_projects and copy.program == launch.interpreter.program(NAME):
            raise
        logging.getLogger(__name__).info("ruff looks for real errors only: %s", error)
        return None
    if copy.is_projects:
        return found
    # A newer ruff also objects to syntax that only the settings' oldest Python lacks.
    paths = sorted({each.finding.path for each in found if _is_real(each.finding)})
    confirmed = {each.finding.id for each in await _real_errors(launch, snapshot, paths)}
    return [replace(each, advisory=each.finding.id not in confirmed) for each in found]


async def _real_errors(launch: Launch, snapshot: Snapshot, paths: Sequence[str]) -> list[Lint]:
    """By our own ruff, which reads no settings, for the Python that runs the tests."""
    builtins = json.dumps(_Settings.nearest(snapshot, "").listed("builtins"))
    command = [our_ruff(), "check", "--isolated", f"--select={','.join(_REAL_ERRORS)}"]
    command.append(f"--target-version=py3{min(launch.interpreter.version[1], 14)}")
    return await _run([*command, f"--config=builtins={builtins}"], launch, snapshot, paths)


def _is_real(finding: Finding) -> bool:
    return finding.kind == "syntax" or finding.code.startswith(_REAL_ERRORS)


def _judged(found: Sequence[Lint], usage: Usage, snapshot: Snapshot) -> list[Lint]:
    """Drops what the project would not report, and marks as advisory what it may not."""
    templates = templates_among(snapshot, {each.finding.path for each in found})
    settings_for = functools.cache(functools.partial(_Settings.nearest, snapshot))
    is_data = functools.cache(functools.partial(_is_test_data, snapshot))
    kept = []
    for each in (each for each in found if each.finding.path not in templates):
        path, code = each.finding.path, each.finding.code
        settings, is_covered = settings_for(posixpath.dirname(path)), usage.covers(path)
        is_selected = usage.options or settings.may_select(code)
        if usage.copy.is_projects and usage.covers(path, exactly=True):
            kept.append(each)
        elif _is_real(each.finding):
            if not (settings.waives(path, code) or is_data(path)):
                kept.append(replace(each, advisory=each.advisory or not is_covered))
        elif is_covered and is_selected and code not in _newer_rules(usage.copy):
            kept.append(replace(each, advisory=True))
    return kept


def _is_test_data(snapshot: Snapshot, path: str) -> bool:
    """Such a file may be wrong on purpose."""
    is_placed_so = _TEST_DATA.search(path) and not holds_tests(path)
    return bool(is_placed_so) and not is_imported(snapshot, path)


@dataclass(frozen=True)
class _Settings:
    """The project's settings, as far as they must hold even where ruff does not read them."""

    folder: str
    table: Mapping[str, Any]

    @classmethod
    def nearest(cls, snapshot: Snapshot, folder: str) -> Self:
        while not (path := config_in(snapshot, folder, NAME)) and folder:
            folder = posixpath.dirname(folder)
        if path is None:  # As with `extend`, rules may be selected where we do not look.
            return cls("", {"extend": ".."})
        top, inner = tool_table(snapshot, path, NAME), tool_table(snapshot, path, NAME, "lint")
        return cls(folder, {**(top or {}), **(inner or {})})

    def may_select(self, code: str) -> bool:
        chosen = (*_CLASSIC_RULES, *self.listed("select"))
        return bool({"select", "extend"} & self.table.keys()) or _is_among(code, chosen)

    def waives(self, path: str, code: str) -> bool:
        ignored = self.listed("ignore")
        for key in ("per-file-ignores", "extend-per-file-ignores"):
            with contextlib.suppress(AttributeError, TypeError):
                for pattern, codes in self.table.get(key, {}).items():
                    ignored += map(str, codes) if self._matches(path, pattern) else ()
        is_excluded = any(self._matches(path, pattern) for pattern in self.listed("exclude"))
        return is_excluded or _is_among(code, ignored)

    def listed(self, key: str) -> list[str]:
        values = (self.table.get(name) for name in (key, f"extend-{key}"))
        return [str(each) for value in values if isinstance(value, list) for each in value]

    def _matches(self, path: str, pattern: str) -> bool:
        """As in ruff, a pattern may match the file or a folder above it, by path or by name."""
        path, pattern = path.removeprefix(f"{self.folder}/"), posixpath.normpath(pattern)
        names = (*folders_of(path), path, *path.split("/"))
        return any(fnmatchcase(each, pattern.removeprefix("**/")) for each in names)


def _is_among(code: str, selectors: Iterable[str]) -> bool:
    """`F` selects `F401`, but not `FURB129`. Only pylint's rules have letters below their own."""
    linter = code.rstrip(string.digits)
    own = (each for each in selectors if each.rstrip(string.digits) in (linter, "PL", "ALL"))
    return code != "syntax" and any(each == "ALL" or code.startswith(each) for each in own)


@functools.cache
def _newer_rules(copy: Copy) -> set[str]:
    """The rules of our ruff that the project's version does not have yet."""
    newer = set()
    if not copy.is_projects and copy.stated and (pinned := copy.stated.exact):
        listing = process.run_blocking([copy.program, "rule", "--all", "--output-format=json"])
        with contextlib.suppress(ValueError, LookupError, TypeError):
            for rule in json.loads(listing):
                if (stable := rule["status"].get("Stable")) and Version(stable["since"]) > pinned:
                    newer.add(rule["code"])
    return newer


async def _run(
    command: Sequence[str], launch: Launch, snapshot: Snapshot, paths: Sequence[str]
) -> list[Lint]:
    env = {name: value for name, value in launch.env.items() if not name.startswith("RUFF_")}

    async def rows_of(*arguments: str, stdin: bytes = b"") -> list[dict[str, Any]]:
        done = await process.run([*command, *_OPTIONS, *arguments], launch.sandbox, env, stdin)
        if done.status == 0:
            with contextlib.suppress(ValueError):
                return list(json.loads(done.out or b"[]"))
        complaint = " ".join(launch.presentable(done.complaint).split())[:500]
        raise GreenloopError(f"{complaint}. Correct ruff's settings, or add it to skip_checks.")

    paths = [path for path in paths if path.endswith(PYTHON_SUFFIXES) and path in snapshot.entries]
    found, text_of = list[Lint](), functools.cache(snapshot.text)
    for start in range(0, len(paths), _BATCH):
        for row in await rows_of("--", *paths[start : start + _BATCH]):
            path, rows = row["filename"][len(str(launch.sandbox)) + 1 :].replace("\\", "/"), [row]
            if row["code"] == "E902":  # Ruff reads only UTF-8, and Python any declared encoding.
                text = legible(text_of(path)).encode()
                rows = await rows_of(f"--stdin-filename={path}", "-", stdin=text)
            found += [Lint(_finding(each, path), _safe_fix(each, text_of(path))) for each in rows]
    return found


def _finding(row: dict[str, Any], path: str) -> Finding:
    start, end = row["location"], row["end_location"]
    rule = row["code"] or row.get("name")  # Some rules have only a name, and older errors neither.
    code = "syntax" if rule in (None, "invalid-syntax", "E999") else rule
    return Finding(
        source=NAME,
        id=f"{path}:{start['row']}:{start['column']}:{code}",
        kind="syntax" if code == "syntax" else "diagnostic",
        code=code,
        path=path,
        line=start["row"],
        column=start["column"],
        end_line=end["row"],
        end_column=end["column"],
        message=row["message"],
    )


def _safe_fix(row: dict[str, Any], text: str) -> tuple[_Replacement, ...]:
    def offset(place: dict[str, int]) -> int:
        return offset_at(lines_of(text), place["row"] - 1, place["column"] - 1, "utf-32")

    fix = row.get("fix") or {}
    edits = fix["edits"] if fix.get("applicability") == "safe" else ()
    return tuple((offset(e["location"]), offset(e["end_location"]), e["content"]) for e in edits)


def apply_fixes(text: str, lints: Sequence[Lint]) -> str:
    """Applies each fix that does not overlap an earlier one."""
    taken: list[_Replacement] = []
    for each in lints:
        fresh = [edit for edit in each.fix if edit not in taken]
        if not any(a <= d and c <= b for a, b, _ in fresh for c, d, _ in taken):
            taken += fresh
    for start, end, content in sorted(taken, reverse=True):
        text = text[:start] + content + text[end:]
    return text


def _affects_usage(path: str) -> bool:
    return path.endswith(".gitignore") or states_versions(path) or holds_commands(path)


@dataclass
class LintResults:
    """What a check reports, which is nothing advisory."""

    findings: list[Finding] = field(default_factory=list)
    _stale: set[str] | None = None  # None is every file.
    _found_by: str = ""
    _usage: tuple[Usage, bool] | None = None  # The second is whether it has settings.

    def invalidate(self, paths: set[str] | None = None) -> None:
        if paths is None or any(map(_affects_usage, paths)):
            self._stale = self._usage = None
        elif self._stale is not None:
            self._stale |= paths

    async def refresh(self, tree: Tree, launch: Launch, snapshot: Snapshot) -> None:
        """The launch's sandbox must hold the snapshot."""
        if NAME in launch.settings.skip_checks:
            self.findings, self._stale = [], None
            return
        if self._usage is None:
            usage = await asyncio.to_thread(usage_of, launch.interpreter, snapshot)
            self._usage = usage, is_configured(snapshot)
        usage, configured = self._usage
        # Stored findings may be those of another copy, such as one that is no longer on PATH.
        stale = self._stale if self._found_by == repr(usage.copy) else None
        paths = tree.python_files(snapshot.files() if stale is None else sorted(stale))
        found = await lint(launch, snapshot, paths, configured, usage)
        kept = [] if stale is None else [f for f in self.findings if f.path not in stale]
        self.findings = [*kept, *(each.finding for each in found if not each.advisory)]
        self._stale, self._found_by = set(), repr(usage.copy)

    def to_json(self) -> dict[str, Any]:
        stale = None if self._stale is None else list(self._stale)
        findings = [finding.model_dump() for finding in self.findings]
        return {"stale": stale, "findings": findings, "found_by": self._found_by}

    @classmethod
    def from_json(cls, data: Any) -> Self:
        stale = None if data["stale"] is None else set(data["stale"])
        return cls(list(map(Finding.model_validate, data["findings"])), stale, data["found_by"])
