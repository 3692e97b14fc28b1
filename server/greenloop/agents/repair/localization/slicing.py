"""Rewrites a failing test so as to tell its failing step from the rest. Lines keep their numbers.

The results serve to rank lines and to sift candidates. No verdict rests on them.
"""

import ast
import functools
from collections.abc import Sequence

from greenloop.source import syntax
from greenloop.source.syntax import FunctionNode, first_line, parse, unparse

_BLOCKS = ("body", "orelse", "finalbody")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_LOOKS = ("len", "isinstance", "type", "repr", "str", "bool", "hasattr", "approx")
_EXPECTS = ("raises", "warns", "assertRaises", "assertRaisesRegex")


def failing_step(source: str, line: int) -> str:
    """The test without the earlier statements that the one at this line does not seem to need."""
    _, spare = _sliced(source, line)
    return _replaced(source, dict.fromkeys(spare, "pass"))


def earlier_steps(source: str, line: int) -> str | None:
    """The test up to its last check before this line, which passed; None if there is none."""
    _, spare = _sliced(source, line)
    if not spare:
        return None
    last = max(each.lineno for each in spare)
    path, before, _ = _path_to(source, line)
    following = min((s for s in (*before, *path) if s.lineno > last), key=lambda s: s.lineno)
    return _replaced(source, {following: "return"})


def step_nodes(source: str, line: int) -> list[ast.stmt]:
    """The statement at this line, and the earlier ones that it needs."""
    return _sliced(source, line)[0]


def without_explanations(source: str, lines: Sequence[int]) -> str:
    """Plain checks in the functions at these lines: pytest explains an `assert` through `repr`."""
    tree = parse(source)
    plain: dict[ast.stmt, str] = {
        node: f"if not ({unparse(node.test)}): raise AssertionError"
        for _, function in syntax.function_nodes(tree)
        if any(_holds(function, line) for line in lines)
        for node in ast.walk(function)
        if isinstance(node, ast.Assert)
    }
    return _replaced(source, plain)


def _holds(node: ast.stmt, line: int) -> bool:
    return first_line(node) <= line <= (node.end_lineno or node.lineno)


@functools.lru_cache(maxsize=8)
def _path_to(source: str, line: int) -> tuple[list[ast.stmt], list[ast.stmt], set[str]]:
    """The statements around this line, those that come before them, and the test's parameters."""
    tree = parse(source)
    found = [node for _, node in syntax.function_nodes(tree) if _holds(node, line)]
    block = syntax.without_docstring(found[0]) if found else []
    path: list[ast.stmt] = []
    before: list[ast.stmt] = []
    while inner := next((each for each in block if _holds(each, line)), None):
        before += block[: block.index(inner)]
        path.append(inner)
        blocks = [] if isinstance(inner, FunctionNode) else [getattr(inner, n, []) for n in _BLOCKS]
        block = next((b for b in blocks if any(_holds(each, line) for each in b)), [])
    return path, before, {each.arg for function in found for each in function.args.args}


def _sliced(source: str, line: int) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """A backward slice by names: the statements that are needed, and those that can be spared."""
    path, before, given = _path_to(source, line)
    if not path:
        return [], []
    heads = [c for s in path[:-1] for c in ast.iter_child_nodes(s) if not isinstance(c, ast.stmt)]
    wanted = _names([path[-1], *heads], ast.Load)
    definitions = [each for each in before if isinstance(each, FunctionNode)]
    checkers = {f.name for f in definitions if any(type(n) is ast.Assert for n in ast.walk(f))}
    own = _names([s for s in (*before, *heads) if s not in definitions], ast.Store) | given
    needed, spare = [path[-1]], []
    for statement in reversed(before):
        sets, reads = _names([statement], ast.Store), _names([statement], ast.Load)
        if isinstance(statement, _DEFINITIONS):
            wanted |= reads
        elif sets & wanted or _may_change(statement, wanted & own, checkers):
            wanted = (wanted - sets if isinstance(statement, ast.Assign) else wanted) | reads
            needed.append(statement)
        else:
            spare.append(statement)
    return needed, spare


def _may_change(statement: ast.stmt, values: set[str], checkers: set[str]) -> bool:
    """Whether it may set the scene: it works on one of these values, or on what we cannot see."""
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    match statement:
        case ast.Assert():
            acting = [call for call in calls if syntax.last_name(call.func) not in _LOOKS]
            return bool(_names(acting, ast.Load) & values)
        case ast.Expr(value=ast.Call() as call) if _is_check(syntax.last_name(call.func), checkers):
            return any(_names([c], ast.Load) & values for c in calls if c is not call)
        case ast.Assign(targets=[ast.Name()]):
            return bool(_names([statement], ast.Load) & values)
        case ast.With(items=[ast.withitem(context_expr=ast.Call() as call)]) if (
            syntax.last_name(call.func) in _EXPECTS
        ):
            return bool(_names([statement], ast.Load) & values)
        case ast.For() | ast.If():
            inner = (*statement.body, *statement.orelse)
            head = statement.iter if isinstance(statement, ast.For) else statement.test
            reads_one = bool(_names([head], ast.Load) & values)
            return reads_one or any(_may_change(each, values, checkers) for each in inner)
    return True


def _is_check(callee: str, checkers: set[str]) -> bool:
    return callee in checkers or callee.lstrip("_").startswith(("assert", "check", "raises"))


def _names(nodes: Sequence[ast.AST], context: type[ast.expr_context]) -> set[str]:
    inner = (each for node in nodes for each in ast.walk(node))
    return {n.id for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def _replaced(source: str, new: dict[ast.stmt, str]) -> str:
    lines = source.split("\n")
    for node, code in new.items():
        first, last = first_line(node) - 1, node.end_lineno or node.lineno
        indent = lines[first][: node.col_offset]
        rest = lines[last - 1].encode()[node.end_col_offset :].lstrip()
        if not indent.strip() and not rest.startswith(b";"):  # it has its lines to itself
            lines[first:last] = [indent + code, *[""] * (last - first - 1)]
    return "\n".join(lines)
