"""What it takes to prove a change to a file that no test was seen to run or to read."""

import posixpath
import re

_PROGRAM = re.compile(
    r"\.([cm]?[jt]sx?|vue|svelte|go|rs|[ch](pp|xx)?|cc|cu|pyx|pxd|pxi|java|kt|scala|swift|cs|rb|php"
    r"|pl|lua|r|jl|f90|zig|sql|sh|bash|zsh|ps1|bat|pyw|ipynb)",
    re.IGNORECASE,
)
_TOOLING = re.compile(
    r"(docs?|\.github|\.gitlab|\.circleci|\.ci|ci|\.devcontainer)/.*"
    r"|(.*/)?(setup|noxfile|docs?/(source/)?conf)\.py"
)


def is_a_program(path: str, content: bytes) -> bool:
    return _PROGRAM.fullmatch(posixpath.splitext(path)[1]) is not None or content.startswith(b"#!")


def can_be_proven_by_reading(path: str, content: bytes) -> bool:
    """Python hands a query on as text. To read any other program is not to run it."""
    return path.endswith(".sql") or not is_a_program(path, content)


def is_tooling(path: str) -> bool:
    """It builds, documents or checks the project, and so is not for the tests to run."""
    return _TOOLING.fullmatch(path) is not None
