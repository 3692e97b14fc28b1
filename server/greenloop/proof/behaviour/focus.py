"""The functions that a patch bears on, and what their text suggests as inputs."""

import ast
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from greenloop.core.edits import Change
from greenloop.proof.changes.statements import changed_statements
from greenloop.runner.evaluator import LINES_PER_FILE, Observation
from greenloop.source.syntax import (
    FunctionNode,
    first_line,
    function_nodes,
    last_name,
    parse,
    type_parameters,
    without_docstring,
)
from greenloop.workspace.diffs import line_mapper
from greenloop.workspace.text import source_of


@dataclass(frozen=True, eq=False)
class Subject:
    """A function, or a definition at the top level, as the two sides have it."""

    path: str
    name: str
    old: ast.stmt | None
    new: ast.stmt | None
    is_changed: bool = True  # Otherwise it only reads a name that has changed.

    @property
    def line(self) -> int:
        return self.new.lineno if self.new else 1

    @property
    def place(self) -> dict[str, Any]:
        """The fields with which a report names it."""
        return {"function": self.name, "path": self.path, "line": self.line}

    @property
    def nodes(self) -> list[ast.stmt]:
        return [node for node in (self.old, self.new) if node]

    @property
    def is_a_function(self) -> bool:
        return isinstance(self.nodes[0], FunctionNode)

    @property
    def is_comparable(self) -> bool:
        """New code has no "before", and what is gone has no "after"."""
        return self.is_changed and self.old is not None and self.new is not None


@dataclass
class Side:
    """One version of the changed files. A step is a file's number and a line in one."""

    ranges: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    owners: dict[int, Subject] = field(default_factory=dict)
    counterparts: dict[int, int | None] = field(default_factory=dict)  # None for a changed line.
    branching: list[int] = field(default_factory=list)  # Changed lines with several ways through.

    def add(self, subject: Subject, node: ast.stmt, across: Callable[[int], int | None]) -> None:
        first, last = first_line(node), node.end_lineno or node.lineno
        self.ranges[subject.path].append((first, last))
        offset = list(self.ranges).index(subject.path) * LINES_PER_FILE
        for line in range(first, last + 1):
            other = across(line)
            self.owners[offset + line] = subject
            self.counterparts[offset + line] = other and offset + other
        choices = (each for each in ast.walk(node) if isinstance(each, ast.BoolOp | ast.IfExp))
        self.branching += {offset + e.lineno for e in choices if across(e.lineno) is None}

    def changed_in(self, seen: Observation) -> frozenset[int]:
        steps = {*seen.path, *seen.later}
        return frozenset(step for step in steps if self.counterparts.get(step, 0) is None)

    def subjects_in(self, seen: Observation) -> list[Subject]:
        steps = dict.fromkeys((*seen.path, *seen.later))
        return list(dict.fromkeys(self.owners[step] for step in steps if step in self.owners))


class Focus:
    def __init__(self, changes: Sequence[Change]) -> None:
        self.subjects: list[Subject] = []
        self.old, self.new = Side(), Side()
        self.trees: dict[str, tuple[ast.Module, ast.Module]] = {}
        self.changed_nodes: list[ast.AST] = []  # All that lies on the changed lines of either side.
        for change in changes:
            if change.path.endswith(".py") and change.before and change.after:
                self._add(change.path, source_of(change.before), source_of(change.after))

    @property
    def comparable(self) -> list[Subject]:
        return [each for each in self.subjects if each.is_comparable]

    @functools.cached_property
    def definitions(self) -> list[Subject]:
        """The changes outside any function. Code in any file may read these."""
        return [each for each in self.comparable if not each.is_a_function]

    @functools.cached_property
    def words(self) -> set[str]:
        """The names by which a test may use what has changed."""
        parts = (part for each in self.subjects for part in each.name.split("."))
        return {part for part in parts if not part.startswith("__")}

    @functools.cached_property
    def all_nodes(self) -> list[ast.AST]:
        """All that lies within the subjects, on either side."""
        return [n for each in self.subjects for node in each.nodes for n in ast.walk(node)]

    @property
    def has_set_displays(self) -> bool:
        return any(isinstance(node, ast.Set | ast.SetComp) for node in self.all_nodes)

    def mentions(self, *names: str) -> bool:
        return any(last_name(node) in names for node in self.all_nodes)

    def _add(self, path: str, before: str, after: str) -> None:
        old_tree, new_tree = parse(before), parse(after)
        if old_tree is None or new_tree is None:
            return
        old, new = dict(_definitions(old_tree)), dict(_definitions(new_tree))
        changed = {name for name in old | new if _shape(old.get(name)) != _shape(new.get(name))}
        if not changed_statements(path, before, after) and changed <= new.keys():
            return  # It is only prose, or metadata such as a version.
        subjects = [Subject(path, n, old.get(n), new.get(n)) for n in old | new if n in changed]
        readers = _readers(subjects, new)
        subjects += (
            Subject(path, n, old.get(n), new[n], False) for n in readers if n not in changed
        )
        self.subjects += subjects
        self.trees[path] = old_tree, new_tree
        self.old.ranges[path], self.new.ranges[path] = [], []
        for side, is_old, across in (
            (self.old, True, line_mapper(before, after)),
            (self.new, False, line_mapper(after, before)),
        ):
            for subject in subjects:
                if node := subject.old if is_old else subject.new:
                    if subject.is_a_function:
                        side.add(subject, node, across)
                    placed = (each for each in ast.walk(node) if isinstance(each, ast.expr))
                    self.changed_nodes += (each for each in placed if across(each.lineno) is None)


def _definitions(tree: ast.Module) -> Iterator[tuple[str, ast.stmt]]:
    """A property's setter goes under a name of its own, and other statements under the module's."""
    for classes, function in function_nodes(tree):
        accessors = (last_name(each) for each in function.decorator_list)
        accessor = [name for name in accessors if name in ("setter", "deleter")]
        yield ".".join((*classes, function.name, *accessor)), function
    others: list[ast.stmt] = []
    pending: list[tuple[str, ast.stmt]] = [("", node) for node in without_docstring(tree)]
    for prefix, node in pending:
        match node:
            case ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(ast.Name(id=name)):
                yield prefix + name, node
            case ast.ClassDef():
                pending += ((f"{prefix}{node.name}.", each) for each in without_docstring(node))
                others += (ast.copy_location(ast.Expr(each), node) for each in node.bases)
                others += (ast.copy_location(ast.Expr(each), node) for each in node.decorator_list)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                pass
            case _:
                others.append(node)
    yield "the top level", ast.If(ast.Constant(True, lineno=1), others, [], lineno=1)


def _shape(node: ast.stmt | None) -> list[str]:
    if isinstance(node, FunctionNode):
        parts = [node.args, *node.decorator_list, *type_parameters(node), *without_docstring(node)]
        return [type(node).__name__, *map(ast.dump, parts)]
    return [ast.dump(node)] if node else []


def _readers(changed: Sequence[Subject], definitions: dict[str, ast.stmt]) -> list[str]:
    """The functions in which a change that lies outside them can show."""
    names = {each.name.rpartition(".")[2] for each in changed if not each.is_a_function}
    # Python calls a special method unnamed, so one that comes or goes bears on its whole class.
    coming = (each.name.rpartition(".") for each in changed if not each.is_comparable)
    classes = {owner for owner, _, name in coming if owner and name.startswith("__")}
    found = [name for name in definitions if name.rpartition(".")[0] in classes]
    mentions = {n: set(map(last_name, ast.walk(d))) for n, d in definitions.items() if names}
    while more := [n for n, each in mentions.items() if n not in found and each & names]:
        found += more
        values = (name for name in more if not isinstance(definitions[name], FunctionNode))
        names.update(name.rpartition(".")[2] for name in values)
    return [name for name in found if isinstance(definitions[name], FunctionNode)]
