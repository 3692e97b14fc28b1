"""Edits the text of an example: at random to find a difference, and towards less to show it."""

import ast
import functools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from greenloop.proof.behaviour.examples import Example, imports_for
from greenloop.proof.behaviour.parameters import Parameters
from greenloop.proof.behaviour.values import Values, simpler, written
from greenloop.source.syntax import (
    FORMATTED_STRINGS,
    first_line,
    last_name,
    parse_or_empty,
    unparse,
    value_of,
)
from greenloop.workspace.text import offset_at, split_lines

_WEIGHT_OF_THE_CALL = 2  # Against its setup.
_SHARE_AIMED = 0.35


class _Hole(NamedTuple):
    start: int
    end: int
    weight: float
    fill: Callable[[], str]
    is_guessed: bool = False


@dataclass(frozen=True)
class _Parsed:
    source: str
    tree: ast.Module

    @functools.cached_property
    def _lines(self) -> list[str]:
        return split_lines(self.source)

    @functools.cached_property
    def names(self) -> set[str]:
        return {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}

    def span(self, node: Any) -> tuple[int, int]:
        start = offset_at(self._lines, node.lineno - 1, node.col_offset, "utf-8")
        return start, offset_at(self._lines, node.end_lineno - 1, node.end_col_offset, "utf-8")

    def replacing(self, node: ast.AST, text: str) -> str:
        start, end = self.span(node)
        return self.source[:start] + text + self.source[end:]

    def nodes(self) -> Iterator[tuple[ast.AST, Any]]:
        """Each with its value, if it is a literal. Nothing within a literal or an f-string."""
        pending: list[ast.AST] = [self.tree]
        for node in pending:
            value = value_of(node) if isinstance(node, ast.expr) else NotImplemented
            yield node, value
            if value is NotImplemented and not isinstance(node, FORMATTED_STRINGS):
                pending += ast.iter_child_nodes(node)


def _parsed(source: str) -> _Parsed:
    return _Parsed(source, parse_or_empty(source))


class Mutator:
    def __init__(self, values: Values, parameters: Parameters, rng: random.Random) -> None:
        self._values, self._parameters, self._rng = values, parameters, rng
        self._holes: dict[str, list[_Hole]] = {}

    def learn(self, example: Example) -> None:
        parsed = _parsed(example.source)
        self._parameters.learn_calls(parsed.tree)
        self._values.learn(value for _, value in parsed.nodes())

    def mutate(self, example: Example) -> Example:
        rng, source = self._rng, example.source
        if source not in self._holes:
            self._holes[source] = list(self._find_holes(source))
        holes = self._holes[source]
        if not holes:
            return example
        chosen = rng.choices(
            holes, [each.weight for each in holes], k=rng.choice((1, 1, 1, 2, 2, 3))
        )
        limit, is_guessed, added = len(source) + 1, example.is_guessed, ""
        for hole in sorted(chosen, key=lambda each: -each.start):
            if hole.end < limit:
                text, limit = hole.fill(), hole.start
                source = source[: hole.start] + text + source[hole.end :]
                is_guessed, added = is_guessed or hole.is_guessed, f"{added} {text}"
        imports = "".join(f"{line}\n" for line in imports_for(added) if line not in source)
        return replace(example, source=imports + source, is_as_tested=False, is_guessed=is_guessed)

    def _find_holes(self, source: str) -> Iterator[_Hole]:
        parsed, last_line = _parsed(source), source.rfind("\n") + 1
        for node, value in parsed.nodes():
            for hole in self._holes_in(parsed, node, value):
                weight = hole.weight * (_WEIGHT_OF_THE_CALL if hole.start >= last_line else 1)
                yield hole._replace(weight=weight)

    def _holes_in(self, parsed: _Parsed, node: ast.AST, value: Any) -> Iterator[_Hole]:
        if value is not NotImplemented and value is not None:
            weight = 1 if isinstance(value, bool) else 6
            yield _Hole(*parsed.span(node), weight, lambda: self._varied(value))
        elif isinstance(node, ast.Call):
            yield from self._holes_in_call(parsed, node)

    def _holes_in_call(self, parsed: _Parsed, call: ast.Call) -> Iterator[_Hole]:
        callee, guesses = last_name(call.func), self._parameters.guesses
        for name, argument in self._parameters.arguments(call):
            span, text = parsed.span(argument), unparse(argument)
            yield _Hole(*span, 2, functools.partial(self._argument, parsed, callee, name, text))
            if guesses:
                yield _Hole(*span, 0.5, functools.partial(self._guess, text), is_guessed=True)
        options = self._parameters.unused_options(call)
        in_the_change = [each for each in options if each in self._parameters.changed_names]
        end, comma = parsed.span(call)[1] - 1, ", " if call.args or call.keywords else ""

        def add_an_option() -> str:
            name = self._rng.choice(self._rng.choice((options, in_the_change or options)))
            return f"{comma}{name}={self._argument(parsed, callee, name, 'None')}"

        if options:
            yield _Hole(end, end, 10 if in_the_change else min(2 * len(options), 6), add_an_option)

    def _argument(self, parsed: _Parsed, callee: str, name: str, present: str) -> str:
        choices = self._parameters.choices(callee, name, parsed.names) or [[present]]
        text = self._rng.choice(self._rng.choice(choices)).replace("({})", f"({present})")
        value = value_of(text) if self._rng.random() < 0.5 else NotImplemented
        return text if value is NotImplemented else self._varied(value)

    def _guess(self, present: str) -> str:
        return self._rng.choice(self._parameters.guesses).replace("({})", f"({present})")

    def _varied(self, value: object) -> str:
        if self._rng.random() < _SHARE_AIMED:
            return written(self._values.aimed(value))
        varied = self._values.near(value)
        return written(self._values.near(varied) if self._rng.random() < 0.2 else varied)


def simplifications(example: Example) -> list[Example]:
    """Each differs from it in one way, and is less by `_size`. The least come first."""
    parsed = _parsed(example.source)
    sources: list[str] = []
    for node, value in parsed.nodes():
        if value is not NotImplemented:
            sources += (parsed.replacing(node, written(each)) for each in simpler(value))
        elif isinstance(node, ast.Call):
            for left_out in node.keywords:
                kept = [each for each in node.keywords if each is not left_out]
                sources.append(
                    parsed.replacing(node, unparse(ast.Call(node.func, node.args, kept)))
                )
    lines = example.source.split("\n")
    for node in parsed.tree.body[:-1]:
        sources.append("\n".join([*lines[: first_line(node) - 1], *lines[node.end_lineno :]]))
    less = sorted({each for each in sources if _size(each) < _size(example.source)}, key=_size)
    return [replace(example, source=each, is_as_tested=False) for each in less]


def _size(source: str) -> tuple[int, str]:
    """Of two texts of one length, that with the lower digits is the less."""
    return len(source), source
