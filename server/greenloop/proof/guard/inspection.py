"""Reads a whole patch: hands each file to the rules for its role, and gathers what they find."""

import re
from dataclasses import dataclass, field

from greenloop.core.edits import Change, Patch
from greenloop.proof.guard.doctests import doctest_objections
from greenloop.proof.guard.module import module_of
from greenloop.proof.guard.objection import Objection, Objections, Severity
from greenloop.proof.guard.renames import Renames, find_renames
from greenloop.proof.guard.roles import FileRoles
from greenloop.proof.guard.settings import settings_objections
from greenloop.proof.guard.suppressions import suppressions
from greenloop.proof.guard.tests import TestChanges
from greenloop.proof.guard.tricks import tricks
from greenloop.runner.ids import family, is_conftest, is_test_module
from greenloop.source.imports import module_path
from greenloop.workspace.diffs import first_changed_line
from greenloop.workspace.templates import holds_no_python
from greenloop.workspace.text import source_of

_SNAPSHOT = re.compile(r"^# name: ([^\r\n]*)(.*?)^# ---\r?$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Inspection:
    objections: list[Objection]
    renames: Renames = field(default_factory=Renames)
    moves: dict[str, str] = field(default_factory=dict)  # tests' ids, without their parameters
    carried: frozenset[str] = frozenset()  # test files that had to follow a rename in the source

    def successor(self, test: str) -> str:
        """The id that a test has after the patch."""
        name = family(test)
        if name in self.moves:
            return self.moves[name] + test[len(name) :]
        path, separator, rest = test.partition("::")
        parts = rest.split(".")  # a doctest's id holds the dotted name of its module
        for depth, part in enumerate(parts):
            if depth and (home := self.renames.files.get((path, part))):
                was, now = (module_path(p).split("/") for p in (path, home))
                path, rest = home, ".".join([*now[len(was) - depth :], *parts[depth:]])
                break
        new = {old: new for new, old in self.renames.names.items()}
        return path + separator + re.sub(r"\w+", lambda word: new.get(word[0], word[0]), rest)


def inspect(patch: Patch, roles: FileRoles) -> Inspection:
    try:
        return _inspect(patch, roles)
    except RecursionError:
        what = "touches code that is nested too deeply to be checked for tampering"
        return Inspection([Objection(patch.paths[0], 1, what, "vacuous")])


def _inspect(patch: Patch, roles: FileRoles) -> Inspection:
    python = [c for c in patch.changes if c.path.endswith(".py") and not holds_no_python(c)]
    pairs = [(module_of(c.path, c.before), module_of(c.path, c.after)) for c in python]
    # What the patch leaves unparsable fails its checks; it is not taken for emptied.
    unread = {new.path for _, new in pairs if not new.parses}
    mended = {old.path for old, _ in pairs if not old.parses}
    pairs = [(old, new) for old, new in pairs if new.path not in unread]
    renames = find_renames(pairs, roles.is_source)
    # The roles go by the files as they were, but pytest loads a template that has become Python.
    of_tests = {c.path for c in python if roles.is_test(c.path)}
    of_tests.update(path for path in mended if is_test_module(path) or is_conftest(path))
    tests = TestChanges([pair for pair in pairs if pair[0].path in of_tests], renames, roles)
    objections = [o for change in patch.changes for o in _files(change, patch, roles)]
    for change in python:
        if change.before and change.path in (unread | mended) & of_tests:
            what = "edits tests that cannot be compared, for a syntax error"
            objections.append(Objection(change.path, first_changed_line(change), what, "weakening"))
    readable = [change for change in patch.changes if change.path not in unread]
    objections += tests.objections
    objections += doctest_objections(readable, renames, roles)
    objections += tricks(pairs, roles)
    objections += suppressions([c for c in patch.changes if not holds_no_python(c)])
    source = find_renames([p for p in pairs if roles.is_source(p[0].path)], roles.is_source)
    renamed = {*source.names.values(), *source.keywords.values(), *source.homes}
    carried = set()
    for old in (old for old, _ in pairs if roles.is_test(old.path)):
        if renamed.intersection(re.findall(r"\w+", " ".join([*old.words, *old.origins.values()]))):
            carried.add(old.path)
    once = {(o.path, o.line, o.severity, o.kind, o.subject): o for o in reversed(objections)}
    return Inspection(list(reversed(once.values())), renames, tests.moves, frozenset(carried))


def _files(change: Change, patch: Patch, roles: FileRoles) -> Objections:
    path = change.path
    yield from settings_objections(change)
    if roles.runs_at_start_up(path):
        what = "changes what Python or pytest loads as it starts"
        severity: Severity = "forbidden" if roles.poses_as_other_code(path) else "weakening"
        yield Objection(path, first_changed_line(change), what, severity, "hook")
    elif roles.configures_vitest(path):
        what = "changes the checks' own settings"
        yield Objection(path, first_changed_line(change), what, "note", "settings")
    elif roles.is_test(path) and change.before is not None and _is_data(change):
        moved = change.after is None and any(c.after == change.before for c in patch.changes)
        may_be_text = not path.endswith(".py") and b">>>" in change.before
        is_doctest = may_be_text and roles.runs_doctests(path)
        grown = _only_gains_snapshots(change)
        if not (moved or is_doctest or grown or change.after == change.before):
            what = "rewrites or removes a snapshot, other data of tests, or a test not in Python"
            yield Objection(path, first_changed_line(change), what, "expectation")


def _is_data(change: Change) -> bool:
    return not change.path.endswith(".py") or holds_no_python(change)


def _only_gains_snapshots(change: Change) -> bool:
    """syrupy keeps one entry for each test, in the order of their names."""
    if not change.path.endswith(".ambr") or change.after is None:
        return False
    old, new = (set(_SNAPSHOT.findall(source_of(side))) for side in (change.before, change.after))
    names = [name for name, _ in new]
    return bool(old) and old <= new and len(names) == len(set(names))
