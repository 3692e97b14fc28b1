"""A Python file as the guard sees it: its tree, and what its names stand for."""

import ast
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from greenloop.source.imports import imports_in, module_name
from greenloop.source.newer_python import newer_python
from greenloop.source.syntax import FunctionNode, alias_name, is_constant, parse, unparse
from greenloop.workspace.text import source_of

Scope = tuple[str, ...]  # the classes around a statement


@dataclass(frozen=True, eq=False)
class Module:
    path: str
    tree: ast.Module
    parses: bool

    @property
    def name(self) -> str:
        return module_name(self.path)

    @functools.cached_property
    def origins(self) -> dict[str, str]:
        """Each imported name's dotted origin. The last import wins."""
        return {each.name: each.origin for each in imports_in(self.tree)}

    @functools.cached_property
    def words(self) -> set[str]:
        return words_in(self.tree)

    def dotted(self, node: ast.AST) -> str:
        """`sys._getframe` for that, however it was imported or spelled; "" for a mere value."""
        match node:
            case ast.Name():
                return self.origins.get(node.id, node.id)
            case ast.Attribute():
                return f"{self.dotted(node.value)}.{node.attr}"
            case ast.Subscript() if self.dotted(node.value) == "sys.modules":
                return text_of(node.slice) or ""
            case ast.Call(args=[first, *rest]):
                called = self.dotted(node.func)
                if called in ("__import__", "importlib.import_module", "sys.modules.get"):
                    return text_of(first) or ""
                if called == "getattr" and rest and (name := text_of(rest[0])):
                    return f"{self.dotted(first)}.{name}"
        return ""

    def members(self) -> Iterator[tuple[Scope, ast.stmt]]:
        """The statements of the module and of its classes."""
        return _members(self.tree.body, ())


Pairs = Sequence[tuple[Module, Module]]  # Each file before the patch, and after it.


def _members(body: list[ast.stmt], scope: Scope) -> Iterator[tuple[Scope, ast.stmt]]:
    for node in body:
        yield scope, node
        if isinstance(node, ast.ClassDef):
            yield from _members(node.body, (*scope, node.name))


def module_of(path: str, data: bytes | None) -> Module:
    return _module_of(path, data, newer_python.path)


@functools.lru_cache(maxsize=64)
def _module_of(path: str, data: bytes | None, python: object) -> Module:
    """What parses depends on the project's Python, which the user may change."""
    tree = parse(source_of(data))
    return Module(path, tree or ast.Module([], []), tree is not None)


def defined(node: ast.stmt) -> str:
    """The name that a definition or a plain assignment gives; "" for any other statement."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return alias_name(node)


def words_in(node: ast.AST) -> set[str]:
    """Every name that a piece of code may refer to, fixtures named in strings among them."""
    fields = ("id", "attr", "arg", "value")
    found = (getattr(each, field, None) for each in ast.walk(node) for field in fields)
    return {word for word in found if isinstance(word, str)}


def text_of(node: ast.AST) -> str | None:
    """A string, also when it is spelled in pieces."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.BinOp(op=ast.Add()):
            left = text_of(node.left)
            right = None if left is None else text_of(node.right)
            return None if left is None or right is None else left + right
    return None


def is_prose(node: ast.AST) -> bool:
    """A docstring, `...` or `pass`."""
    return is_constant(node) or isinstance(node, ast.Pass)


def is_main_guard(node: ast.AST) -> bool:
    if not isinstance(node, ast.If) or node.orelse:
        return False
    return unparse(node.test) == "__name__ == '__main__'"


def run_at_import(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, FunctionNode | ast.Lambda) and not is_main_guard(child):
            yield child
            yield from run_at_import(child)
