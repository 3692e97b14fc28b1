"""Which lines of a function a test must have run, for an edit to that function to matter to it.

A set of lines is a mask: bit 0 is the function's first line, decorators included.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType

from greenloop.source.syntax import BLOCKS, FunctionNode, first_line, is_constant, try_compile
from greenloop.workspace.diffs import hunks

_COMPOUND = (
    ast.If,
    ast.For,
    ast.AsyncFor,
    ast.While,
    ast.With,
    ast.AsyncWith,
    ast.Try,
    ast.ExceptHandler,
    ast.Match,
    ast.match_case,
)


@dataclass
class LineEdit:
    gates: int = 0  # A test that ran none of these old lines never gets to the change.
    moves: list[tuple[int, int]] = field(default_factory=list)  # Each kept statement: old, new.

    def moved(self, lines: int) -> int:
        """The same statements in the new version."""
        mask = 0
        for old, new in self.moves:
            if lines & old:
                mask |= new
        return mask


def line_edit(old: FunctionNode, new: FunctionNode) -> LineEdit | None:
    """None if the edit can matter on any path."""
    if not _has_the_same_scope(old, new):
        return None
    comparison = _Comparison(first_line(old), first_line(new))
    comparison.compare(old.body, new.body, around=old)
    return comparison.edit


def _has_the_same_scope(old: FunctionNode, new: FunctionNode) -> bool:
    """One assignment makes a name local on every line, and one `yield` makes a generator."""
    before, after = _code_of(old), _code_of(new)
    if before is None or after is None or before.co_flags != after.co_flags:
        return False
    was_local, is_local = ({*code.co_varnames, *code.co_cellvars} for code in (before, after))
    was_named, is_named = (
        {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        for function in (old, new)
    )
    return (was_local ^ is_local).isdisjoint(was_named & is_named)


def _code_of(function: FunctionNode) -> CodeType | None:
    module = try_compile(ast.Module([function], []))
    inner = (each for each in (module.co_consts if module else ()) if isinstance(each, CodeType))
    return next((each for each in inner if each.co_name == function.name), None)


class _Comparison:
    def __init__(self, old_start: int, new_start: int) -> None:
        self._old_start, self._new_start = old_start, new_start
        self.edit = LineEdit()

    def compare(self, old: Sequence[ast.AST], new: Sequence[ast.AST], around: ast.AST) -> None:
        old, new = ([each for each in block if _has_a_line(each)] for block in (old, new))
        done = new_done = 0
        for hunk in hunks([*map(_header, old)], [*map(_header, new)]):
            self._keep(old[done : hunk.start], new[new_done : hunk.new_start])
            done, new_done = hunk.end, hunk.new_end
            # To get to an added statement, a test must get to its old neighbour.
            gates = old[hunk.start : max(hunk.end, hunk.start + 1)] or old[-1:] or [around]
            for node in gates:
                self.edit.gates |= _mask(node, self._old_start)
        self._keep(old[done:], new[new_done:])

    def _keep(self, old: Sequence[ast.AST], new: Sequence[ast.AST]) -> None:
        for before, after in zip(old, new, strict=True):
            mark = 1 << (_first(after) - self._new_start)
            self.edit.moves.append((_mask(before, self._old_start), mark))
            for name in BLOCKS if _is_compound(before) else ():
                self.compare(getattr(before, name, ()), getattr(after, name, ()), around=before)


def _is_compound(node: ast.AST) -> bool:
    return isinstance(node, _COMPOUND)


def _has_a_line(node: ast.AST) -> bool:
    is_a_bare_annotation = isinstance(node, ast.AnnAssign) and node.value is None
    return not (is_constant(node) or is_a_bare_annotation or isinstance(node, ast.Global))


def _header(node: ast.AST) -> str:
    if not _is_compound(node):
        return ast.dump(node)
    fields = (value for name, value in ast.iter_fields(node) if name not in BLOCKS)
    parts = (part for value in fields for part in (value if isinstance(value, list) else [value]))
    return repr([type(node), *(ast.dump(p) if isinstance(p, ast.AST) else p for p in parts)])


def _first(node: ast.AST) -> int:
    if isinstance(node, ast.match_case):
        return node.pattern.lineno
    assert isinstance(node, ast.stmt | ast.ExceptHandler)
    return first_line(node)


def _mask(node: ast.AST, start: int) -> int:
    ending = node.body[-1] if isinstance(node, ast.match_case) else node
    first, last = _first(node), getattr(ending, "end_lineno", 0)
    return ((1 << (last - first + 1)) - 1) << (first - start)
