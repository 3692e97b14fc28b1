"""The statements that differ between two versions of a Python file. Comments play no part."""

import ast
import contextlib
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from greenloop.proof.changes.scopes import Code, Scope, Statement, lambdas_in, scopes_of, shape_of
from greenloop.proof.guard.module import is_prose
from greenloop.source.imports import Imported, imported_by
from greenloop.source.statements import header_lines
from greenloop.source.syntax import FunctionNode, parse, parse_or_empty, unparse
from greenloop.workspace.diffs import hunks
from greenloop.workspace.text import split_lines

_METADATA = re.compile(
    r"_*(version|release)(_info|_tuple)?_*|__(author|email|copyright|license|url|date|commit)\w*__",
    re.IGNORECASE,
)
_ASKS_FOR_THE_SYSTEM = re.compile(r"\b(version_info|sys\.platform|os\.name|platform\.system)\b")


@dataclass(frozen=True)
class ChangedStatement:
    code: Code  # This must be entered,
    line: int
    lines: frozenset[int]  # and then one of these must run, if there are any.
    outermost: Code  # The function that holds it, or the top level.

    def __str__(self) -> str:
        return f"{self.code.path}:{self.line}"


def changed_statements(path: str, old: str, new: str) -> list[ChangedStatement]:
    old_tree, new_tree = parse(old), parse(new)
    with contextlib.suppress(RecursionError):
        if new_tree and old_tree:
            return list(_between_trees(path, old_tree, new_tree))
        if new_tree:
            return list(_on_edited_lines(path, old, new, new_tree))
    # We cannot read it, so no test can be seen to run it.
    unread = Code(path, 1, "", "the file")
    return [ChangedStatement(unread, 1, frozenset(), unread)]


def lines_for_some_systems(source: str) -> set[int]:
    """Those within an `if` that asks for Python's version or for the operating system."""
    return {
        line
        for node in ast.walk(parse_or_empty(source))
        if isinstance(node, ast.If) and _ASKS_FOR_THE_SYSTEM.search(unparse(node.test))
        for line in range(node.lineno + 1, (node.end_lineno or 0) + 1)
    }


def _on_edited_lines(path: str, old: str, new: str, tree: ast.Module) -> Iterator[ChangedStatement]:
    """The old version has a syntax error, so only the texts can be compared."""
    edited = hunks(split_lines(old), split_lines(new))
    for scope in scopes_of(path, tree).values():
        for each in scope.statements:
            lines = header_lines(each.node)
            if any(lines[0] <= h.new_end and lines[-1] > h.new_start for h in edited):
                yield _changed(scope, each)


def _between_trees(path: str, old: ast.Module, new: ast.Module) -> Iterator[ChangedStatement]:
    distinct = {(each.lineno, ast.dump(each)) for each in lambdas_in(new)}
    lambdas_by_line = Counter(line for line, _ in distinct)
    old_scopes, bound = scopes_of(path, old), _names_bound(new)
    for key, now in scopes_of(path, new).items():
        was = old_scopes.get(key) or Scope(now.code)
        if now.function and now.parent:
            # A stub has nothing to call, so it is enough that it is defined, as for an annotation.
            is_a_stub = _is_a_stub(now.function) and (not was.function or _is_a_stub(was.function))
            left_out = () if is_a_stub else ("body",)
            if not is_a_stub and _signature(was) != _signature(now):
                yield ChangedStatement(now.code, now.code.line, frozenset(), now.outermost)
            elif shape_of(was.function, left_out) != shape_of(now.function, left_out):
                lines = frozenset(range(now.code.line, now.function.lineno + 1))
                yield ChangedStatement(now.parent.code, now.code.line, lines, now.parent.outermost)
            if is_a_stub:
                continue
        yield from _in_body(was, now, bound)
        known = Counter(map(ast.dump, was.lambdas))
        for each in now.lambdas:
            known[ast.dump(each)] -= 1
            if known[ast.dump(each)] < 0:
                code = Code(path, each.lineno, "<lambda>", "", lambdas_by_line[each.lineno])
                outermost = now.outermost if now.function else code
                yield ChangedStatement(code, each.lineno, frozenset(), outermost)


def _signature(scope: Scope) -> object:
    """What decides how a call behaves: the decorators, the parameters and their defaults."""
    return shape_of(scope.function, without=("body", "returns"), anywhere="annotation")


def _in_body(old: Scope, new: Scope, bound: set[str]) -> Iterator[ChangedStatement]:
    before, after = old.statements, new.statements
    for hunk in hunks([each.key for each in before], [each.key for each in after]):
        added, removed = after[hunk.new_start : hunk.new_end], before[hunk.start : hunk.end]
        yield from (_changed(new, each) for each in added if not _is_metadata(new, each.node))
        removed = [each for each in removed if new.function or not _is_inert(each, bound)]
        if removed and not added:
            yield _gap(new, removed[0], hunk.new_start)


def _changed(scope: Scope, statement: Statement) -> ChangedStatement:
    lines = header_lines(statement.node)
    always_runs = scope.function is None and not statement.blocks
    always_runs |= isinstance(statement.node, ast.Global | ast.Nonlocal)  # These have no line.
    needed = frozenset(() if always_runs else lines)
    return ChangedStatement(scope.code, lines[0], needed, scope.outermost)


def _gap(scope: Scope, removed: Statement, index: int) -> ChangedStatement:
    """Where statements were only removed, a test must get to the place where they stood."""
    later, earlier = scope.statements[index : index + 1], scope.statements[:index]
    for neighbour in (*later, *reversed(earlier)):
        if neighbour.blocks == removed.blocks:
            return _changed(scope, neighbour)
    return ChangedStatement(scope.code, scope.code.line, frozenset(), scope.outermost)


def _is_inert(removed: Statement, bound: set[str]) -> bool:
    """Whether it only bound a top-level name. Those that are gone are looked for separately."""
    match node := removed.node:
        case ast.Import() | ast.ImportFrom():
            return all(map(_is_standard, imported_by(node)))
        case ast.ClassDef():
            return node.name not in bound and not node.decorator_list and not node.keywords
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            if removed.classes:
                return removed.classes[0] not in bound
            return name not in bound and not any(isinstance(n, ast.Call) for n in ast.walk(node))
    return isinstance(node, ast.Pass)


def _names_bound(tree: ast.Module) -> set[str]:
    names = (
        n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    )
    return {*names, *(node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef))}


def _is_standard(imported: Imported) -> bool:
    """Importing any other can register something. `__future__` changes how the file compiles."""
    top = imported.target.partition(".")[0]
    return not imported.level and top in sys.stdlib_module_names and top != "__future__"


def _is_a_stub(function: FunctionNode) -> bool:
    def is_empty(node: ast.stmt) -> bool:
        if isinstance(node, ast.Raise) and node.exc:
            return unparse(node.exc).startswith("NotImplementedError")
        return is_prose(node)

    return all(map(is_empty, function.body))


def _is_metadata(scope: Scope, node: ast.AST) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(target=ast.Name(id=name)):
            parts = ast.walk(node.value) if node.value else ()
            is_literal = all(isinstance(n, ast.Constant | ast.Tuple | ast.Load) for n in parts)
            is_at_the_top = scope.function is None and node.col_offset == 0
            return is_at_the_top and is_literal and _METADATA.fullmatch(name) is not None
    return False
