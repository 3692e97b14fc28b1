"""Tells Python from the templates and other data that only have its suffix."""

import re

from greenloop.core.edits import Change
from greenloop.source.syntax import cached_per_file, faulty_line
from greenloop.workspace.text import source_of

# As in Jinja and its like, Mako and ERB, `string.Template`, Autoconf, `%` and `str.format`.
_PLACEHOLDER = re.compile(
    r"\{[{%#]|<%|\$\{?\w|@\w+@|%\(\w+\)[sdr]|\b(import|from|def|class) [\w.]*[{<%]"
)
_STRING = re.compile(r"""(["']).*?\1""")


def holds_no_python(change: Change) -> bool:
    """A `.py` file that is Python on neither side. No import can run it, so it is data."""
    sides = [side for side in (change.after, change.before) if side is not None]
    return change.path.endswith(".py") and all(_fault(change.path, s) is not None for s in sides)


def is_template(path: str, content: bytes | None) -> bool:
    """It is a placeholder that keeps it from parsing, rather than a slip."""
    if not path.endswith(".py") or not _PLACEHOLDER.search(source_of(content)):
        return False
    return _PLACEHOLDER.search(_STRING.sub("", _fault(path, content) or "")) is not None


def _fault(path: str, content: bytes | None) -> str | None:
    line: str | None = cached_per_file(faulty_line, path)(source_of(content))
    return line
