"""What it takes to prove a change to a file that no test was seen to run or to read."""

import posixpath
import re

from greenloop.core.edits import Change
from greenloop.workspace.templates import holds_no_python, is_template

_PROGRAM = re.compile(
    r"\.([cm]?[jt]sx?|vue|svelte|go|rs|[ch](pp|xx)?|cc|cu|pyx|pxd|pxi|java|kt|scala|swift|cs|rb|php"
    r"|pl|lua|r|jl|f90|zig|sql|sh|bash|zsh|ps1|bat|pyw|ipynb)",
    re.IGNORECASE,
)
_TOOLING = re.compile(
    r"(docs?|\.github|\.gitlab|\.circleci|\.ci|ci|\.devcontainer)/.*"
    r"|(.*/)?(setup|noxfile|docs?/(source/)?conf)\.py"
)


def is_python(change: Change) -> bool:
    """Whether it is judged by its statements and its names, and not as a whole."""
    if change.after is None:  # Broken code may go like any other dead code.
        return change.path.endswith(".py") and not is_template(change.path, change.before)
    return change.path.endswith(".py") and not holds_no_python(change)


def is_a_program(path: str, content: bytes) -> bool:
    if path.endswith(".py"):  # Code with a slip in it must not pass for a file that nothing read.
        return not is_template(path, content)
    return _PROGRAM.fullmatch(posixpath.splitext(path)[1]) is not None or content.startswith(b"#!")


def can_be_proven_by_reading(path: str, content: bytes) -> bool:
    """A query is text to Python, as is a `.py` that holds none. Any other program must be run."""
    return path.endswith((".sql", ".py")) or not is_a_program(path, content)


def is_tooling(path: str) -> bool:
    """It builds, documents or checks the project, and so is not for the tests to run."""
    return _TOOLING.fullmatch(path) is not None
