"""Test ids, such as `tests/test_x.py::TestY::test_z[1]`, and the files that hold tests."""

import posixpath
import re
from collections.abc import Sequence

Tests = Sequence[str]  # Ids of tests, or of the classes and files that hold them.
_TEST_MODULE = re.compile(r"test_.*\.py|.*_test\.py|tests?\.py")


def file_of(test: str) -> str:
    return test.partition("::")[0]


def family(test: str) -> str:
    """A test's id without its parameters."""
    path, separator, rest = test.partition("::")
    return path + separator + rest.partition("[")[0]


def covers(name: str, test: str) -> bool:
    """Whether a folder, a file, a class or a function is, or holds, this test."""
    return test == name or name == "." or test.startswith((f"{name}::", f"{name}[", f"{name}/"))


def is_test_module(path: str) -> bool:
    """Whether the file is named as pytest and unittest expect a module of tests to be."""
    return _TEST_MODULE.fullmatch(posixpath.basename(path)) is not None


def is_conftest(path: str) -> bool:
    return posixpath.basename(path) == "conftest.py"


def needs_whole_suite(name: str) -> bool:
    """Whether a failure lies in a conftest or in pytest itself, where no test can stand for it."""
    return "::" not in name and (is_conftest(name) or not name.endswith(".py"))
