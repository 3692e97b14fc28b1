"""Arguments in the wrong order or left out, and a call too few or too many around a value."""

import ast
import itertools

from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import Mutation, Mutations, Source, binding
from greenloop.source.syntax import FunctionNode, defaults, last_name

_SYMMETRIC = ("min", "max", "isinstance", "getattr", "hasattr", "setattr")
_CONVERSIONS = (
    *("int({})", "str({})", "abs({})", "list({})", "len({})", "{}.lower()", "{}.strip()"),
    *("sorted({})", "float({})", "{}.copy()", "{}.items()"),
)
_CONVERSION_COSTS: dict[type[ast.AST], float] = {  # By what takes the value.
    ast.FormattedValue: 3.4,
    **dict.fromkeys((ast.Return, ast.Assign, ast.Yield, ast.For, ast.comprehension), 4.4),
    **dict.fromkeys((ast.Compare, ast.Call, ast.BinOp, ast.keyword, ast.Subscript), 5),
}
_USUAL_KEYWORDS = {"sorted": "reverse=True", "sort": "reverse=True", "enumerate": "start=1"}


def mutate(node: ast.AST, scope: Scope) -> Mutations:
    source = scope.source
    match node:
        case ast.Call():
            if last_name(node.func) not in _SYMMETRIC:
                yield from _swaps(source, node.args, 2.4)
            yield from _left_out(node, scope)
            only = node.args[0] if len(node.args) == 1 and not node.keywords else None
            used = not isinstance(source.parents[node], ast.Expr | ast.Raise)
            if only and used and not isinstance(only, ast.Starred | ast.Constant):
                yield source.replace(node, source.code(only), 4.6, binding(only))
        case ast.Tuple(elts=items) | ast.List(elts=items) if len(items) <= 4:
            if not isinstance(source.parents[node], ast.Compare | ast.ExceptHandler):
                yield from _swaps(source, items, 3)
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.BinOp):
        yield from _converted(node, scope)


def _swaps(source: Source, items: list[ast.expr], cost: float) -> Mutations:
    for (i, first), (j, second) in itertools.combinations(enumerate(items[:6]), 2):
        if not isinstance(first, ast.Starred) and not isinstance(second, ast.Starred):
            yield source.swap(first, second, cost + 0.7 * (j - i - 1))


def with_argument(source: Source, call: ast.Call, argument: str, cost: float) -> Mutation:
    given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    bracket = source.span(call)[1] - 1
    last = max((source.span(each)[1] for each in given), default=bracket)
    at = last if "#" in source.text[last:bracket] else len(source.text[:bracket].rstrip())
    new = f", {argument}" if given else argument
    if source.text[at - 1] == ",":
        new = f" {argument},"
    label = f"pass `{argument}` to `{last_name(call.func)}`"
    return source.rewrite(call.lineno, at, at, new, cost, label)


def _left_out(call: ast.Call, scope: Scope) -> Mutations:
    """An option that is not handed on, or a switch that is left as it is."""
    source, name = scope.source, last_name(call.func)
    given, variables = {each.arg for each in call.keywords}, scope.variables(call)
    if name in _USUAL_KEYWORDS and len(call.args) < 2:
        yield with_argument(source, call, _USUAL_KEYWORDS[name], 3.8)
    if name == "get" and len(call.args) == 1 and not call.keywords:
        for rank, empty in enumerate(("0", '""', "[]", "{}")):
            yield with_argument(source, call, empty, 4 + 0.2 * rank)
    for callee in scope.codebase.functions(name)[:3]:
        positional = [each.arg for each in (*callee.args.posonlyargs, *callee.args.args)]
        taken = [each for each in positional if each not in ("self", "cls")][: len(call.args)]
        for option, default in _options(callee).items():
            if option in given or option in taken:
                continue
            if option in variables:
                cost = 3.2 if scope.reads[option] else 2
                yield with_argument(source, call, f"{option}={option}", cost)
            if isinstance(default, ast.Constant) and isinstance(default.value, bool):
                yield with_argument(source, call, f"{option}={not default.value}", 4.2)


def _options(function: FunctionNode) -> dict[str, ast.expr]:
    """Maps each option to its default, including those that are taken out of `**kwargs`."""
    found = dict(defaults(function))
    for node in ast.walk(function):
        match node:
            case ast.Call(
                func=ast.Attribute(value=ast.Name(id=holder), attr="pop" | "get"),
                args=[ast.Constant(value=str(option)), default],
            ) if function.args.kwarg and holder == function.args.kwarg.arg:
                found[option] = default
    return found


def _converted(node: ast.expr, scope: Scope) -> Mutations:
    source, parent = scope.source, scope.source.parents[node]
    is_set = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
    is_global = isinstance(node, ast.Name) and node.id not in scope.variables(node)
    cost = _CONVERSION_COSTS.get(type(parent))
    if cost is None or is_set or is_global or getattr(parent, "func", None) is node:
        return
    for rank, form in enumerate(_CONVERSIONS):
        code = source.operand(node) if form.startswith("{") else source.code(node)
        yield source.replace(node, form.format(code), cost + 0.15 * rank)
