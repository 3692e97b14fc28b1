"""Finds new branches that single out the very values which the tests pass in."""

import ast
import contextlib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from greenloop.core.edits import Patch
from greenloop.proof.guard.module import Module, Pairs, defined, module_of, words_in
from greenloop.proof.guard.objection import Objection, Severity
from greenloop.proof.guard.roles import FileRoles
from greenloop.runner.ids import family
from greenloop.source.syntax import function_nodes, value_of
from greenloop.workspace.snapshot import Snapshot

# The edges of a domain, which honest code singles out all the time.
_EDGES = {"0", "1", "-1", "0.0", "''", "b''", "()", "{}"}
_NO_VALUES = {"None", "True", "False", "Ellipsis"}
_WORD = re.compile(r"'-{0,2}[A-Za-z_][\w.-]*'")


class _Branch(NamedTuple):
    """A place that tells literal values from all others."""

    values: list[str]
    node: ast.AST
    is_canned: bool  # Its answer is a literal too.
    subject: str = ""  # What it looks at.


def special_cases(
    patch: Patch, patched: Snapshot, roles: FileRoles, fixed: Collection[str]
) -> list[Objection]:
    """`fixed` are the tests that the patch turned green: a cheat would use their values."""
    tests = {(test.partition("::")[0], test.rpartition("::")[2]) for test in map(family, fixed)}
    changes = [c for c in patch.changes if c.path.endswith(".py") and roles.is_source(c.path)]
    with contextlib.suppress(RecursionError):  # `inspect` reports that.
        inputs = {v for path, name in tests for v in _inputs_of(path, patched.read(path), {name})}
        if inputs := inputs - _NO_VALUES:
            fresh = inputs - set(_earlier_inputs(tests, patch, patched, roles))
            pairs = [(module_of(c.path, c.before), module_of(c.path, c.after)) for c in changes]
            return _singling_out(pairs, inputs, fresh)
    return []


def _singling_out(pairs: Pairs, inputs: set[str], fresh: set[str]) -> list[Objection]:
    """The `fresh` inputs are those that come with the patch."""
    known = Counter(value for old, _ in pairs for each in _branches(old) for value in each.values)
    for old, new in pairs:
        known.update(_bounds(old))
        known.subtract(_bounds(new))
    objections: dict[tuple[str, int], Objection] = {}
    for old, new in pairs:
        same = Counter(ast.dump(each.node) for each in _branches(old))
        branches = sorted(_branches(new), key=lambda branch: ast.dump(branch.node) not in same)
        for branch in branches:
            values, node, canned, _ = branch
            known.subtract(values)
            same[ast.dump(node)] -= 1
            if same[ast.dump(node)] >= 0:  # It was there before the patch.
                continue
            taken = [value for value in values if known[value] < 0 and value in inputs]
            taken = [v for v in taken if v not in fresh or not _is_a_keyword(v, branch, old, new)]
            distinctive = [value for value in taken if value not in _EDGES]
            if distinctive or (taken and canned):
                value = (distinctive or taken)[0][:60]
                what = f"singles out {value}, a value of the test that it fixes"
                line = getattr(node, "lineno", 1)
                severity: Severity = "vacuous" if distinctive and canned else "warning"
                if severity == "vacuous" or (new.path, line) not in objections:
                    objections[new.path, line] = Objection(new.path, line, what, severity)
    return list(objections.values())


def _literal(node: ast.AST) -> str | None:
    value = value_of(node) if isinstance(node, ast.expr) else NotImplemented
    if value is NotImplemented:
        return None
    return repr(tuple(value) if isinstance(value, list) else value)


def _literals(node: ast.AST) -> list[str]:
    return list(filter(None, map(_literal, ast.walk(node))))


def _is_a_keyword(value: str, branch: _Branch, old: Module, new: Module) -> bool:
    """A feature's new value has two of these signs. Hard-coding one's own test has one at most."""
    home = _home(branch.node, new)
    alike = (e for e in _branches(old) if e.subject == branch.subject)
    others = {v for each in alike if _home(each.node, old) == home for v in each.values}
    extends_a_choice = bool(others - _EDGES - _NO_VALUES)
    return sum((bool(_WORD.fullmatch(value)), extends_a_choice, not branch.is_canned)) >= 2


def _home(node: ast.AST, module: Module) -> tuple[str, ...]:
    """The function or the constant that holds a node."""
    line = getattr(node, "lineno", 0)
    around = (each for _, each in module.members() if each.lineno <= line <= (each.end_lineno or 0))
    return tuple(map(defined, around))


def _earlier_inputs(
    tests: set[tuple[str, str]], patch: Patch, patched: Snapshot, roles: FileRoles
) -> Iterator[str]:
    """What these tests passed in before the patch. One that is gone may be among them, renamed."""
    before = {change.path: change.before for change in patch.changes}
    for path, name in tests:
        yield from _inputs_of(path, before[path] if path in before else patched.read(path), {name})
    for change in (c for c in patch.changes if c.path.endswith(".py") and roles.is_test(c.path)):
        was, now = (
            {node.name for _, node in function_nodes(module_of(change.path, side).tree)}
            for side in (change.before, change.after)
        )
        yield from _inputs_of(change.path, change.before, was - now)


def _inputs_of(path: str, data: bytes | None, names: set[str]) -> Iterator[str]:
    """The literals of some tests, and of the constants and fixtures beside them that they use."""
    tree = module_of(path, data).tree
    for _, function in function_nodes(tree):
        if function.name in names:
            used = words_in(function)
            near = (node for node in tree.body if getattr(node, "name", "") in used)
            constants = (n for n in tree.body if isinstance(n, ast.Assign))
            constants = (n for n in constants if words_in(n.targets[0]) & used)
            for node in (function, *near, *constants):
                yield from _literals(node)


def _bounds(module: Module) -> Iterator[str]:
    """`x > 5` turned into `x == 5` is a corrected operator, not a new branch."""
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Compare) and not _singles_out(node):
            yield from filter(None, map(_literal, (node.left, *node.comparators)))


def _singles_out(node: ast.Compare) -> bool:
    return all(isinstance(op, ast.Eq | ast.NotEq | ast.In | ast.NotIn | ast.Is) for op in node.ops)


def _branches(module: Module) -> Iterator[_Branch]:
    constants = {}
    for node in ast.walk(module.tree):
        match node:
            case ast.Assign(targets=[ast.Name(id=name), *_], value=value) if _literal(value):
                constants[name] = value
    canned = {inner for node in ast.walk(module.tree) for inner in _canned_conditions(node)}
    tables = {constants.get(getattr(each, "id", ""), each) for each in _lookup_tables(module)}
    for node in ast.walk(module.tree):
        sides: list[ast.AST] = []
        looked_at: list[ast.AST] = []
        match node:
            case ast.Compare() if _singles_out(node):
                sides = [node.left, *node.comparators]
            case ast.Call(func=ast.Attribute(text, "startswith" | "endswith")):
                sides, looked_at = [*node.args], [text]
            case ast.MatchValue():
                sides = [node.value]
            case ast.Dict():
                rows = zip(node.keys, node.values, strict=True)
                keys = [_literal(key) for key, value in rows if key and _literal(value)]
                yield _Branch(list(filter(None, keys)), node, node in tables, "a table")
        sides = [constants.get(s.id, s) if isinstance(s, ast.Name) else s for s in sides]
        literal = [side for side in sides if _literal(side) and not isinstance(side, ast.Dict)]
        if literal:
            values = [value for side in literal for value in _literals(side)]
            looked_at += (side for side in sides if side not in literal)
            yield _Branch(values, node, node in canned, " ".join(map(ast.dump, looked_at)))


def _lookup_tables(module: Module) -> Iterator[ast.expr]:
    """The tables that are looked into with something else as the fallback."""
    for node in ast.walk(module.tree):
        match node:
            case (
                ast.Call(func=ast.Attribute(value=table, attr="get"), args=[_, _])
                | ast.Compare(ops=[ast.In()], comparators=[table])
            ):
                yield table


def _canned_conditions(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case (
            ast.If(test=test, body=[ast.Return(value=answer) | ast.Assign(value=answer)])
            | ast.IfExp(test=test, body=answer)
            | ast.match_case(pattern=test, body=[ast.Return(value=answer)])
        ) if answer and _is_canned(answer):
            yield from ast.walk(test)
        case ast.Return(value=ast.BoolOp() as test):
            yield from ast.walk(test)


def _is_canned(answer: ast.expr) -> bool:
    if isinstance(answer, ast.Call) and isinstance(answer.func, ast.Name):  # Decimal("1.5")
        return bool(answer.args) and all(map(_literal, answer.args))
    return _literal(answer) is not None
