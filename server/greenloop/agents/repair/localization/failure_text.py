"""What the failing tests say: the names and the text in their failing steps and their errors."""

import ast
import functools
import math
import re
from collections.abc import Callable, Sequence

from greenloop.agents.repair.localization.coverage import words_of
from greenloop.agents.repair.localization.slicing import step_nodes
from greenloop.core.findings import Finding
from greenloop.runner.ids import family, file_of
from greenloop.source.syntax import last_name

_MOST_FAILURES, _MOST_STEPS = 20, 5
_MOST_TEXT = 20_000
_ESCAPE = re.compile(r"\\[a-zA-Z]")


class FailureText:
    def __init__(self, failures: Sequence[Finding], read: Callable[[str], str]) -> None:
        failures = failures[:_MOST_FAILURES]
        self.words = {w for f in failures for w in words_of(family(f.id).partition("::")[2])}
        own = ([x for x in f.frames if x.path == file_of(f.id)] for f in failures)
        steps = list(dict.fromkeys((x[0].path, x[0].line) for x in own if x))[:_MOST_STEPS]
        statements = (each for path, line in steps for each in step_nodes(read(path), line))
        nodes = [node for statement in statements for node in ast.walk(statement)]
        self.called = {last_name(node.func) for node in nodes if isinstance(node, ast.Call)}
        self.attributes = {n.attr for n in nodes if isinstance(n, ast.Attribute)} - self.called
        given = [text for node in nodes if (text := text_of(node))]
        given += [f.id.removeprefix(family(f.id)) for f in failures]
        self._given = "\n".join(given)[:_MOST_TEXT].lower()
        errors = "\n".join(failure.message for failure in failures)[:_MOST_TEXT]
        self._errors = errors.replace("\\\\", "\\").lower()
        self._others = "\n".join(map(read, dict.fromkeys(path for path, _ in steps))).lower()
        self.of = functools.cache(self._of)

    def _of(self, literal: str) -> float:
        """From 0 to 1: how tellingly a string of the source turns up in the failures.

        A pattern counts by its words. What all the tests in the file say tells little.
        """
        whole = literal.strip().lower()
        words = re.findall(r"[a-z]{3,}", _ESCAPE.sub(" ", whole))[:20]
        shares = {word: 1 / len(words) for word in words} | {whole: 1}
        best = 0.0
        for piece, share in shares.items():
            given = len(piece) > 1 and _count(piece, self._given)
            if given or (len(piece) > 3 and _count(piece, self._errors)):
                elsewhere = max(_count(piece, self._others) - max(given, 1), 0)
                best = max(best, share / math.sqrt(1 + elsewhere / 2))
        return best


def text_of(node: ast.AST) -> str:
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return value if isinstance(value, str) else ""


def _count(piece: str, text: str) -> int:
    """How often it stands in the text, other than as a part of a longer word."""
    if piece not in text:
        return 0
    before = r"(?<![a-z])" if piece[0].isalpha() else ""
    after = r"(?![a-z])" if piece[-1].isalpha() else ""
    return len(re.findall(before + re.escape(piece) + after, text))
