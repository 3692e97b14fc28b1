"""Parses Python without holding up the server's other threads.

`ast.parse` keeps the global lock until it is done, so a large module is parsed in pieces.
"""

import ast
import contextlib
import re
import warnings

_NAME = "<parsed by greenloop>"
_PIECE = 1500  # characters
_RETRIES = 3
_CUT = re.compile(r"^(    )?(?:@|def |async def |class )", re.MULTILINE)
_LONE_RETURN = re.compile(r"\r(?!\n)")


def parse(source: str) -> ast.Module | None:
    """The tree that `ast.parse` gives, positions included; None if there is none."""
    if len(source) < 2 * _PIECE or _LONE_RETURN.search(source):
        return _whole(source)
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
        piece = _whole(above + source[start:end])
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


def _whole(source: str) -> ast.Module | None:
    warnings.filterwarnings("ignore", module=_NAME)  # `catch_warnings` is not safe in threads
    try:
        # Some Pythons lose count of the depth when a finalizer lets another thread's parse in.
        for _ in range(_RETRIES):
            with contextlib.suppress(SystemError):
                return ast.parse(source, _NAME)
        return ast.parse(source, _NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
