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


def _spans_in(node: ast.AST) -> Iterator[range]:
    for each in inner_statements(node):
        is_a_declaration = isinstance(each, ast.Global | ast.Nonlocal) or is_constant(each)
        is_a_declaration |= isinstance(each, ast.AnnAssign) and each.value is None
        if isinstance(each, ast.stmt) and not is_a_declaration:
            body = [inner for inner in inner_statements(each) if isinstance(inner, ast.stmt)]
            last = first_line(body[0]) - 1 if body else each.end_lineno or 0
            last = each.lineno if isinstance(each, ast.Match) else max(last, each.lineno)
            yield range(first_line(each), last + 1)
        yield from _spans_in(each)
