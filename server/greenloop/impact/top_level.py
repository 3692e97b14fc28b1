"""Whether an edit to the top level of a test file can matter to the tests of other files."""

import ast
from collections import Counter
from collections.abc import Iterator

from greenloop.workspace.syntax import FunctionNode, is_constant, parse

# Calling these at import only describes a test. Any other call may change what all tests share.
_DESCRIBING = (
    {"pytest", "mark", "unittest", "mock", "patch", "hypothesis", "given", "example", "st"}
    | {"staticmethod", "classmethod", "property", "dataclass", "dataclasses", "functools"}
    | {"range", "list", "tuple", "dict", "set", "float", "int", "str", "Decimal", "Path", "date"}
)
_PLAIN_BASES = frozenset(("object", "TestCase", "unittest", "Exception"))


def changes_only_definitions(old: str, new: str) -> bool:
    """Imports pass here, since the next collection shows whether other modules get loaded."""
    trees = parse(old), parse(new)
    if trees[0] is None or trees[1] is None:
        return False
    before, after = (Counter(_effects(tree.body)) for tree in trees if tree)
    return before == after


def _effects(body: list[ast.stmt]) -> Iterator[str]:
    """All that runs at import and is more than a definition."""
    for node in body:
        evaluated: list[ast.AST] = []
        match node:
            case ast.Import() | ast.ImportFrom() | ast.Pass():
                continue
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                evaluated = [node.args]
            case ast.ClassDef():
                yield from (ast.dump(b) for b in node.bases if _root(b) not in _PLAIN_BASES)
                yield from map(ast.dump, node.keywords)
                yield from _effects(node.body)
            case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign(target=ast.Name()):
                evaluated = [node]
            case _ if not is_constant(node):
                yield ast.dump(node)
        called = [n.func for each in evaluated for n in ast.walk(each) if isinstance(n, ast.Call)]
        if isinstance(node, FunctionNode | ast.ClassDef):
            inner = (n for each in node.decorator_list for n in ast.walk(each))
            called += [*node.decorator_list, *(n.func for n in inner if isinstance(n, ast.Call))]
        if any(_root(each) not in _DESCRIBING for each in called):
            yield repr([ast.dump(each) for each in (*evaluated, *called)])


def _root(node: ast.expr) -> str:
    """The `a` of `a.b(c).d`."""
    while isinstance(node, ast.Attribute | ast.Call):
        node = node.value if isinstance(node, ast.Attribute) else node.func
    return node.id if isinstance(node, ast.Name) else ""
