"""Which tests a change can affect, and in what order: a function of the map and two snapshots."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from greenloop.core.errors import GreenloopError
from greenloop.impact.dependency_map import UNSEEN, DependencyMap
from greenloop.impact.top_level import changes_only_definitions
from greenloop.runner import inputs
from greenloop.runner.ids import family, file_of, is_test_module
from greenloop.runner.inputs import DOCSTRINGS
from greenloop.runner.swaps import BodyEdit, inner_edit
from greenloop.workspace.diffs import hunks
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.syntax import functions, keys_of
from greenloop.workspace.text import source_of

MOST_FILES = 50  # A larger change, such as a branch switch, simply affects everything.
_PROSE = re.compile(
    r"(.*/)?([^/]*\.(md|rst|adoc|pyi)|LICEN[CS]E[^/]*|\.gitignore|\.git(hub|lab)[^/]*(/.*)?)"
)
_DEFINITION = re.compile(r"\s*(?:def |class )(\w+)|\s{0,4}(\w+)\s*(?::[^=]+)?=[^=]")


@dataclass
class Impact:
    everything: bool = False
    collection: bool = False  # There may be other tests now.
    tests: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)  # Test files that must be collected again.
    functions: set[str] = field(default_factory=set)  # Their results may lie in caches.
    likelihood: Counter[str] = field(default_factory=Counter)  # More is likelier to fail.
    unparsable: list[str] = field(default_factory=list)

    def favour(self, tests: Iterable[str], points: int) -> None:
        self.likelihood.update(dict.fromkeys(tests, points))


def assess(recorded: DependencyMap, old: Snapshot, new: Snapshot, paths: set[str]) -> Impact:
    if len(paths) > MOST_FILES:
        return Impact(everything=True)
    impact = Impact(tests=set(recorded.opaque) if paths else set())
    for path in sorted(paths):
        readers = recorded.users_of(path)
        impact.tests |= readers
        impact.favour(readers, 4)
        impact.tests |= recorded.taught_users_of(path)
        if comes_or_goes(path, old, new):
            impact.collection = True
            impact.everything |= is_looked_for(recorded, path, old, new)
        if path in recorded.at_import:  # A decorator of Hypothesis's reads its own test's source.
            _affect_importers(recorded, path, new, impact)
        if path.endswith(".py"):
            _assess_python(recorded, path, old, new, impact)
        elif path in recorded.test_files:  # This is a file of doctests.
            impact.files.add(path)
        elif readers or UNSEEN in recorded.at_import or not _PROSE.fullmatch(path):
            # Data can be cached, or read by C code, and we see neither.
            impact.everything = True
    return impact


def assess_variables(recorded: DependencyMap, names: Collection[str]) -> Impact:
    """The impact of other values for these environment variables."""
    if not names:
        return Impact()
    is_read = any(recorded.is_used(inputs.variable(name)) for name in names)
    if is_read or not recorded.at_import.isdisjoint((inputs.ALL_VARIABLES, UNSEEN)):
        return Impact(everything=True)
    return Impact(tests={*recorded.opaque, *recorded.users_of(inputs.ALL_VARIABLES)})


def comes_or_goes(path: str, old: Snapshot, new: Snapshot) -> bool:
    return (path in old.entries) != (path in new.entries)


def is_looked_for(recorded: DependencyMap, path: str, old: Snapshot, new: Snapshot) -> bool:
    """Whether a test can notice that this path comes or goes, without opening it."""
    without = new if path in old.entries else old
    while True:
        folder = posixpath.dirname(path)
        if any(map(recorded.is_used, (inputs.existence_of(path), inputs.listing_of(folder)))):
            return True
        above = (folder, *map(str, PurePosixPath(folder).parents), "")
        names = (name for up in above for name in (inputs.existence_of(up), inputs.listing_of(up)))
        if not folder or not any(map(recorded.is_used, names)):
            return False
        if any(each.startswith(f"{folder}/") for each in without.entries):
            return False
        path = folder  # Its folder comes or goes with it.


def _assess_python(
    recorded: DependencyMap, path: str, old: Snapshot, new: Snapshot, impact: Impact
) -> None:
    try:
        before = source_of(old.read(path))
    except GreenloopError:  # It has been pruned from the cache.
        before = ""
    after = source_of(new.read(path))
    if before and after and (edit := inner_edit(path, before, after)):
        _assess_bodies(recorded, path, edit, impact)
        return
    if functions(after, path) is None:
        impact.unparsable.append(path)
    names = _rank_by_use(recorded, path, before, after, impact)
    _affect_importers(recorded, path, new, impact)
    if path in impact.files and not changes_only_definitions(before, after):
        impact.everything = True  # What its import does can reach the tests of any other file.
    if path in impact.files:
        impact.favour(recorded.tests_in([path]), 1)
    _favour_namesakes(impact, names)


def _assess_bodies(recorded: DependencyMap, path: str, edit: BodyEdit, impact: Impact) -> None:
    for key in (key for name in edit.changed for key in keys_of(path, name)):
        impact.functions.add(key)
        impact.everything |= key in recorded.at_import
        impact.everything |= UNSEEN in recorded.at_import
        impact.tests |= recorded.users_of(key)
        impact.favour(recorded.users_of(key), 2)
    if edit.changed:  # If a test imports the module late, only that shows that it still compiles.
        impact.tests |= recorded.users_of(inputs.top_level_of(path))
    if edit.rewords:
        # Whatever ran code that can read a docstring is taken to have read this one.
        readers = recorded.users_of(DOCSTRINGS)
        impact.everything |= DOCSTRINGS in recorded.at_import
        impact.tests |= readers
        impact.favour(readers, 1)
        # Any function that ran with them may have put what they read into a cache.
        impact.functions.update(name for test in readers for name in recorded[test].touched)
    _favour_namesakes(impact, (name.rpartition(".")[2] for name in edit.changed))


def _affect_importers(recorded: DependencyMap, path: str, new: Snapshot, impact: Impact) -> None:
    if _only_pytest_imports(recorded, path, new):
        impact.files.add(path)
    else:
        impact.everything = True


def _only_pytest_imports(recorded: DependencyMap, path: str, new: Snapshot) -> bool:
    was_imported = inputs.top_level_of(path) in recorded.at_import
    if was_imported and path not in recorded.test_files:
        return False
    if not is_test_module(path) or UNSEEN in recorded.at_import:
        return False
    name = re.escape(posixpath.basename(path).removesuffix(".py"))
    mention = re.compile(rf"\b{name}\b(?!\()".encode("utf-8", "surrogateescape"))
    # Only a file that is imported can import it, and each such file ran its top level.
    importers = {file_of(key) for key in recorded.at_import if key.endswith("::<module>")}
    return not any(mention.search(new.read(other) or b"") for other in importers - {path})


def _rank_by_use(
    recorded: DependencyMap, path: str, old: str, new: str, impact: Impact
) -> set[str]:
    """Favours the tests of functions that the edit touches, or that use a name that it sets."""
    lines = old.split("\n")
    changed = hunks(lines, new.split("\n"))
    names = set()
    for hunk in changed:
        # The statement may begin some lines above the one that changed.
        for line in reversed(lines[max(hunk.start - 200, 0) : max(hunk.end, hunk.start + 1)]):
            if defined := _DEFINITION.match(line):
                names.add(defined[1] or defined[2])
                break
    uses_a_name = re.compile(rf"\b({'|'.join(names)})\b").search
    in_file: set[str] = set()
    for function in functions(old, path) or ():
        keys = keys_of(path, function.qualified)
        tests = {test for key in keys for test in recorded.users_of(key)}
        in_file |= tests
        if any(hunk.start < function.last and hunk.end >= function.first for hunk in changed):
            impact.favour(tests, 3)
        elif tests and names and uses_a_name("\n".join(lines[function.first : function.last])):
            impact.favour(tests, 2)
    impact.favour(in_file, 1)
    return names


def _favour_namesakes(impact: Impact, names: Iterable[str]) -> None:
    """`test_chunked` is likelier to catch a slip in `chunked` than a test that merely calls it."""
    wanted = [name for name in map(_plain, names) if len(name) > 2]
    if not wanted:
        return
    for test in impact.likelihood:
        test_name = _plain(test.partition("[")[0])
        if any(name in test_name for name in wanted):
            impact.likelihood[test] += 1


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


OVERHEAD_SECONDS = 0.003  # What even an empty test costs.


def likeliest_first(
    tests: Iterable[str], recorded: DependencyMap, likelihood: Counter[str], failing: Container[str]
) -> list[str]:
    """Weighs likelihood against cost, and takes one of each function's parameters before a second.

    Tests that depend on their neighbours come last, in the order of their file.
    """

    def cost(test: str) -> float:
        points = likelihood[test] + (2 if test in failing else 0)
        record = recorded[test]
        return float((record.seconds + record.setup + OVERHEAD_SECONDS) / 3.0**points)

    known = [test for test in tests if test in recorded.tests]
    ordered = {test for test in known if file_of(test) in recorded.ordered_files}
    turns: Counter[str] = Counter()
    ranked = []
    for price, test in sorted((cost(test), test) for test in known if test not in ordered):
        turns[family(test)] += 1
        ranked.append((price * turns[family(test)], test))
    last = [test for test in recorded.tests_in(sorted(recorded.ordered_files)) if test in ordered]
    return [test for _, test in sorted(ranked)] + last
