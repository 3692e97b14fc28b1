"""Which tests a change can affect, and which of them are the likeliest to fail."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from greenloop.checks.onsave.ledger import Ledger
from greenloop.checks.outline import functions, inner_edit, keys_of, source_of
from greenloop.checks.suite import file_of
from greenloop.core.errors import GreenloopError
from greenloop.workspace.diffs import hunks
from greenloop.workspace.snapshot import Snapshot

MOST_FILES = 50  # a larger change, such as a branch switch, simply affects everything
DOCSTRINGS = "<docstrings>"  # the probe records their reading as that of a file of this name
_PROSE = re.compile(
    r"(.*/)?([^/]*\.(md|rst|adoc|pyi)|LICEN[CS]E[^/]*|\.gitignore|\.git(hub|lab)[^/]*(/.*)?)"
)
_LINT_SETTINGS = ("pyproject.toml", "ruff.toml", ".ruff.toml", ".gitignore")


@dataclass
class Impact:
    likelihood: Counter[str] = field(default_factory=Counter)  # by test; more is likelier
    unparsable: list[str] = field(default_factory=list)
    tests: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    everything: bool = False


def assess(ledger: Ledger, old: Snapshot, new: Snapshot, paths: set[str]) -> Impact:
    impact = Impact(everything=len(paths) > MOST_FILES)
    for path in () if impact.everything else sorted(paths):
        try:
            before = old.read(path)
        except GreenloopError:  # it has been pruned from the cache
            before = None
        readers = ledger.touchers.get(path, set())
        impact.tests |= readers
        impact.likelihood.update(dict.fromkeys(readers, 4))
        if path in ledger.at_import and _only_pytest_imports(path, ledger, new):
            impact.files.add(path)  # as when a decorator of Hypothesis's reads its test's source
        else:
            impact.everything |= path in ledger.at_import
        if path.endswith(".py"):
            _python(ledger, path, before, new, impact)
        elif path in ledger.by_file:  # a file of doctests
            impact.files.add(path)
        elif readers or not _PROSE.fullmatch(path):
            # Data can be listed, cached or read by C code, none of which we see.
            impact.everything = True
    if paths:
        impact.tests |= ledger.opaque
    return impact


def _python(ledger: Ledger, path: str, before: bytes | None, new: Snapshot, impact: Impact) -> None:
    after = new.read(path)
    old_source, new_source = source_of(before), source_of(after)
    edit = inner_edit(path, old_source, new_source) if before and after else None
    if edit:
        for key in (key for name in edit.changed for key in keys_of(path, name)):
            impact.functions.add(key)
            impact.everything |= key in ledger.at_import
            impact.tests |= ledger.touchers.get(key, set())
            impact.likelihood.update(dict.fromkeys(ledger.touchers.get(key, ()), 2))
        if edit.rewords:
            _docstrings(ledger, impact)
        _favour_namesakes(impact, (name.rpartition(".")[2] for name in edit.changed))
        return
    if functions(new_source, path) is None:
        impact.unparsable.append(path)
    words = _rank_by_use(ledger, path, old_source, new_source, impact)
    if _only_pytest_imports(path, ledger, new):
        impact.files.add(path)
        impact.likelihood.update(dict.fromkeys(ledger.by_file.get(path, ()), 1))
    else:
        impact.everything = True
    _favour_namesakes(impact, words)


def _docstrings(ledger: Ledger, impact: Impact) -> None:
    """Whatever ran code that can read a docstring is taken to have read this one."""
    readers = ledger.touchers.get(DOCSTRINGS, set())
    impact.everything |= DOCSTRINGS in ledger.at_import
    impact.tests |= readers
    impact.likelihood.update(readers)
    # Any function that ran with them may have put what they read into a cache.
    impact.functions.update(name for test in readers for name in ledger.tests[test].touched)


def _only_pytest_imports(path: str, ledger: Ledger, new: Snapshot) -> bool:
    name = posixpath.basename(path).removesuffix(".py") if path.endswith(".py") else ""
    if not re.fullmatch(r"test_\w+|\w+_test", name):
        return False
    mention = re.compile(rb"(?:import|from)\b[^\n]*\b" + name.encode() + rb"\b")
    # Only a file that is imported can import it, and each such file ran its top level.
    importers = {file_of(key) for key in ledger.at_import if key.endswith("::<module>")}
    near = [other for other in importers if other != path and "test" in other]
    return not any(mention.search(new.read(other) or b"") for other in near)


def _rank_by_use(ledger: Ledger, path: str, old: str, new: str, impact: Impact) -> set[str]:
    """Favours the tests of functions that the edit touches, or that use a name that it sets."""
    lines = old.split("\n")
    changed = hunks(lines, new.split("\n"))
    words = set()
    for hunk in changed:
        # The statement may begin some lines above the one that changed.
        for line in reversed(lines[max(hunk.start - 200, 0) : max(hunk.end, hunk.start + 1)]):
            if named := re.match(r"\s*(?:def |class )(\w+)|\s{0,4}(\w+)\s*(?::[^=]+)?=[^=]", line):
                words.add(named[1] or named[2])
                break
    used = re.compile(r"\b(" + "|".join(map(re.escape, words)) + r")\b") if words else None
    in_file: set[str] = set()
    for function in functions(old, path) or ():
        tests = {
            t for key in keys_of(path, function.qualified) for t in ledger.touchers.get(key, ())
        }
        in_file |= tests
        edited = any(h.start < function.last and h.end >= function.first for h in changed)
        if edited or (
            tests and used and used.search("\n".join(lines[function.first : function.last]))
        ):
            impact.likelihood.update(dict.fromkeys(tests, 3 if edited else 2))
    impact.likelihood.update(in_file)
    return words


def _favour_namesakes(impact: Impact, names: Iterable[str]) -> None:
    """`test_chunked` is likelier to catch a slip in `chunked` than a test that merely calls it."""
    wanted = [plain for name in names if len(plain := name.replace("_", "").lower()) > 2]
    for test in list(impact.likelihood) if wanted else ():
        plain = test.partition("[")[0].replace("_", "").lower()
        if any(name in plain for name in wanted):
            impact.likelihood[test] += 1


def charge(ledger: Ledger, impact: Impact, new: Snapshot, paths: set[str]) -> None:
    """Enters what is now owed, after which the ledger is true of the new files."""
    ledger.stale |= impact.tests
    ledger.stale_files |= impact.files
    ledger.stale_functions |= impact.functions
    ledger.stale_lint |= paths
    ledger.lint_all |= any(posixpath.basename(path) in _LINT_SETTINGS for path in paths)
    if impact.everything:
        ledger.owe_everything()
    ledger.entries = new.entries
