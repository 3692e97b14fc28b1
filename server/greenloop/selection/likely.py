"""The tests that an edit may break, each with points for how likely that is."""

import posixpath
import re
from collections.abc import Collection, Iterable

from greenloop.core.errors import GreenloopError
from greenloop.runner.ids import covers, file_of, is_test_module
from greenloop.selection.footprints import Footprints
from greenloop.source.changes import ModuleChange, differs_in_code, module_change
from greenloop.source.imports import module_name
from greenloop.source.mentions import Mentions
from greenloop.source.outline import MODULE, Definition, key_of, outline
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import with_line_end
from greenloop.workspace.tool_config import changes_pytest

Points = dict[str, int]  # A key may also be a function, a class or a file whose tests are new.
EDITED, RUNS_IT, MENTIONS_IT, NEAR, FAR = 6, 4, 2, 1, 0
_MOST_FILES = 12  # A larger change, such as another branch, is taken file by file.
_MOST_NAMES = 30  # A name that reaches more has reached most of the suite already.


def add_points(points: Points, more: Points) -> None:
    """A test keeps the higher of its two."""
    for test, value in more.items():
        points[test] = max(points.get(test, value), value)


def likely_tests(
    footprints: Footprints, old: Snapshot, new: Snapshot, paths: Collection[str]
) -> Points:
    """`paths` are the files that differ between the two."""
    guess = _Guess(footprints, old, new)
    for path in paths:
        guess.add_file(path, in_detail=len(paths) <= _MOST_FILES)
    guess.favour_namesakes()
    return guess.points


def parse_ahead(old: Snapshot, known: Collection[str], path: str, text: str) -> None:
    """Fills the caches that `likely_tests` will read if this text is saved. For another thread."""
    change = module_change(path, old.source(path), with_line_end(text))
    if change and not change.is_within_bodies:
        for other in Mentions(known, old.source).files_with(module_name(path))[:_MOST_FILES]:
            outline(old.source(other), other)


def named_tests(footprints: Footprints, snapshot: Snapshot, names: Iterable[str]) -> list[str]:
    """The named tests, and those that run a named file. Nothing, if some name has neither."""
    wanted: list[str] = []
    for name in names:
        paths = [path for path in snapshot.entries if covers(file_of(name), path)]
        if not paths:
            raise GreenloopError(
                f"{name} is not in the workspace. Name a file, a folder or a test."
            )
        found = [path for path in paths if path in footprints.test_files or is_test_module(path)]
        found = [name] if "::" in name else found
        found = found or sorted(set().union(*map(footprints.users_of_file, paths)))
        if not found:
            return []
        wanted += found
    return wanted


class _Guess:
    def __init__(self, footprints: Footprints, old: Snapshot, new: Snapshot) -> None:
        self._footprints, self._old, self._new = footprints, old, new
        self._mentions = Mentions(footprints.files, new.source)
        self._changed_names: set[str] = set()
        self.points: Points = {}

    def _add(self, tests: Collection[str], points: int) -> bool:
        add_points(self.points, dict.fromkeys(tests, points))
        return bool(tests)

    def add_file(self, path: str, in_detail: bool) -> None:
        footprints = self._footprints
        comes_or_goes = (path in self._old.entries) != (path in self._new.entries)
        folder = posixpath.dirname(path) + "/"
        if changes_pytest(path, self._old, self._new):
            self._add(footprints.tests, FAR)
            # Any file may hold other tests now.
            self._add([key_of(each, MODULE) for each in footprints.test_files], EDITED)
        if comes_or_goes:
            self._add(footprints.users_of(folder), MENTIONS_IT)
            if folder in footprints.at_import:
                self._add_nearest(folder)
        holds_tests = path in footprints.test_files or is_test_module(path)
        is_known = path in footprints.files
        if holds_tests and (comes_or_goes or not is_known or not path.endswith(".py")):
            self._add([path], EDITED)
        elif not path.endswith(".py"):
            self._add(footprints.users_of(path), RUNS_IT)
            if path in footprints.at_import or path.endswith((".so", ".pyd", ".env")):
                self._add_nearest(path)
        elif not in_detail:
            self._add(footprints.users_of_file(path), RUNS_IT)
        elif is_known:
            change = module_change(path, self._old.source(path), self._new.source(path))
            if change is None or not self._add_module(path, change, holds_tests):
                self._add_nearest(path)
        if in_detail and footprints.unrecorded and path.endswith(".py"):
            for other in self._files_that_name(path, footprints.test_files):
                self._add(footprints.unrecorded.intersection(footprints.tests_in(other)), NEAR)

    def _add_module(self, path: str, change: ModuleChange, holds_tests: bool) -> bool:
        """Returns whether every part of the change could be placed."""
        if len(change.added) + len(change.removed) + len(change.redefined) > 2 * _MOST_NAMES:
            self._add([path] if holds_tests else (), EDITED)
            return False
        is_placed = not change.is_reordered
        for was, now in change.rewritten:
            if differs_in_code(was, now):
                is_placed &= self._add_function(path, now)
        for each in (*change.removed, *(now for _, now in change.redefined), *change.added):
            if each in change.added:
                has_a_place = self._add_new(path, each)
            elif each.kind == "function":
                has_a_place = self._add_function(path, each)
            else:
                has_a_place = self._add_readers(path, each)
            if each.classes and not has_a_place:  # Then it is a change to its class as a whole.
                self._add_readers(path, each._replace(names=each.classes[-1:]))
            is_placed &= has_a_place
        for was, now in change.redefined if not is_placed else ():
            self._add_what_it_names(was, now)
        if holds_tests:  # Its tests may have come, gone, or got other parameters.
            for each in (*change.added, *change.removed, *(now for _, now in change.redefined)):
                if each.kind in ("function", "class"):
                    self._add(["::".join((path, *each.classes, each.name))], EDITED)
        if not change.is_within_bodies:
            self._add_an_import_of(path)
        return is_placed

    def _add_function(self, path: str, function: Definition) -> bool:
        key = key_of(path, function.qualified)
        users = self._footprints.users_of(key)
        own = "::".join((path, *function.classes, function.name))
        self._add(users, RUNS_IT)
        self._add([test for test in users if test.partition("[")[0] == own], EDITED)
        self._changed_names.add(function.name)
        # A decorator may keep its results, and so may an import. Then its callers never enter it.
        if key in self._footprints.at_import or function.header.lstrip().startswith("@"):
            has_readers = self._add_readers(path, function)
            return key not in self._footprints.at_import or has_readers or bool(users)
        return True

    def _add_new(self, path: str, new: Definition) -> bool:
        """A new name matters to the code that has it already, which now gets something else."""
        # It is not really new if the file's earlier version is no longer known.
        self._add(self._footprints.users_of(key_of(path, new.qualified)), RUNS_IT)
        has_readers = self._add_readers(path, new, only_here=not new.classes)
        if new.kind == "other" or "*" in new.names or new.name.startswith("__"):
            return False
        # A library may read a class's new field, and a decorator may register a function.
        is_a_field = bool(new.classes) and new.kind == "assignment"
        is_decorated = new.header.startswith("@") and path not in self._footprints.test_files
        return has_readers or not (is_a_field or is_decorated)

    def _add_readers(self, path: str, changed: Definition, only_here: bool = False) -> bool:
        """The one rule for names: whatever mentions a changed name has changed too."""
        only_in = path if only_here or changed.kind == "import" else ""
        names, has_found = list(changed.names), False
        self._changed_names.update(names)
        for name in names:
            for source, user, is_in_body in self._mentions.of(name, only_in):
                if user.kind == "function":
                    tests = self._footprints.users_of(key_of(source, user.qualified))
                    has_found |= self._add(tests, MENTIONS_IT + (source == path))
                if not is_in_body and user.kind != "function" and len(names) < _MOST_NAMES:
                    names += (each for each in user.names if each not in names)
        # An import that nothing uses is common, and can go without a test.
        return has_found or changed.kind == "import"

    def _add_what_it_names(self, was: Definition, now: Definition) -> None:
        """Only a library reads a table of routes. The lines that differ name their views."""
        lines = set(was.header.splitlines()) ^ set(now.header.splitlines())
        if now.kind == "assignment" and (words := set(re.findall(r"\w+", " ".join(lines)))):
            self._add(self._footprints.users_of_any_named(words), RUNS_IT)

    def _add_nearest(self, path: str) -> None:
        """For a change that cannot be placed: the tests of its file, of its users, or any."""
        footprints = self._footprints
        if self._add({*footprints.tests_in(path), *footprints.users_of_file(path)}, NEAR):
            return
        users = map(footprints.users_of_file, self._files_that_name(path, footprints.files))
        if not self._add(set().union(*users), NEAR):
            self._add(footprints.tests, FAR)

    def _add_an_import_of(self, path: str) -> None:
        """Even where no test is likely to fail, the module must still import."""
        footprints = self._footprints
        tests = footprints.tests_in(path) or footprints.users_of_file(path) or footprints.tests
        if test := min(tests, default=None):
            self._add([key_of(file_of(test), MODULE)], EDITED)

    def _files_that_name(self, path: str, among: Collection[str]) -> list[str]:
        return Mentions(among, self._new.source).files_with(module_name(path.rstrip("/")))

    def favour_namesakes(self) -> None:
        """`test_chunked` is likelier to catch a slip in `chunked` than one that just calls it."""
        names = [name for name in map(_plain, self._changed_names) if len(name) > 2][:_MOST_NAMES]
        for test in self.points if names else ():
            test_name = _plain(test.partition("[")[0])
            if any(name in test_name for name in names):
                self.points[test] += 1


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
