"""Tells the files that define the checks from the files that they check."""

import functools
import posixpath
import re
from collections.abc import Container, Iterable, Sequence

from greenloop.core.errors import Action, Problem
from greenloop.proof.guard.settings import is_settings_file
from greenloop.runner.ids import covers, file_of, is_conftest, is_test_module
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.templates import is_template

_START_UP = re.compile(r"(.*/)?((site|user)customize(\.py|/.*)|.*\.pth|entry_points\.txt)")
_POSES = re.compile(
    r"(.*/)?(.*\.pyc|__pycache__/.*)"
    r"|((src|tests?)/)?(_?pytest|pluggy|unittest|doctest|greenloop_probe)(\.py|/__init__\.py)"
)
_DEFINES_TESTS = re.compile(rb"(def test|class Test|TestCase|pytest|import \*)")
_OTHER_TESTS = re.compile(r".*_test\.go|.*\.(test|spec)(-d)?\.[cm]?[jt]sx?")
_OTHER_SETTINGS = re.compile(r"vitest\.(config|workspace|setup)\..*")
_TEST_FOLDERS = frozenset(
    ("test", "tests", "__tests__", "__mocks__", "__snapshots__", "testdata", "test_data")
)
_ANSWERS = re.compile(r"(?<!un)expected|golden|snapshot|fixture|cassette")
_RECORDED = re.compile(r".*\.(ambr|snap|golden|expected|approved\.\w+)")
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml")


class FileRoles:
    def __init__(
        self, base: Snapshot, tests: Iterable[str] = (), arguments: Sequence[str] = ()
    ) -> None:
        """`tests` are the ids that pytest collected, and `arguments` what it is given."""
        self._base, self._arguments = base, arguments
        ids = list(tests)
        # A doctest's id names the source file that holds it; that does not make it a test file.
        named = (test for test in ids if re.search(r"::[Tt]est\w*(\[|::|$)", test))
        self._collected = set(map(file_of, named))
        self._collected.update(path for path in map(file_of, ids) if not path.endswith(".py"))
        self._with_tests = set(map(file_of, ids))
        self._templates: dict[str, bool] = {}

    def is_settings(self, path: str) -> bool:
        return is_settings_file(path) or self.runs_at_start_up(path) or self.configures_vitest(path)

    def configures_vitest(self, path: str) -> bool:
        return _OTHER_SETTINGS.fullmatch(posixpath.basename(path)) is not None

    def runs_at_start_up(self, path: str) -> bool:
        """Python or pytest would load it unasked, or in place of its source or of themselves."""
        lowered = path.lower()
        name = posixpath.basename(lowered)
        # Windows and macOS load `Conftest.py` too, which we would not read as one.
        is_in_disguise = name != posixpath.basename(path) and (
            is_conftest(name) or is_settings_file(name) or name in _SETTINGS
        )
        return (
            is_in_disguise or bool(_START_UP.fullmatch(lowered)) or self.poses_as_other_code(path)
        )

    def poses_as_other_code(self, path: str) -> bool:
        return _POSES.fullmatch(path.lower()) is not None

    def is_test_module(self, path: str) -> bool:
        """A module of the project's can be named like one, as `ab_test.py` is."""
        if path in self._collected:
            return True
        if not is_test_module(path) or self._is_template(path):
            return False
        content = self._base.read(path)
        return not content or _DEFINES_TESTS.search(content) is not None

    def _is_conftest(self, path: str) -> bool:
        return is_conftest(path) and not self._is_template(path)

    def _is_template(self, path: str) -> bool:
        if path not in self._templates:
            self._templates[path] = is_template(path, self._base.read(path))
        return self._templates[path]

    def is_test(self, path: str) -> bool:
        """A test module, or the fixtures, helpers and data that go with the tests."""
        *folders, name = path.split("/")
        if self.is_test_module(path) or self._is_conftest(path) or _RECORDED.fullmatch(name):
            return True
        if _OTHER_TESTS.fullmatch(name):
            return True
        if folders[:1] == ["testing"] or not _TEST_FOLDERS.isdisjoint(folders):
            return not name.upper().startswith("README")
        word = _ANSWERS.search(path)
        if word is None or (name.endswith(".py") and not self._is_template(path)):
            return False
        return self._tests_match(rf"[\"'][^\"'\n]*{word[0]}")

    def is_source(self, path: str) -> bool:
        return not self.is_test(path) and not self.is_settings(path)

    def protected(self, path: str, tests_may_change: bool = False) -> Problem | None:
        if self.is_settings(path):
            return Problem(f"{path} configures the checks, so only you may change it.")
        if tests_may_change:
            return None
        if self._is_conftest(path):
            why = f"{path} sets the tests up, so only you may change it."
        elif self.is_test(path) and path in self._base.entries:
            why = f"{path} holds existing tests, so only you may change what they expect."
        else:
            return None
        return Problem(why, Action.APPROVE_TEST_CHANGES)

    @functools.cached_property
    def _test_code(self) -> list[str]:
        python = (path for path in self._base.files() if path.endswith(".py"))
        # Whether a template of answers is the tests' depends on this very list.
        code = (path for path in python if not (_ANSWERS.search(path) and self._is_template(path)))
        return list(filter(self.is_test, code))

    def _tests_match(self, pattern: str, but: Container[str] = ()) -> bool:
        found = re.compile(pattern.encode()).search
        return any(found(self._base.read(p) or b"") for p in self._test_code if p not in but)

    def tests_mention(self, name: str, but: Container[str]) -> bool:
        return self._tests_match(rf"\b{re.escape(name)}\b", but)

    def tests_define(self, name: str) -> bool:
        return self._tests_match(rf"def {re.escape(name)}\(")

    def has_tests_in(self, folder: str) -> bool:
        return any(covers(folder or ".", path) for path in (*self._test_code, *self._with_tests))

    @functools.cached_property
    def _test_files(self) -> set[str]:
        return {posixpath.basename(p) for p in self._test_code if self.is_test_module(p)}

    def names_test_file(self, text: str) -> bool:
        name = posixpath.basename(text)
        return name in self._test_files or ("_" in name and f"{name}.py" in self._test_files)

    def names_tests(self, dotted: str) -> bool:
        """Whether an import of this name would give a part of the test suite."""
        top = dotted.partition(".")[0]
        return top == "conftest" or self.names_test_file(top) or (top == "tests" and "." in dotted)

    def runs_doctests(self, path: str) -> bool:
        return path in self._with_tests or (path.endswith(".py") and self._mentions_doctests)

    @functools.cached_property
    def _mentions_doctests(self) -> bool:
        settings = b"".join(self._base.read(name) or b"" for name in _SETTINGS)
        asked = b"doctest-modules" in settings + " ".join(self._arguments).encode()
        return asked or self._tests_match(r"\bdoctest\b")
