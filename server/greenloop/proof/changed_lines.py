"""The statements that a patch changes, and whether a passing test has run them."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from greenloop.core.edits import Change
from greenloop.runner.ids import file_of
from greenloop.runner.messages import Job, Touched
from greenloop.runner.results import TestResult
from greenloop.workspace import syntax
from greenloop.workspace.diffs import Hunk, hunks
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.syntax import FunctionNode, first_line, parse
from greenloop.workspace.text import source_of, split_lines

_NO_LINE = frozenset({0})  # No test can be seen to run such a statement by its lines.
_CODE = re.compile(r"\s*[^#\s]")


@dataclass(frozen=True)
class ChangedStatement:
    """One changed statement, and what a test must do to have run it."""

    path: str
    line: int
    lines: frozenset[int] = frozenset()  # run one of these; with none and no names, read the file
    names: frozenset[str] = frozenset()  # or, for code that runs at import, use one of these
    function: str = ""
    minor: bool = False  # an import or a comment: evidence only if the patch has nothing else

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def is_worth_tracing(self) -> bool:
        """No test can be seen to run a note in a README, so that is not worth a pass over all."""
        return bool(self.lines - _NO_LINE or self.names or not self.minor)


class _Statement(NamedTuple):
    node: ast.stmt | ast.ExceptHandler
    first: int
    last: int  # For a compound statement, this is the end of its header.
    owner: FunctionNode | None


def changed_statements(change: Change) -> list[ChangedStatement]:
    try:
        return _changed_statements(change.path, source_of(change.before), source_of(change.after))
    except RecursionError:
        return [ChangedStatement(change.path, 1)]


def _changed_statements(path: str, old: str, new: str) -> list[ChangedStatement]:
    tree = parse(new) if path.endswith(".py") else None
    if tree is None:
        return [ChangedStatement(path, 1, minor=path.endswith((".md", ".rst")))]
    statements = list(_statements(tree, None))
    found: dict[int, ChangedStatement] = {}
    old_lines, new_lines = split_lines(old), split_lines(new)
    for hunk in hunks(old_lines, new_lines):
        touched = [s for s in statements if s.first <= hunk.new_end and s.last > hunk.new_start]
        if not touched and any(map(_CODE.match, old_lines[hunk.start : hunk.end])):
            gap = _gap(path, old, hunk, statements)
            found.setdefault(hunk.new_start + 1, gap)
        for statement in touched:
            found[statement.first] = _changed(path, statement)
    old_tree = parse(old)
    if not found or (old_tree and ast.dump(old_tree) == ast.dump(tree)):
        any_line = frozenset(range(1, len(new_lines) + 1))
        return [ChangedStatement(path, min(found, default=1), any_line, minor=True)]
    return list(found.values())


def _statements(parent: ast.AST, owner: FunctionNode | None) -> Iterator[_Statement]:
    docstring = None
    if isinstance(parent, FunctionNode | ast.ClassDef | ast.Module):
        docstring = parent.body[0] if syntax.without_docstring(parent) != parent.body else None
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.stmt | ast.ExceptHandler) and node is not docstring:
            inner = getattr(node, "body", None) or [c.body[0] for c in getattr(node, "cases", ())]
            last = first_line(inner[0]) - 1 if inner else node.end_lineno or node.lineno
            first = first_line(node) if isinstance(node, ast.stmt) else node.lineno
            if not isinstance(node, ast.Global | ast.Nonlocal):  # These run no code.
                yield _Statement(node, first, max(last, node.lineno), owner)
        if not isinstance(node, ast.expr):
            yield from _statements(node, node if isinstance(node, FunctionNode) else owner)


def _changed(path: str, statement: _Statement) -> ChangedStatement:
    node, first, last, owner = statement
    if isinstance(node, FunctionNode):  # defining a function is not running it
        body = range(node.body[0].lineno, (node.end_lineno or last) + 1)
        return ChangedStatement(path, first, frozenset(body), function=node.name)
    if owner:
        return ChangedStatement(path, first, frozenset(range(first, last + 1)), function=owner.name)
    if isinstance(node, ast.Import | ast.ImportFrom):
        names = {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
        return ChangedStatement(path, first, names=frozenset(names), minor=True)
    if isinstance(node, ast.ClassDef):
        names = {node.name}
    else:
        targets = getattr(node, "targets", None) or [getattr(node, "target", ast.Pass())]
        names = {n.id for each in targets for n in ast.walk(each) if isinstance(n, ast.Name)}
    return ChangedStatement(path, first, _NO_LINE, frozenset(names))


def _gap(path: str, old: str, hunk: Hunk, statements: Sequence[_Statement]) -> ChangedStatement:
    """Where lines were only removed: a test must get to the place where they stood."""
    start, at = hunk.start, hunk.new_start
    removed = next(filter(_CODE.match, split_lines(old)[start:]))
    depth = len(removed) - len(removed.lstrip())
    home = next((f for f in syntax.functions(old) or () if f.first <= start < f.last), None)
    later = [each for each in statements if each.first > at][:1]
    earlier = [each for each in statements if each.first <= at and each.node.col_offset <= depth]
    for each in (*later, *earlier[-1:]):
        if home and each.owner and each.node.col_offset == depth:
            lines = frozenset(range(each.first, each.last + 1))
            return ChangedStatement(path, at + 1, lines, function=home.name)
    return ChangedStatement(path, at + 1, _NO_LINE, minor=home is None and "import" in removed)


class ChangeCoverage:
    """Takes in traced results, and strikes off the statements that a passing test ran."""

    def __init__(self, snapshot: Snapshot, statements: Sequence[ChangedStatement]) -> None:
        self._snapshot, self._statements = snapshot, statements
        self.not_run = list(statements)
        files = tuple({each.path for each in statements})
        self.job = Job(record=True, trace=True, terse=True, trace_files=files)
        self._names: dict[str, dict[str, set[str]]] = {}

    def add(self, result: TestResult) -> None:
        if result.status == "passed" and (touched := result.touched):
            self.not_run = [changed for changed in self.not_run if not self._ran(changed, touched)]

    def ran_any(self, result: TestResult) -> bool:
        touched = result.touched
        return touched is not None and any(self._ran(each, touched) for each in self._statements)

    def _ran(self, changed: ChangedStatement, touched: Touched) -> bool:
        if not changed.lines and not changed.names:
            return changed.path in touched.reads and not changed.path.endswith(".py")
        if changed.lines & touched.lines.get(changed.path, frozenset()):
            return True
        names = changed.names
        return bool(names) and any(names & self._used_by(each) for each in touched.functions)

    def _used_by(self, function: str) -> set[str]:
        path = file_of(function)
        if path not in self._names:
            self._names[path] = {}
            for classes, node in syntax.function_nodes(parse(source_of(self._snapshot.read(path)))):
                used = {getattr(n, "id", "") or getattr(n, "attr", "") for n in ast.walk(node)}
                for key in syntax.keys_of(path, ".".join((*classes, node.name))):
                    self._names[path].setdefault(key, set()).update(used, classes)
        return self._names[path].get(function, set())
