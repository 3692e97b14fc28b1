"""Tells the files that define the checks from the files that they check."""

import posixpath
import re
from collections.abc import Iterable

from greenloop.checks.suite import file_of
from greenloop.workspace.snapshot import Snapshot

_SETTINGS = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|\.?ruff\.toml|greenloop\.toml"
    r"|(site|user)customize\.py|.*\.pth|_?pytest\.py|entry_points\.txt"
)
_TEST_MODULE = re.compile(r"test_.*\.py|.*_test\.py|tests?\.py")
_TEST_FOLDERS = frozenset(("test", "tests", "__snapshots__"))


class Roles:
    def __init__(self, base: Snapshot, tests: Iterable[str] = ()) -> None:
        self._base = base
        # A doctest's id names the source file that holds it; that does not make it a test file.
        self._collected = {
            file_of(test)
            for test in tests
            if not file_of(test).endswith(".py") or re.search(r"::[Tt]est\w*(\[|::|$)", test)
        }

    def is_settings(self, path: str) -> bool:
        return _SETTINGS.fullmatch(posixpath.basename(path)) is not None

    def is_test(self, path: str) -> bool:
        """A test module, or the helpers and data that lie with the tests."""
        *folders, name = path.split("/")
        in_test_folder = not _TEST_FOLDERS.isdisjoint(folders)
        return path in self._collected or in_test_folder or bool(_TEST_MODULE.fullmatch(name))

    def is_source(self, path: str) -> bool:
        return not self.is_test(path) and not self.is_settings(path)

    def protected(self, path: str) -> str | None:
        if self.is_settings(path):
            return f"{path} configures the checks, so only you may change it."
        if self.is_test(path) and path in self._base.entries:
            return f"{path} holds existing tests, so only you may change what they expect."
        return None
