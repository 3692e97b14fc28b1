"""The statements that differ between two versions of a Python file. Comments play no part."""

import ast
import functools
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from greenloop.proof.changes.scopes import Scope, Statement, lambdas_in, scopes_of, shape_of
from greenloop.source.imports import Imported, imported_by
from greenloop.source.syntax import (
    FunctionNode,
    first_line,
    is_constant,
    parse,
    parse_or_empty,
    unparse,
)
from greenloop.workspace.diffs import hunks
from greenloop.workspace.text import split_lines

TOP_LEVEL = "<module>"
_METADATA = re.compile(
    r"_*(version|release)(_info|_tuple)?_*|__(author|email|copyright|license|url|date|commit)\w*__",
    re.IGNORECASE,
)
_ASKS_FOR_THE_SYSTEM = re.compile(r"\b(version_info|sys\.platform|os\.name|platform\.system)\b")


@dataclass(frozen=True)
class Code:
    """A function, a lambda or a module's top level, as the interpreter announces it."""

    path: str
    line: int
    name: str
    qualified: str = ""
    on_its_line: int = 1  # So many different lambdas begin there. All of them must be called.

    def __str__(self) -> str:
        if self.name == TOP_LEVEL:
            return f"the top level of {self.path}"
        return f"{self.qualified or 'the lambda'} ({self.path}:{self.line})"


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
    try:
        if new_tree is not None:
            return list(_Comparison(path, old, old_tree, new, new_tree).changes())
    except RecursionError:
        pass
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


def code_of(path: str, function: FunctionNode, qualified: str) -> Code:
    return Code(path, first_line(function), function.name, qualified)


@dataclass
class _Comparison:
    path: str
    old: str
    old_tree: ast.Module | None
    new: str
    new_tree: ast.Module
    _lambdas_by_line: Counter[int] = field(default_factory=Counter)

    @functools.cached_property
    def _bound(self) -> set[str]:
        return _names_bound(self.new_tree)

    def changes(self) -> Iterator[ChangedStatement]:
        distinct = {(each.lineno, ast.dump(each)) for each in lambdas_in(self.new_tree)}
        self._lambdas_by_line.update(line for line, _ in distinct)
        new_scopes = scopes_of(self.new_tree)
        if self.old_tree is None:
            yield from self._on_edited_lines(list(new_scopes.values()))
            return
        old_scopes = scopes_of(self.old_tree)
        for key, scope in new_scopes.items():
            yield from self._in_scope(old_scopes.get(key), scope)

    def _on_edited_lines(self, scopes: list[Scope]) -> Iterator[ChangedStatement]:
        """The old version has a syntax error, so only the texts can be compared."""
        edited = hunks(split_lines(self.old), split_lines(self.new))
        for scope in scopes:
            for each in scope.statements:
                if any(each.first <= h.new_end and each.last > h.new_start for h in edited):
                    yield self._changed(scope, each)

    def _in_scope(self, old: Scope | None, new: Scope) -> Iterator[ChangedStatement]:
        function, parent = new.function, new.parent
        if function and parent:
            is_a_stub = _is_a_stub(function) and (old is None or _is_a_stub(old.function))
            defined = frozenset(range(first_line(function), function.lineno + 1))
            if is_a_stub:  # There is nothing to call, so it is enough that it is defined.
                if old is None or shape_of(old.function) != shape_of(function):
                    yield self._at(parent, first_line(function), defined)
                return
            if old is None or old.header != new.header:
                yield self._at(new, first_line(function), frozenset())
            elif old.annotations != new.annotations:
                yield self._at(parent, first_line(function), defined)

        before, after = old.statements if old else [], new.statements
        for hunk in hunks([each.key for each in before], [each.key for each in after]):
            added = after[hunk.new_start : hunk.new_end]
            yield from (self._changed(new, e) for e in added if not _is_metadata(new, e.node))
            removed = [e for e in before[hunk.start : hunk.end] if not self._is_inert(new, e)]
            if removed and not added:
                yield self._gap(new, removed[0], hunk.new_start)

        known = Counter(map(ast.dump, old.lambdas if old else ()))
        for each in new.lambdas:
            known[ast.dump(each)] -= 1
            if known[ast.dump(each)] < 0:
                code = Code(
                    self.path, each.lineno, "<lambda>", "", self._lambdas_by_line[each.lineno]
                )
                outermost = self._code(new.outermost) if function else code
                yield ChangedStatement(code, each.lineno, frozenset(), outermost)

    def _changed(self, scope: Scope, statement: Statement) -> ChangedStatement:
        lines = frozenset(range(statement.first, statement.last + 1))
        always_runs = scope.function is None and not statement.blocks
        always_runs |= isinstance(statement.node, ast.Global | ast.Nonlocal)  # These have no line.
        return self._at(scope, statement.first, frozenset() if always_runs else lines)

    def _gap(self, scope: Scope, removed: Statement, index: int) -> ChangedStatement:
        """Where statements were only removed, a test must get to the place where they stood."""
        later, earlier = scope.statements[index : index + 1], scope.statements[:index]
        for neighbour in (*later, *reversed(earlier)):
            if neighbour.blocks == removed.blocks:
                return self._changed(scope, neighbour)
        return self._at(scope, self._code(scope).line, frozenset())

    def _is_inert(self, scope: Scope, removed: Statement) -> bool:
        """Whether it only bound a name. Those that are gone are looked for separately."""
        if scope.function:
            return False
        node, bound = removed.node, self._bound
        match node:
            case ast.Import() | ast.ImportFrom():
                return all(map(_is_standard, imported_by(node)))
            case ast.ClassDef():
                return node.name not in bound and not node.decorator_list and not node.keywords
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                if classes := removed.classes:
                    return classes[0] not in bound
                return name not in bound and not any(
                    isinstance(n, ast.Call) for n in ast.walk(node)
                )
        return isinstance(node, ast.Pass)

    def _at(self, scope: Scope, line: int, lines: frozenset[int]) -> ChangedStatement:
        return ChangedStatement(self._code(scope), line, lines, self._code(scope.outermost))

    def _code(self, scope: Scope) -> Code:
        if scope.function is None:
            return Code(self.path, 1, TOP_LEVEL)
        return code_of(self.path, scope.function, scope.qualified)


def _names_bound(tree: ast.Module) -> set[str]:
    names = (
        n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    )
    return {*names, *(node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef))}


def _is_standard(imported: Imported) -> bool:
    """Importing any other can register something. `__future__` changes how the file compiles."""
    top = imported.target.partition(".")[0]
    return not imported.level and top in sys.stdlib_module_names and top != "__future__"


def _is_a_stub(function: FunctionNode | None) -> bool:
    def is_empty(node: ast.stmt) -> bool:
        if isinstance(node, ast.Raise) and node.exc:
            return unparse(node.exc).startswith("NotImplementedError")
        return is_constant(node) or isinstance(node, ast.Pass)

    return function is not None and all(map(is_empty, function.body))


def _is_metadata(scope: Scope, node: ast.AST) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(target=ast.Name(id=name)):
            parts = ast.walk(node.value) if node.value else ()
            is_literal = all(isinstance(n, ast.Constant | ast.Tuple | ast.Load) for n in parts)
            is_at_the_top = scope.function is None and node.col_offset == 0
            return is_at_the_top and is_literal and _METADATA.fullmatch(name) is not None
    return False
