"""The wrong operator, operands the wrong way round, a lost sign, brackets in the wrong place."""

import ast
import re
from dataclasses import replace

from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import ATOM, OR, Mutations, Source, binding

# For each operator, what it was most likely meant to be comes first.
_ORDERS = {"<": "<= > >= == !=", "<=": "< >= > == !=", ">": ">= < <= == !=", ">=": "> <= < == !="}
_EQUALITIES = {"==": "!= <= >= < > is in", "!=": "== < > <= >= is_not not_in"}
_WORDS = {"is": "is_not ==", "is not": "is !=", "in": "not_in ==", "not in": "in !="}
_ARITHMETIC = {"+": "- * / //", "-": "+ * / //", "*": "/ + // ** - %", "**": "*"}
_DIVISIONS = {"/": "// * - + %", "//": "/ * % - +", "%": "// / * -"}
_LOGIC = {"&": "| ^", "|": "& ^", "^": "| & **", "<<": ">>", ">>": "<<", "and": "or", "or": "and"}
_MEANT = _ORDERS | _EQUALITIES | _WORDS | _ARITHMETIC | _DIVISIONS | _LOGIC
_TOKEN = re.compile(r"#[^\r\n]*|(is\s+not|not\s+in|[a-z]+|[-+*/%&|^<>=!]+)")


def mutate(node: ast.AST, scope: Scope) -> Mutations:
    source = scope.source
    match node:
        case ast.Compare():
            for left, right in zip([node.left, *node.comparators], node.comparators, strict=False):
                yield from _operator(source, left, right, 1)
        case ast.BinOp():
            is_text = isinstance(getattr(node.left, "value", None), str | bytes)
            if not (is_text and isinstance(node.op, ast.Mod)):  # That `%` formats.
                yield from _operator(source, node.left, node.right, 1.4)
                yield from _reorder(node, source)
        case ast.AugAssign():
            yield from _operator(source, node.target, node.value, 1.4, "=")
            if token := _token(source, node.target, node.value):
                yield source.rewrite(node.lineno, *token.span(), "=", 2.6)
        case ast.Assign(targets=[ast.Name() | ast.Attribute() | ast.Subscript() as target]):
            if scope.function and (token := _token(source, target, node.value)):
                cost = 2.4 if scope.loops else 3.2
                yield source.rewrite(node.lineno, *token.span(), "+=", cost)
        case ast.BoolOp():
            for left, right in zip(node.values, node.values[1:], strict=False):
                yield from _operator(source, left, right, 1.2)
        case ast.UnaryOp(op=ast.Not() | ast.USub() | ast.Invert(), operand=inner):
            cost = 1.3 if isinstance(node.op, ast.Not) else 2.2
            yield source.replace(node, source.code(inner), cost, binding(inner))
        case ast.IfExp():
            yield source.swap(node.body, node.orelse, 3, OR)
        case ast.Tuple(elts=[*first, ast.IfExp() as last]) if first:
            # In `a, b if c else d` the condition chooses only the last item.
            items = ", ".join(map(source.code, (*first, last.body)))
            rest = source.text[source.span(last.body)[1] : source.span(last)[1]]
            yield source.replace(node, f"({items}){rest}", 5, binding(last))


def _token(source: Source, left: ast.expr, right: ast.expr) -> re.Match[str] | None:
    between = _TOKEN.finditer(source.text, source.span(left)[1], source.span(right)[0])
    return next((match for match in between if match[1]), None)


def _operator(
    source: Source, left: ast.expr, right: ast.expr, cost: float, suffix: str = ""
) -> Mutations:
    if not (token := _token(source, left, right)):
        return
    old = " ".join(token[1].split()).removesuffix(suffix)
    line = left.end_lineno or left.lineno
    line += source.text.count("\n", source.span(left)[1], token.start())
    options = _MEANT.get(old, "").split()
    if old in ("==", "!=") and isinstance(getattr(right, "value", 0), str):
        options = options[:1]  # Text is seldom compared by order.
    if 1 in (getattr(left, "value", None), getattr(right, "value", None)):
        options = [new for new in options if new not in ("*", "//", "**", "%")]  # `* 1` is no slip.
    for rank, new in enumerate(options):
        price = cost + 0.4 + 0.3 * rank if rank else cost
        mutation = source.rewrite(line, *token.span(), new.replace("_", " ") + suffix, price)
        moves_the_boundary = old[0] == new[0] in "<>" and {len(old), len(new)} == {1, 2}
        if moves_the_boundary and not suffix:
            mutation = replace(mutation, effect=boundary(source, left, old in ("<", ">=")))
        yield mutation


def boundary(source: Source, left: ast.expr, up: bool) -> str:
    """Names the change that moves a comparison's threshold up, or down, by one."""
    return f"{source.path}:{source.span(left)}:{up}"


def _reorder(node: ast.BinOp, source: Source) -> Mutations:
    level = binding(node)
    if not isinstance(node.op, ast.Mult | ast.BitAnd | ast.BitOr | ast.BitXor):
        yield source.swap(node.left, node.right, 2.8, level + 1)
    if not (token := _token(source, node.left, node.right)):
        return
    left, right = node.left, node.right
    if isinstance(right, ast.BinOp) and (inner := _token(source, right.left, right.right)):
        first = f"{source.operand(left, level)} {token[1]} {source.operand(right.left, level + 1)}"
        first = first if level >= binding(right) else f"({first})"
        rest = source.operand(right.right, binding(right) + 1)
        yield source.replace(node, f"{first} {inner[1]} {rest}", 4, binding(right))
    if isinstance(left, ast.BinOp) and (inner := _token(source, left.left, left.right)):
        last = f"({source.operand(left.right, level)} {token[1]} {source.operand(right, ATOM)})"
        first = source.operand(left.left, binding(left))
        yield source.replace(node, f"{first} {inner[1]} {last}", 4.2, binding(left))
