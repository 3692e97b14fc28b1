"""Chooses the tests and the doctests from which the comparison sets out."""

import ast
import contextlib
import doctest
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from greenloop.proof.behaviour.examples import Example, carve
from greenloop.proof.behaviour.focus import Focus
from greenloop.proof.behaviour.relevance import relevance
from greenloop.runner.ids import family, file_of
from greenloop.source.imports import dotted_name, imported_by
from greenloop.source.outline import key_of
from greenloop.source.syntax import (
    FunctionNode,
    function_nodes,
    parameters,
    parse,
    parse_or_empty,
)
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of

_MOST_FILES = 4  # Each must be collected four times.
_MOST_PER_TEST = 16


@dataclass(frozen=True)
class KnownTests:
    passed: Sequence[str]  # With the patch.
    fixed: Sequence[str] = ()  # Only with the patch.
    reaching: Sequence[str] = ()  # Some that were seen to run a change, with the best lead first.
    users_of: Callable[[str], Collection[str]] | None = None  # As the checks on save know them.

    def known_to_reach(self, focus: Focus) -> list[str]:
        known, passing = [*self.fixed, *self.reaching], set(self.passed)
        if self.users_of:
            keys = (key_of(each.path, each.name) for each in focus.subjects)
            known += (test for key in keys for test in sorted(self.users_of(key)))
        return [test for test in dict.fromkeys(known) if test in passing]


def choose_files(
    focus: Focus, snapshot: Snapshot, tests: KnownTests, reaching: Sequence[str]
) -> list[str]:
    """Those that may pin the change, those known to reach it, and then the most relevant."""
    paths = dict.fromkeys(file_of(test) for test in tests.passed if file_of(test).endswith(".py"))
    scores = relevance(focus, {path: snapshot.text(path) for path in paths})
    fixed, known = set(map(file_of, tests.fixed)), set(map(file_of, reaching))
    likely = [path for path in paths if scores[path] or path in known] or list(paths)
    lead = set(map(file_of, reaching[:1]))
    likely.sort(key=lambda p: (p not in fixed, p not in lead, p not in known, -scores[p]))
    return likely[:_MOST_FILES]


class Seeds:
    def __init__(self, focus: Focus, snapshot: Snapshot, files: Sequence[str]) -> None:
        self._focus, self._snapshot = focus, snapshot
        self.functions: dict[str, FunctionNode] = {}  # By their ids.
        self._texts: dict[str, str] = {}
        self._inherited: dict[tuple[str, str], FunctionNode] = {}
        for path in files:
            source = source_of(snapshot.read(path))
            lines = source.split("\n")
            for classes, node in function_nodes(parse(source)):
                name = "::".join((path, *classes, node.name))
                self.functions[name] = self._inherited[path, node.name] = node
                self._texts[name] = "\n".join(lines[node.lineno - 1 : node.end_lineno])

    def in_order(
        self, passed: Sequence[str], reaching: Sequence[str], fixed: Sequence[str] = ()
    ) -> Iterator[list[Example]]:
        """The examples of one test at a time, with the likeliest to reach the change first."""
        known = set(map(family, reaching))
        families: dict[str, list[str]] = defaultdict(list)
        for test in dict.fromkeys([*reaching, *_spread(list(passed))]):
            if self._function(test):
                families[family(test)].append(test)
        texts = {
            test: self._texts.get(name, "") for name, cases in families.items() for test in cases
        }
        scores = relevance(self._focus, texts)
        for name, cases in families.items():
            for test in cases:
                scores[test] = (scores[test] + 2) * (3 if name in known else 1)
            # The cases of one test are alike, so each is worth less than the one before it.
            for rank, test in enumerate(sorted(cases, key=lambda each: -scores[each])):
                scores[test] /= 1 + rank
        first = [test for test in (*fixed, *reaching[:1]) if test in scores]
        tests = list(dict.fromkeys([*first, *sorted(scores, key=lambda each: -scores[each])]))
        yield from map(self._of_test, tests[:2])
        yield list(self._of_docstrings())
        yield from map(self._of_test, tests[2:])

    def naming_the_change(self) -> list[ast.AST]:
        words = self._focus.words
        return [
            self.functions[n] for n, text in self._texts.items() if any(w in text for w in words)
        ]

    def _function(self, test: str) -> FunctionNode | None:
        name = family(test).rpartition("::")[2]
        return self.functions.get(family(test)) or self._inherited.get((file_of(test), name))

    def _of_test(self, test: str) -> list[Example]:
        function = self._function(test)
        assert function is not None
        sources = _spread(carve(function.body, (each.arg for each in parameters(function))))
        sources.sort(key=lambda each: self._focus.words.isdisjoint(re.findall(r"\w+", each)))
        return [Example(source, test) for source in sources[:_MOST_PER_TEST]]

    def _of_docstrings(self) -> Iterator[Example]:
        for subject in self._focus.subjects:
            text = ast.get_docstring(subject.new) if isinstance(subject.new, FunctionNode) else ""
            body: list[ast.stmt] = []
            with contextlib.suppress(ValueError):  # Its examples are badly indented.
                for each in doctest.DocTestParser().get_examples(text or ""):
                    body += parse_or_empty(each.source).body
            defined = _defined_in(self._focus.trees[subject.path][1])
            module = dotted_name(subject.path, self._snapshot.entries)
            for source in carve(body)[:_MOST_PER_TEST]:
                names = sorted(defined.intersection(re.findall(r"(?<![\w.])\w+", source)))
                imports = "".join(f"from {module} import {name}\n" for name in names)
                yield Example(imports + source)


def _defined_in(tree: ast.Module) -> set[str]:
    names = {getattr(node, "name", "") for node in tree.body}
    return names | {each.name for each in imported_by(*tree.body)}


def _spread(items: list[str]) -> list[str]:
    """Neighbouring cases are alike, so this takes them far apart first."""
    return [items[i] for i in sorted(range(len(items)), key=lambda i: f"{i:020b}"[::-1])]
