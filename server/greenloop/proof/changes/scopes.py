"""Takes a module apart into its functions and its top level, each a flat list of statements."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from greenloop.source.syntax import BLOCKS, FunctionNode, first_line, is_constant, unparse

_NO_MEANING = ("kind", "type_comment", "simple")  # Such as the `u` of `u"text"`.


@dataclass(frozen=True)
class Statement:
    node: ast.AST
    first: int
    last: int  # For a compound statement, this is the end of its header.
    blocks: tuple[str, ...]  # Those around it that may not run, such as ("If.orelse",).
    classes: tuple[str, ...]

    @property
    def key(self) -> object:
        return self.blocks, self.classes, shape_of(self.node, without=BLOCKS)


@dataclass(eq=False)
class Scope:
    function: FunctionNode | None = None  # None is the top level, with the bodies of its classes.
    qualified: str = ""
    parent: "Scope | None" = None
    statements: list[Statement] = field(default_factory=list)
    lambdas: list[ast.Lambda] = field(default_factory=list)

    @property
    def outermost(self) -> "Scope":
        return self.parent.outermost if self.parent and self.parent.function else self

    @property
    def header(self) -> object:
        """What decides how a call behaves: the decorators, the parameters and their defaults."""
        return shape_of(self.function, without=("body", "returns"), anywhere="annotation")

    @property
    def annotations(self) -> object:
        return shape_of(self.function, without=("body",))


def shape_of(node: object, without: tuple[str, ...] = (), anywhere: str = "") -> object:
    """A value that is equal for equal code. A lambda's body is a function of its own."""
    if isinstance(node, list):
        return tuple(shape_of(each, anywhere=anywhere) for each in node if not is_constant(each))
    if isinstance(node, ast.Lambda):
        return "lambda"
    if not isinstance(node, ast.AST):
        return repr(node)
    left_out = (*without, anywhere, *_NO_MEANING)
    parts = (value for name, value in ast.iter_fields(node) if name not in left_out)
    return type(node).__name__, *(shape_of(part, anywhere=anywhere) for part in parts)


def scopes_of(tree: ast.Module) -> dict[tuple[str, int], Scope]:
    """By qualified name, and by number where a name is defined more than once."""
    scopes = [Scope()]
    _fill(scopes[0], tree, (), (), scopes)
    seen: Counter[str] = Counter()
    found = {}
    for scope in scopes:
        # An overload that is added above a function must not take its number.
        decorators = scope.function.decorator_list if scope.function else []
        is_an_overload = any(unparse(each).endswith("overload") for each in decorators)
        name = f"{scope.qualified} overload" if is_an_overload else scope.qualified
        found[name, seen[name]] = scope
        seen[name] += 1
    return found


def _fill(
    scope: Scope,
    parent: ast.AST,
    blocks: tuple[str, ...],
    classes: tuple[str, ...],
    scopes: list[Scope],
) -> None:
    for name in BLOCKS:
        is_conditional = not isinstance(parent, ast.Module | ast.ClassDef | FunctionNode)
        within = (*blocks, f"{type(parent).__name__}.{name}") if is_conditional else blocks
        if name == "body" and _is_for_type_checkers(parent):
            continue
        for node in getattr(parent, name, ()):
            scope.lambdas += _lambdas_of_header(node)
            if isinstance(node, FunctionNode):
                qualified = ".".join(filter(None, (scope.qualified, *classes, node.name)))
                scopes.append(inner := Scope(node, qualified, scope))
                _fill(inner, node, (), (), scopes)
                continue
            if _runs_code(node, scope):
                scope.statements.append(Statement(node, *_header_lines(node), within, classes))
            nested = (*classes, node.name) if isinstance(node, ast.ClassDef) else classes
            _fill(scope, node, within, nested, scopes)


def _header_lines(node: ast.stmt | ast.ExceptHandler | ast.match_case) -> tuple[int, int]:
    if isinstance(node, ast.match_case):
        return node.pattern.lineno, node.pattern.end_lineno or node.pattern.lineno
    if isinstance(node, ast.Match):
        return node.lineno, node.subject.end_lineno or node.lineno
    body = getattr(node, "body", None)
    last = first_line(body[0]) - 1 if body else node.end_lineno or node.lineno
    return first_line(node), max(last, node.lineno)


def _runs_code(node: ast.AST, scope: Scope) -> bool:
    is_a_bare_annotation = isinstance(node, ast.AnnAssign) and node.value is None
    if is_constant(node) or _is_for_type_checkers(node):
        return False
    return not (is_a_bare_annotation and scope.function)


def _is_for_type_checkers(node: ast.AST) -> bool:
    if not isinstance(node, ast.If):
        return False
    return unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING", "t.TYPE_CHECKING")


def _lambdas_of_header(node: ast.AST) -> Iterator[ast.Lambda]:
    for name, value in ast.iter_fields(node):
        for part in value if isinstance(value, list) else [value]:
            if name not in BLOCKS and isinstance(part, ast.AST):
                yield from lambdas_in(part)


def lambdas_in(node: ast.AST) -> Iterator[ast.Lambda]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Lambda))
