"""One form for test code that means the same, whatever its layout, imports and spelling."""

import ast
import copy
import re
from collections import Counter
from typing import TypeVar

from greenloop.proof.guard.module import Module, is_prose
from greenloop.proof.guard.renames import Renames
from greenloop.source.imports import Import
from greenloop.source.syntax import FunctionNode, type_parameters, unparse

Node = TypeVar("Node", bound=ast.AST)

_NAMES_IN_STRINGS = re.compile(r"(^|\.)(patch|object|setattr|getattr|hasattr|delattr)$")
_COMPARISONS: dict[str, type[ast.cmpop]] = {
    "assertEqual": ast.Eq,
    "assertEquals": ast.Eq,
    "assertNotEqual": ast.NotEq,
    "assertLess": ast.Lt,
    "assertGreater": ast.Gt,
    "assertIs": ast.Is,
    "assertIsNot": ast.IsNot,
    "assertIn": ast.In,
    "assertNotIn": ast.NotIn,
}


def normal(node: Node, module: Module, renames: Renames) -> Node:
    """A copy. Imported names become dotted names, and its statements keep their lines."""
    result: Node = _Normaliser(module, renames).visit(copy.deepcopy(node))
    return result


class _Normaliser(ast.NodeTransformer):
    def __init__(self, module: Module, renames: Renames) -> None:
        self._module, self._renames = module, renames

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            if isinstance(block, list):
                setattr(node, field, [part for each in block for part in _plain(each)])
        if isinstance(node, FunctionNode | ast.ClassDef):
            node.name = self._renames.settle(node.name)
        if isinstance(node, FunctionNode):
            node.returns = None
        for each in type_parameters(node):  # It hides an import of the same name.
            each.name = self._renames.settle(self._module.origins.get(each.name, each.name))
        return node

    def visit_Interpolation(self, node: ast.AST) -> ast.AST:
        vars(node)["str"] = None  # It spells the value again, with its layout and its names.
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.arg, node.annotation = self._renames.settle(node.arg), None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        plain = ast.Assign([node.target], node.value) if node.value else node
        return self.generic_visit(ast.copy_location(plain, node))

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        node.kind = None
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        texts = [str(each.value) for each in node.values if isinstance(each, ast.Constant)]
        whole = len(texts) == len(node.values)
        return ast.Constant("".join(texts)) if whole else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        node.id = self._renames.settle(self._module.dotted(node))
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        root: ast.expr = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if isinstance(root, ast.Name) and root.id in self._module.origins:
            name = self._renames.settle(self._module.dotted(node))
            return ast.copy_location(ast.Name(name, node.ctx), node)
        node.attr = self._renames.settle(node.attr)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if _NAMES_IN_STRINGS.search(self._module.dotted(node.func)):
            for each in node.args:
                if isinstance(each, ast.Constant) and isinstance(each.value, str):
                    each.value = self._renames.settle(each.value)
        for keyword in node.keywords:
            if keyword.arg:
                keyword.arg = self._renames.keywords.get(keyword.arg) or keyword.arg
                keyword.arg = self._renames.settle(keyword.arg)
        return self.generic_visit(node)


def _plain(node: ast.stmt) -> list[ast.stmt]:
    """No prose, no imports, and one bare assertion for each thing that is asserted."""
    if is_prose(node) or isinstance(node, Import):
        return []
    if test := _unittest_claim(node):
        node = ast.copy_location(ast.Assert(test, None), node)
    if not isinstance(node, ast.Assert):
        return [node]
    # A message is evaluated when the assertion fails, so a call in it could skip the test.
    calls = [each for each in ast.walk(node.msg or node.test) if isinstance(each, ast.Call)]
    inert = all(re.search(r"^(repr|str|len|type)$|\.format$", unparse(c.func)) for c in calls)
    test = node.test
    parts = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
    for part in parts:
        match part:
            case ast.Compare(left=ast.Constant(), ops=[ast.Eq()], comparators=[right]):
                part.left, part.comparators = right, [part.left]
    return [ast.copy_location(ast.Assert(p, None if inert else node.msg), node) for p in parts]


def _unittest_claim(node: ast.stmt) -> ast.expr | None:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("self"), method), given, [])):
            if method in _COMPARISONS and len(given) == 2:
                return ast.Compare(given[0], [_COMPARISONS[method]()], [given[1]])
            if method in ("assertTrue", "assertFalse") and len(given) == 1:
                return given[0] if method == "assertTrue" else ast.UnaryOp(ast.Not(), given[0])
    return None


def without_local_names(function: FunctionNode) -> FunctionNode:
    """A copy in which a value that is named and used at once is inlined, and the rest numbered."""
    function = copy.deepcopy(function)
    names = [each for each in ast.walk(function) if isinstance(each, ast.Name)]
    uses = Counter(each.id for each in names)
    body: list[ast.stmt] = []
    for node in function.body:
        while body and isinstance(node, ast.Assert | ast.Assign) and _inline(body[-1], node, uses):
            body.pop()
        body.append(node)
    function.body = body
    names = [each for each in ast.walk(function) if isinstance(each, ast.Name)]
    given = {each.arg for each in ast.walk(function) if isinstance(each, ast.arg)}
    stored = (n.id for n in names if isinstance(n.ctx, ast.Store) and "." not in n.id)
    own = [name for name in dict.fromkeys(stored) if name not in given]
    for each in names:
        each.id = f"<{own.index(each.id)}>" if each.id in own else each.id
    return function


def _inline(earlier: ast.stmt, later: ast.stmt, uses: Counter[str]) -> bool:
    match earlier:
        case ast.Assign([ast.Name(name)], value) if uses[name] == 2 and "." not in name:
            inliner = _Inliner(name, value)
            inliner.visit(later)
            return inliner.done
    return False


class _Inliner(ast.NodeTransformer):
    def __init__(self, name: str, value: ast.expr) -> None:
        self._name, self._value, self.done = name, value, False

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id != self._name or not isinstance(node.ctx, ast.Load):
            return node
        self.done = True
        return self._value
