"""A regular expression that allows a little too much, or too little."""

import ast
import re
import warnings
from collections.abc import Iterator

from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import Mutations
from greenloop.source.syntax import last_name

_LOOKS_LIKE_ONE = re.compile(r"\\[dwsb]|\[\^?[^\]]*\w-\w[^\]]*\]|\(\?[:P=!<]|\.[*+]")
_PLAIN_STRING = re.compile(r"""[rR]?(['"])((?:(?!\1).)*)\1""")
_PIECE = re.compile(
    r"(?P<count>\{(?P<least>\d+)(?:,(?P<most>\d*))?\})"
    r"|(?P<repeat>[*+?]\??)"
    r"|(?P<opening>\((?:\?(?:P<\w+>|<?[=!]|:))?)"
    r"|(?P<atom>\[\^?(?:\\.|[^\]\\])+\]|\\.|[.)])"
    r"|."
)
_REPEATS = {"+": ("*", "+?"), "*": ("+", "*?"), "?": ("*", ""), "+?": ("+",), "*?": ("*",)}
_CLASSES = {r"\d": r"\w", r"\w": r"\S", r"\S": r"\w"}


def mutate(node: ast.AST, scope: Scope) -> Mutations:
    source = scope.source
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return
    written = _PLAIN_STRING.fullmatch(source.code(node))
    if not written or written[2] != node.value:  # Its escapes are Python's, not the pattern's.
        return
    call = source.parents[node]
    is_passed_to_re = (
        isinstance(call, ast.Call)
        and last_name(getattr(call.func, "value", None)) == "re"
        and call.args[:1] == [node]
    )
    if is_passed_to_re or _LOOKS_LIKE_ONE.search(node.value):
        edits = list(_edits(node.value, is_passed_to_re))
        crowd = min(len(edits) / 40, 1.5)
        for start, end, new, cost in edits:
            pattern = node.value[:start] + new + node.value[end:]
            if _compiles(pattern):
                code = f"{written[0][: written.start(2)]}{pattern}{written[1]}"
                yield source.replace(node, code, cost + crowd)


def _edits(pattern: str, is_whole: bool) -> Iterator[tuple[int, int, str, float]]:
    for piece in _PIECE.finditer(pattern):
        start, end = piece.span()
        if piece["count"]:
            for rank, new in enumerate(_counts(int(piece["least"]), piece["most"])):
                yield start, end, new, 3 + 0.3 * rank
        elif piece["repeat"]:
            for rank, new in enumerate(_REPEATS.get(piece[0], ())):
                yield start, end, new, 3 + 0.8 * rank
        elif piece["atom"] and piece[0] not in (r"\b", r"\A", r"\Z"):
            if pattern[end : end + 1] not in ("*", "+", "?", "{"):
                for rank, new in enumerate("+?*"):
                    yield end, end, new, 3.6 + 0.4 * rank
            if piece[0] in _CLASSES:
                yield start, end, _CLASSES[piece[0]], 4.6
            elif piece[0] == "." and pattern[end : end + 1] not in ("*", "+"):
                yield start, end, r"\.", 3
    if is_whole and not pattern.startswith("^"):
        yield 0, 0, "^", 4
    if is_whole and not pattern.endswith("$"):
        yield len(pattern), len(pattern), "$", 3.6


def _counts(least: int, most: str | None) -> list[str]:
    """`most` is None in `{3}`, and empty in `{3,}`."""
    if most is None:
        near = [f"{{{n}}}" for n in (least + 1, least - 1) if n > 1]
        return [*near, f"{{1,{least}}}", f"{{{least},}}"]
    lows = [f"{{{n},{most}}}" for n in (least - 1, least + 1) if n >= 0]
    highs = [f"{{{least},{n}}}" for n in (int(most) + 1, int(most) - 1, "")] if most else []
    return [*lows, *highs]


def _compiles(pattern: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True
