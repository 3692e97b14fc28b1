"""The statements of a function that run as code, and so can be said to be covered."""

import ast
from collections.abc import Iterator

from greenloop.source.syntax import first_line, function_nodes, inner_statements, is_constant, parse


def statements_by_function(source: str) -> dict[int, list[range]]:
    """The lines of each, by the function's first line. A block has those of its header."""
    return {first_line(node): list(_spans_in(node)) for _, node in function_nodes(parse(source))}


def statement_at(source: str, line: int) -> range | None:
    spans = (span for each in statements_by_function(source).values() for span in each)
    return next((span for span in spans if line in span), None)


def header_lines(node: ast.stmt | ast.ExceptHandler | ast.match_case) -> range:
    """All the lines of a simple statement, and those of a compound one up to its first block."""
    if isinstance(node, ast.match_case):
        return range(node.pattern.lineno, (node.pattern.end_lineno or 0) + 1)
    last = (node.subject if isinstance(node, ast.Match) else node).end_lineno or 0
    if body := getattr(node, "body", None):
        last = first_line(body[0]) - 1
    return range(first_line(node), max(last, node.lineno) + 1)


def _spans_in(node: ast.AST) -> Iterator[range]:
    for each in inner_statements(node):
        is_a_declaration = isinstance(each, ast.Global | ast.Nonlocal) or is_constant(each)
        is_a_declaration |= isinstance(each, ast.AnnAssign) and each.value is None
        if isinstance(each, ast.stmt) and not is_a_declaration:
            yield header_lines(each)
        yield from _spans_in(each)
