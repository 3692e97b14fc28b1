"""Tells the `.py` files that are not source: templates, and the samples that tests read."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator

from greenloop.runner.subprojects import holds_tests
from greenloop.source.syntax import parse
from greenloop.workspace.snapshot import Snapshot

# Strings and comments come first, since a placeholder inside one leaves the file valid Python.
_PIECE = re.compile(
    r"""(?s:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3})|(?P<unclosed>"{3}|'{3})"""
    r"""|"(?:\\.|[^\\"\n])*"?|'(?:\\.|[^\\'\n])*'?|#.*"""
    r"|(?P<placeholder>\{\{[-\s]*[A-Za-z_].*?\}\}|\{%[-+\s]*[a-z]|\{#.*?#\}"  # Jinja and Django
    r"|\$\{\w[^}\n]*\}|<%|%\(\w+\)s\b|@\w+@)"  # Mako, `%` and configure scripts
    r"|(?P<dollar>\$\w)"
)
_TEST_DATA = re.compile(r"(^|/)(test_?data|test(s|ing)?/(.*/)?(data|fixtures|resources|samples))/")


def is_test_data(snapshot: Snapshot, path: str) -> bool:
    """Such a file may be wrong on purpose."""
    is_placed_so = _TEST_DATA.search(path) and not holds_tests(path)
    return bool(is_placed_so) and not _is_imported(snapshot, path)


def templates_among(snapshot: Snapshot, paths: Iterable[str]) -> set[str]:
    """Those with a placeholder in their path or their code, which no source imports."""
    return {p for p in paths if _has_placeholder(snapshot, p) and not _is_imported(snapshot, p)}


def _has_placeholder(snapshot: Snapshot, path: str) -> bool:
    if "{{" in path or "{%" in path:
        return True
    found = {piece.lastgroup for piece in _PIECE.finditer(snapshot.text(path))}
    if "unclosed" in found:  # Then what looks like code may be a docstring.
        return False
    # `$name` alone is as likely to be a habit from another language.
    return "placeholder" in found or ("dollar" in found and "template" in path.lower())


def _is_imported(snapshot: Snapshot, path: str) -> bool:
    module = posixpath.splitext(path)[0].removesuffix("/__init__")
    name = posixpath.basename(module)
    if "{" in path:
        return False
    for other in snapshot.entries:
        if other == path or not other.endswith(".py") or name not in snapshot.text(other):
            continue
        imported = (f"{each}/" for each in _imported_by(snapshot, other))
        if any(each.startswith(f"{module}/") for each in imported):
            return True
    return False


def _imported_by(snapshot: Snapshot, path: str) -> Iterator[str]:
    """Where each module that it imports could lie, without a suffix."""
    parts = path.split("/")[:-1]
    above = [parts[:depth] for depth in range(len(parts) + 1)]
    # Python looks in the folders that are no packages: the script's, the project's, and its `src`.
    roots = [each for each in above if "/".join([*each, "__init__.py"]) not in snapshot.entries]
    roots += [[*each, "src"] for each in roots]
    for node in ast.walk(parse(snapshot.text(path)) or ast.Module([], [])):
        if isinstance(node, ast.Import):
            starts, names = roots, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            starts = above[-node.level :][:1] if node.level else roots
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
        else:
            continue
        yield from ("/".join([*start, *name.split(".")]) for start in starts for name in names)
