"""What it takes to prove a change to a file that no test was seen to run or to read."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from greenloop.core.edits import Change
from greenloop.core.errors import GreenloopError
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
_OF_MIGRATIONS = re.compile(r"(.*/)?(\w*migrations?|alembic\w*|versions)/.*\.py")
_MIGRATES = re.compile(rb"(?m)^(class Migration\(|down_revision\b|from alembic import context)")


def is_python(change: Change) -> bool:
    """Whether it is judged by its statements and its names, and not as a whole."""
    if change.after is None:  # Broken code may go like any other dead code.
        return change.path.endswith(".py") and not is_template(change.path, change.before)
    return change.path.endswith(".py") and not holds_no_python(change)


def is_a_program(change: Change) -> bool:
    path, content = change.path, change.after or change.before or b""
    if path.endswith(".py"):  # Code with a slip in it must not pass for a file that nothing read.
        return not is_template(path, content)
    return _PROGRAM.fullmatch(posixpath.splitext(path)[1]) is not None or content.startswith(b"#!")


def can_be_proven_by_reading(change: Change) -> bool:
    """A query is text to Python, as is a `.py` that holds none. Any other program must be run."""
    return change.path.endswith((".sql", ".py")) or not is_a_program(change)


def migrations_in(changes: Iterable[Change]) -> set[str]:
    """Django's and Alembic's, with the script that runs the latter."""
    placed = (each for each in changes if _OF_MIGRATIONS.fullmatch(each.path))
    return {each.path for each in placed if _MIGRATES.search(each.after or each.before or b"")}


def not_for_tests(changes: Sequence[Change], patterns: Sequence[str]) -> set[str]:
    """What builds, documents, checks or migrates the project, and what the user has named."""
    try:
        named = GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.error) as error:
        raise GreenloopError(f"Correct untested_paths: {error}.") from None
    paths = (c.path for c in changes if _TOOLING.fullmatch(c.path) or named.match_file(c.path))
    return migrations_in(changes).union(paths)
