"""Parses Python, and answers small questions about the tree, such as where its functions are."""

import ast
import contextlib
import functools
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from greenloop.source import parser
from greenloop.source.newer_python import newer_python

Answer = TypeVar("Answer")

# Our Python may lack these classes.
TypeAlias = parser.node_class("TypeAlias", "stmt")
FORMATTED_STRINGS = ast.JoinedStr, parser.node_class("TemplateStr", "expr")
FORMATTED_VALUES = ast.FormattedValue, parser.node_class("Interpolation", "expr")

_PIECE = 1500  # characters
_RETRIES = 3
_CUT = re.compile(r"^(    )?(?:@|def |async def |class )", re.MULTILINE)
_LONE_RETURN = re.compile(r"\r(?!\n)")


def parse(source: str) -> ast.Module | None:
    """The tree that the project's `ast.parse` gives, positions included; None if there is none.

    It may hold nodes that `ast.unparse` would pass over in silence, so use `unparse`.
    """
    tree = _in_pieces(source)
    if tree is None:
        with contextlib.suppress(RecursionError):
            tree = parser.rebuild(newer_python.ask(parser.flat_tree, source))
    return tree


def parse_or_empty(source: str) -> ast.Module:
    return parse(source) or ast.Module([], [])


def unparse(node: ast.AST) -> str:
    if not (newer_python.path and any(map(parser.is_new, ast.walk(node)))):
        # New syntax can also be made of old nodes, as with a backslash in an f-string's field.
        with contextlib.suppress(ValueError, AttributeError):
            return ast.unparse(node)
    return newer_python.ask(parser.code_of, parser.flatten(node)) or ast.dump(node)


def comments(source: str) -> list[tuple[int, int, str]] | None:
    """Each after its line and column. None if the source does not parse."""
    return _answer(parser.comments, source)


def global_names(source: str) -> tuple[set[str], set[str]]:
    """Those that a module binds, and those that it reads from anywhere within it."""
    return _answer(parser.global_names, source) or (set(), set())


def faulty_line(source: str) -> str | None:
    """The line that shows a text to be no Python. None if it is Python, or if we cannot tell."""
    number = _answer(parser.line_of_error, source)
    if number and newer_python.path:
        number = newer_python.ask(parser.line_of_error, source)
    return "".join(source.split("\n")[number - 1 : number]) if number else None


def _answer(question: Callable[[str], Answer], source: str) -> Answer | None:
    ours = _ask_ours(question, source)
    return newer_python.ask(question, source) if ours is None else ours


def _in_pieces(source: str) -> ast.Module | None:
    """`ast.parse` holds up the server's other threads, so a large module is parsed in pieces."""
    if len(source) < 2 * _PIECE or _LONE_RETURN.search(source):
        return _ask_ours(parser.tree, source)
    plainly_indented = "\t" not in source and "\f" not in source
    body: list[ast.stmt] = []
    start, lines, size, in_class = 0, 0, _PIECE, False
    while start < len(source):
        cut = _CUT.search(source, start + size)
        while cut and cut[1] and not plainly_indented:
            cut = _CUT.search(source, cut.end())
        end, at_member = (cut.start(), bool(cut[1])) if cut else (len(source), False)
        above = "\n" * (lines - 1) + "class _:\n" if in_class else "\n" * lines
        # A cut in a string, in brackets or after a decorator leaves a piece that does not parse.
        piece = _ask_ours(parser.tree, above + source[start:end])
        if piece and (not at_member or _ends_in_a_class(piece)):
            if in_class:
                _extend(body[-1], piece.body.pop(0))
            body += piece.body
            lines += source.count("\n", start, end)
            start, size, in_class = end, _PIECE, at_member
        elif cut:
            size = (end - start) * 5 // 4
        else:
            return None
    return ast.Module(body, [])


def _ends_in_a_class(piece: ast.Module) -> bool:
    last = piece.body[-1] if piece.body else None
    return isinstance(last, ast.ClassDef) and last.body[0].col_offset == 4


def _extend(begun: ast.stmt, rest: ast.stmt) -> None:
    assert isinstance(begun, ast.ClassDef)
    assert isinstance(rest, ast.ClassDef)
    begun.body += rest.body
    begun.end_lineno, begun.end_col_offset = rest.end_lineno, rest.end_col_offset


def _ask_ours(question: Callable[[str], Answer], source: str) -> Answer | None:
    warnings.filterwarnings("ignore", module=parser.NAME)  # `catch_warnings` is unsafe in threads
    try:
        # Some Pythons lose count of the depth when a finalizer lets another thread's parse in.
        for _ in range(_RETRIES):
            with contextlib.suppress(SystemError):
                return question(source)
        return question(source)
    except parser.FAILURES:
        return None


FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def first_line(node: ast.stmt | ast.ExceptHandler) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def function_nodes(
    node: ast.AST | None, classes: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], FunctionNode]]:
    if node is None:  # The source does not parse.
        return
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FunctionNode):
            yield classes, child
        elif isinstance(child, ast.ClassDef):
            yield from function_nodes(child, (*classes, child.name))
        elif not isinstance(child, ast.expr):
            yield from function_nodes(child, classes)


def without_docstring(node: FunctionNode | ast.ClassDef | ast.Module) -> list[ast.stmt]:
    return node.body[1:] if ast.get_docstring(node, clean=False) is not None else node.body


def line_for_an_import(tree: ast.Module, lines: Sequence[str], needed_at: int = sys.maxsize) -> int:
    """After the opening imports; with none, after the docstring and the opening comments."""
    rest = without_docstring(tree)
    line = (tree.body[0].end_lineno or 0) + 1 if len(rest) < len(tree.body) else 1
    while line <= min(len(lines), needed_at) and lines[line - 1].startswith("#"):
        line += 1
    for node in rest:
        if not isinstance(node, ast.Import | ast.ImportFrom) or node.lineno >= needed_at:
            break
        line = (node.end_lineno or node.lineno) + 1
    return line


def cached_per_file(work: Callable[..., Any], path: str) -> Callable[..., Any]:
    """Remembers a few versions of each file, so that saving one again and again costs no memory."""
    return _cache(work, path, newer_python.path)


@functools.lru_cache(maxsize=8192)
def _cache(work: Callable[..., Any], path: str, python: object) -> Callable[..., Any]:
    """What did not parse before the project's Python was known may parse now."""
    return functools.lru_cache(maxsize=4 if path else 32)(work)


def last_name(node: ast.AST | None) -> str:
    """The `c` of `a.b.c`, or of a bare `c`."""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def is_constant(node: object) -> bool:
    """Whether a statement is a docstring, or `...`."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_generator(function: FunctionNode) -> bool:
    pending: list[ast.AST] = list(function.body)
    for node in pending:
        if isinstance(node, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, FunctionNode | ast.Lambda):
            pending += ast.iter_child_nodes(node)
    return False


def parameters(function: FunctionNode | ast.Lambda) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def type_parameters(node: ast.AST) -> list[Any]:
    return getattr(node, "type_params", [])


def alias_name(node: ast.AST) -> str:
    """The `X` of `type X = int`; "" for any other node."""
    return last_name(vars(node)["name"]) if isinstance(node, TypeAlias) else ""


def defaults(function: FunctionNode) -> dict[str, ast.expr]:
    given = function.args
    pairs = zip(reversed([*given.posonlyargs, *given.args]), reversed(given.defaults), strict=False)
    keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return {name.arg: default for name, default in (*pairs, *keywords) if default}


def inner_statements(node: ast.AST) -> list[ast.AST]:
    """What lies directly in a compound statement's blocks."""
    return [child for name in BLOCKS for child in getattr(node, name, ())]


def value_of(source: str | ast.expr) -> Any:
    """`NotImplemented` if it is no literal."""
    try:
        value = ast.literal_eval(source)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return NotImplemented
    return NotImplemented if value is Ellipsis else value
