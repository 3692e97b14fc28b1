"""A module as a list of its definitions: what its import runs, and the functions that run later."""

import ast
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from greenloop.source.imports import imported_by
from greenloop.source.newer_python import newer_python
from greenloop.source.syntax import (
    BLOCKS,
    FunctionNode,
    alias_name,
    cached_per_file,
    first_line,
    is_constant,
    parse,
    without_docstring,
)

Kind = Literal["function", "class", "import", "assignment", "other"]
MODULE = "<module>"  # In a footprint, this stands for a file's top level.
# A statement at the margin, after a blank line, is most likely the start of a new one.
_PIECE_START = re.compile(r"(?<=\n\n)(?=[@a-zA-Z_])(?!(?:else|elif|except|finally)\b)")


class Definition(NamedTuple):
    """A statement at the top level or in a class. What lies within a function is part of that."""

    kind: Kind
    classes: tuple[str, ...]
    names: tuple[str, ...]  # Those that it binds.
    header: str  # The text that an import evaluates. Of a block, only its opening.
    docstring: str
    code: str  # The text of a function's body, after its docstring.
    is_conditional: bool  # It lies in an `if`, a `try` or the like, or shares its line.
    first: int  # With its decorators.
    line: int  # That of its `def`.
    body: int  # The first line after its header and its docstring.
    last: int

    @property
    def name(self) -> str:
        return self.names[0] if self.names else ""

    @property
    def qualified(self) -> str:
        return ".".join((*self.classes, *self.names[:1]))

    def moved_by(self, lines: int) -> "Definition":
        first, line, body, last = (each + lines for each in self[-4:])
        return Definition(*self[:-4], first, line, body, last)


def key_of(path: str, qualified: str) -> str:
    """The name under which the probe records that a function has run."""
    return f"{path}::{qualified}"


def outline(source: str, path: str = "") -> Sequence[Definition] | None:
    """None if it does not parse. Its lines must end in LF."""
    found: Sequence[Definition] | None = cached_per_file(_outline, path)(source)
    return found


def functions(source: str, path: str = "") -> Sequence[Definition] | None:
    found = outline(source, path)
    return None if found is None else [each for each in found if each.kind == "function"]


def function_at(source: str, path: str, line: int) -> Definition | None:
    return next((f for f in functions(source, path) or () if f.first <= line <= f.last), None)


def _outline(source: str) -> Sequence[Definition] | None:
    """It is read in pieces, so that a save parses only the statement that has changed."""
    found: list[Definition] = []
    text, above, failures = "", 0, 0
    pieces = _PIECE_START.split(source)
    for number, piece in enumerate(pieces, 1):
        text += piece
        # A cut within a string leaves a piece that does not parse. So does a real error, and then
        # the rest is tried ever more rarely.
        is_due = number == len(pieces) or not failures & (failures - 1)
        definitions = _outline_of_a_piece(text, newer_python.path) if is_due else None
        if definitions is None:
            failures += 1
            continue
        found += (each.moved_by(above) for each in definitions)
        above += text.count("\n")
        text, failures = "", 0
    return None if failures else found


@functools.lru_cache(maxsize=20_000)
def _outline_of_a_piece(text: str, python: object) -> Sequence[Definition] | None:
    """What did not parse before the project's Python was known may parse now."""
    tree, lines = parse(text), [f"{line}\n" for line in text.split("\n")]
    try:
        return None if tree is None else list(_within(tree, lines, (), False))
    except RecursionError:
        return None


def _within(
    parent: ast.AST, lines: list[str], classes: tuple[str, ...], is_conditional: bool
) -> Iterator[Definition]:
    for block in BLOCKS:
        for node in getattr(parent, block, ()):
            if isinstance(node, ast.stmt | ast.ExceptHandler):
                yield from _definitions(node, lines, classes, is_conditional)
            if isinstance(node, ast.ClassDef):
                yield from _within(node, lines, (*classes, node.name), is_conditional)
            elif not isinstance(node, FunctionNode):
                yield from _within(node, lines, classes, True)


def _definitions(
    node: ast.stmt | ast.ExceptHandler,
    lines: list[str],
    classes: tuple[str, ...],
    is_conditional: bool,
) -> Iterator[Definition]:
    first, last = first_line(node), node.end_lineno or node.lineno
    inner = getattr(node, "body", ())
    header = _opening(lines, first, inner[0]) if inner else "".join(lines[first - 1 : last])
    is_conditional |= bool(lines[node.lineno - 1][: node.col_offset].strip())
    plain = Definition(
        "other", classes, (), header, "", "", is_conditional, first, node.lineno, first, last
    )
    if isinstance(node, FunctionNode):
        body = first_line((without_docstring(node) or node.body)[0])
        docstring = ast.get_docstring(node, clean=False) or ""
        code = "".join(lines[body - 1 : last])
        yield plain._replace(
            kind="function", names=(node.name,), docstring=docstring, code=code, body=body
        )
    elif isinstance(node, ast.ClassDef):
        yield plain._replace(kind="class", names=(node.name,))
    elif isinstance(node, ast.Import | ast.ImportFrom):
        # Each name is a definition of its own, so that to add one to the line changes no other.
        for each in imported_by(node):
            yield plain._replace(kind="import", names=(each.name,), header=str(each))
    elif names := _assigned_by(node):
        yield plain._replace(kind="assignment", names=names)
    elif is_constant(node):
        if ">>>" in header:  # Of a module's or a class's docstring, only the examples can run.
            yield plain._replace(header="", docstring=header)
    elif not isinstance(node, ast.Pass):
        yield plain


def _opening(lines: list[str], first: int, inner: ast.stmt) -> str:
    """The text from a block's first line up to its first statement, without the comments there."""
    end = first_line(inner)
    kept = [line for line in lines[first - 1 : end - 1] if line.strip()[:1] not in ("", "#")]
    return ("".join(kept) + lines[end - 1][: inner.col_offset].partition("@")[0]).rstrip()


def _assigned_by(node: ast.AST) -> tuple[str, ...]:
    """Nothing, if it assigns to an attribute or an item, since that changes some other object."""
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        parts = [each for target in targets for each in ast.walk(target)]
        if all(isinstance(each, ast.Name | ast.Tuple | ast.Store) for each in parts):
            return tuple(each.id for each in parts if isinstance(each, ast.Name))
    return (alias_name(node),) if alias_name(node) else ()
