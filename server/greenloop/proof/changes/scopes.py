"""Takes a module apart into its functions and its top level, each a flat list of statements."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from greenloop.source.outline import MODULE
from greenloop.source.syntax import (
    BLOCKS,
    FunctionNode,
    first_line,
    inner_statements,
    is_constant,
    unparse,
)

_NO_MEANING = ("kind", "type_comment", "simple")  # Such as the `u` of `u"text"`.


@dataclass(frozen=True)
class Code:
    """A function, a lambda or a module's top level, as the interpreter announces it."""

    path: str
    line: int
    name: str
    qualified: str = ""
    on_its_line: int = 1  # So many different lambdas begin there. All of them must be called.

    def __str__(self) -> str:
        if self.name == MODULE:
            return f"the top level of {self.path}"
        return f"{self.qualified or 'the lambda'} ({self.path}:{self.line})"


@dataclass(frozen=True)
class Statement:
    node: ast.stmt | ast.ExceptHandler | ast.match_case
    blocks: tuple[str, ...]  # Those around it that may not run, such as ("If.orelse",).
    classes: tuple[str, ...]

    @property
    def key(self) -> object:
        return self.blocks, self.classes, shape_of(self.node, without=BLOCKS)


@dataclass(eq=False)
class Scope:
    code: Code
    function: FunctionNode | None = None  # None is the top level, with the bodies of its classes.
    parent: "Scope | None" = None
    statements: list[Statement] = field(default_factory=list)
    lambdas: list[ast.Lambda] = field(default_factory=list)

    @property
    def outermost(self) -> Code:
        return self.parent.outermost if self.parent and self.parent.function else self.code


def code_of(path: str, function: FunctionNode, qualified: str) -> Code:
    return Code(path, first_line(function), function.name, qualified)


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


def scopes_of(path: str, tree: ast.Module) -> dict[tuple[str, int], Scope]:
    """By qualified name, and by number where a name is defined more than once."""
    top = Scope(Code(path, 1, MODULE))
    seen: Counter[str] = Counter()
    found = {}
    for scope in (top, *_fill(top, tree, (), ())):
        name = scope.code.qualified
        # An overload that is added above a function must not take its number.
        decorators = scope.function.decorator_list if scope.function else []
        if any(unparse(each).endswith("overload") for each in decorators):
            name += " overload"
        found[name, seen[name]] = scope
        seen[name] += 1
    return found


def _fill(
    scope: Scope, parent: ast.AST, blocks: tuple[str, ...], classes: tuple[str, ...]
) -> Iterator[Scope]:
    """Adds the parent's statements to the scope, and yields the scopes of its functions."""
    is_conditional = not isinstance(parent, ast.Module | ast.ClassDef | FunctionNode)
    for name in BLOCKS:
        within = (*blocks, f"{type(parent).__name__}.{name}") if is_conditional else blocks
        if name == "body" and _is_for_type_checkers(parent):
            continue
        for node in getattr(parent, name, ()):
            inside = set(inner_statements(node))
            header = (part for part in ast.iter_child_nodes(node) if part not in inside)
            scope.lambdas += (each for part in header for each in lambdas_in(part))
            if isinstance(node, FunctionNode):
                qualified = ".".join(filter(None, (scope.code.qualified, *classes, node.name)))
                inner = Scope(code_of(scope.code.path, node, qualified), node, scope)
                yield inner
                yield from _fill(inner, node, (), ())
                continue
            if _runs_code(node, scope):
                scope.statements.append(Statement(node, within, classes))
            nested = (*classes, node.name) if isinstance(node, ast.ClassDef) else classes
            yield from _fill(scope, node, within, nested)


def _runs_code(node: ast.AST, scope: Scope) -> bool:
    is_a_bare_annotation = isinstance(node, ast.AnnAssign) and node.value is None
    if is_constant(node) or _is_for_type_checkers(node):
        return False
    return not (is_a_bare_annotation and scope.function)


def _is_for_type_checkers(node: ast.AST) -> bool:
    if not isinstance(node, ast.If):
        return False
    return unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING", "t.TYPE_CHECKING")


def lambdas_in(node: ast.AST) -> Iterator[ast.Lambda]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Lambda))
