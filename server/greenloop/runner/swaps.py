"""Whether an edit stays inside the bodies of functions, which a running process can swap."""

import ast
import functools
import re
from dataclasses import dataclass

from greenloop.runner.messages import Body, Swap
from greenloop.source import syntax
from greenloop.source.syntax import Function, FunctionNode, first_line, parse
from greenloop.workspace.diffs import hunks
from greenloop.workspace.text import split_lines


@dataclass(frozen=True)
class BodyEdit:
    swap: Swap
    earlier: tuple[str, ...]  # each body's source before the edit
    reworded: tuple[str, ...] = ()  # A swap would leave these functions' docstrings as they were.

    @functools.cached_property
    def changed(self) -> tuple[str, ...]:
        """The functions whose code differs, not only their layout. A search never asks."""
        pairs = zip(self.swap.bodies, self.earlier, strict=True)
        return tuple(body.qualified for body, was in pairs if _code(was) != _code(body.source))


def body_edit(path: str, old: str, new: str) -> BodyEdit | None:
    """The edit, if it changes only function bodies, comments and blank lines."""
    edit = inner_edit(path, old, new)
    return None if edit is None or edit.reworded else edit


def inner_edit(path: str, old: str, new: str) -> BodyEdit | None:
    """The same, but it may change the functions' docstrings too."""
    edit: BodyEdit | None = syntax.cached_per_file(_inner_edit, path)(path, old, new)
    return edit


def _inner_edit(path: str, old: str, new: str) -> BodyEdit | None:
    """Only the functions that it touches are parsed anew: this is on the path of every save."""
    outline = syntax.functions(old, path)
    if outline is None:
        return None
    before, after = split_lines(old), split_lines(new)
    changes = hunks(before, after)
    growth: dict[Function, int] = {}
    shifts: list[tuple[int, int]] = []
    loose = False
    for hunk in changes:
        grown = (hunk.new_end - hunk.new_start) - (hunk.end - hunk.start)
        added = after[hunk.new_start : hunk.new_end]
        home = next((f for f in outline if _holds(f, hunk.start, hunk.end, before, added)), None)
        if home:
            growth[home] = growth.get(home, 0) + grown
        elif all(_is_blank(line) for line in (*before[hunk.start : hunk.end], *added)):
            loose = True
        else:
            return None
        if grown:
            shifts.append((home.last if home else hunk.end, grown))
    if loose and _skeleton(old) != _skeleton(new):  # what looked like a comment was in a string
        return None

    bodies, sources, reworded = [], [], []
    for function, grown in growth.items():
        first = function.first + sum(by for line, by in shifts if line < function.first)
        source = "".join(after[first - 1 : first + function.last - function.first + grown])
        earlier = "".join(before[function.first - 1 : function.last])
        was, now = function_in(earlier), function_in(source)
        if was is None or now is None or _header(was) != _header(now):
            return None
        if "yield" in source + earlier and _yields(was) != _yields(now):
            return None  # pytest tells one kind of fixture from the other when it collects
        first_now = first + first_line(now) - (2 if source[:1] in " \t" else 1)
        if first_now != first or _indent(source) != _indent(before[function.first - 1]):
            return None
        bodies.append(Body(function.name, function.classes, function.first, first, source))
        if ast.get_docstring(was, clean=False) != ast.get_docstring(now, clean=False):
            reworded.append(function.qualified)
        sources.append(earlier)
    swap = Swap(path=path, bodies=tuple(bodies), shifts=tuple(shifts))
    return BodyEdit(swap, tuple(sources), tuple(reworded))


def _holds(function: Function, start: int, end: int, before: list[str], added: list[str]) -> bool:
    if start < function.first - (end > start) or end > function.last:
        return False
    # Lines added right after a function are its own only if they are indented under it.
    depth = len(_indent(before[function.first - 1]))
    is_indented = all(_is_blank(line) or len(_indent(line)) > depth for line in added)
    return start < function.last or is_indented


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _is_blank(line: str) -> bool:
    return not line.strip() or (line.lstrip().startswith("#") and not re.search("coding[:=]", line))


def function_in(source: str) -> FunctionNode | None:
    indented = source[:1] in " \t"
    tree = parse("if 1:\n" + source if indented else source)
    if tree is None or len(tree.body) != 1:
        return None
    only = tree.body[0]
    statements = [*only.body, *only.orelse] if indented and isinstance(only, ast.If) else [only]
    first = statements[0]
    return first if len(statements) == 1 and isinstance(first, FunctionNode) else None


def _code(source: str) -> list[str]:
    node = function_in(source)
    return [*map(ast.dump, syntax.without_docstring(node))] if node else []


def _header(node: FunctionNode) -> list[object]:
    """All of a function that is evaluated when it is defined."""
    parts = [node.args, node.returns, *node.decorator_list, *syntax.type_parameters(node)]
    return [type(node), node.name, *(part and ast.dump(part) for part in parts)]


def _yields(node: FunctionNode) -> bool:
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node))


def _skeleton(source: str) -> str | None:
    tree = parse(source)
    if tree is None:
        return None
    for _, node in syntax.function_nodes(tree):
        node.body = []
    return ast.dump(tree)
