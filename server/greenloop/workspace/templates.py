"""Tells Python from the templates and other data that only have its suffix."""

import re
from collections.abc import Iterable

from greenloop.core.edits import Change
from greenloop.source.imports import imports_in, module_name, module_path
from greenloop.source.syntax import cached_per_file, faulty_line, parse_or_empty
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of

# Strings and comments come first, since a placeholder inside one leaves the file valid Python.
_PIECE = re.compile(
    r"""(?s:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3})|(?P<unclosed>"{3}|'{3})"""
    r"""|"(?:\\.|[^\\"\n])*"?|'(?:\\.|[^\\'\n])*'?|#.*"""
    r"|(?P<placeholder>\{\{[-\s]*[A-Za-z_].*?\}\}|\{%[-+\s]*[a-z]|\{#.*?#\}"  # Jinja and Django
    r"|\$\{\w[^}\n]*\}|<%|%\(\w+\)[sdr]\b|@\w+@)"  # Mako, `%` and configure scripts
    r"|(?P<dollar>\$\w)"
    # These can be valid Python too, so they count only on a line that does not parse.
    r"|(?P<opening>\{(?=[{%#])|\$\{\w|\b(?:import|from|def|class) [\w.]*(?=[{<%]))"
)


def _placeholders_in(code: str) -> set[str]:
    """Their kinds, which are the groups of `_PIECE`."""
    return {piece.lastgroup for piece in _PIECE.finditer(code) if piece.lastgroup}


def is_template(path: str, content: bytes | None) -> bool:
    """For the proof: it is a placeholder that keeps it from parsing, rather than a slip."""
    if not path.endswith(".py") or not _placeholders_in(source_of(content)):
        return False  # This spares most files the parse.
    return bool(_placeholders_in(_fault(path, content) or "") - {"unclosed"})


def holds_no_python(change: Change) -> bool:
    """A `.py` file that is Python on neither side. No import can run it, so it is data."""
    sides = [side for side in (change.after, change.before) if side is not None]
    return change.path.endswith(".py") and all(_fault(change.path, s) is not None for s in sides)


def _fault(path: str, content: bytes | None) -> str | None:
    line: str | None = cached_per_file(faulty_line, path)(source_of(content))
    return line


def templates_among(snapshot: Snapshot, paths: Iterable[str]) -> set[str]:
    """For the checkers, which would also object to a placeholder that happens to parse."""
    return {p for p in paths if _has_placeholder(snapshot, p) and not is_imported(snapshot, p)}


def _has_placeholder(snapshot: Snapshot, path: str) -> bool:
    if "{{" in path or "{%" in path:
        return True
    found = _placeholders_in(snapshot.text(path))
    if "unclosed" in found:  # Then what looks like code may be a docstring.
        return False
    # `$name` alone is as likely to be a habit from another language.
    return "placeholder" in found or ("dollar" in found and "template" in path.lower())


def is_imported(snapshot: Snapshot, path: str) -> bool:
    if "{" in path:
        return False
    source = re.sub(r"\.pyi$", ".py", path)
    module, name = module_path(source), module_name(source)
    for other in snapshot.entries:
        if other == path or not other.endswith(".py") or name not in snapshot.text(other):
            continue
        imports = imports_in(parse_or_empty(snapshot.text(other)))
        places = (place for each in imports for place in each.places(other, snapshot.entries))
        if any(f"{place}/".startswith(f"{module}/") for place in places):
            return True
    return False
