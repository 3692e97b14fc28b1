"""Chooses the tests and the doctests from which the comparison sets out."""

import ast
import contextlib
import doctest
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from greenloop.impact.dependency_map import DependencyMap
from greenloop.impact.index import module_name
from greenloop.proof.behaviour.examples import Example, carve
from greenloop.proof.behaviour.focus import Focus
from greenloop.runner.ids import family, file_of
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.syntax import (
    FunctionNode,
    dotted_name,
    function_nodes,
    keys_of,
    parameters,
    parse,
)
from greenloop.workspace.text import source_of

_MOST_FILES = 4  # Each must be collected four times.
_MOST_PER_TEST = 16


@dataclass(frozen=True)
class KnownTests:
    passed: Sequence[str]  # With the patch.
    fixed: Sequence[str] = ()  # Only with the patch.
    reaching: Sequence[str] = ()  # Some that were seen to run a change.
    recorded: DependencyMap | None = None  # By the checks on save.

    def known_to_reach(self, focus: Focus) -> list[str]:
        known, passing = [*self.fixed, *self.reaching], set(self.passed)
        if self.recorded:
            keys = (key for each in focus.subjects for key in keys_of(each.path, each.name))
            known += (test for key in keys for test in sorted(self.recorded.users_of(key)))
        return [test for test in dict.fromkeys(known) if test in passing]


def choose_files(
    focus: Focus, snapshot: Snapshot, passed: Sequence[str], reaching: Sequence[str]
) -> list[str]:
    """Those with a test that is known to reach the change, and then those that name most of it."""
    words = {*focus.words, *map(module_name, focus.trees)}
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, words))})\b".encode())
    files = dict.fromkeys(file_of(test) for test in passed if file_of(test).endswith(".py"))
    named = {path: len(set(pattern.findall(snapshot.read(path) or b""))) for path in files}
    known = [path for path in map(file_of, reaching) if path in files]
    likely = sorted(filter(named.get, files), key=lambda path: -named[path])
    return list(dict.fromkeys([*known, *likely] or files))[:_MOST_FILES]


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

    def in_order(self, passed: Sequence[str], reaching: Sequence[str]) -> Iterator[list[Example]]:
        """The examples of one test at a time, with the likeliest to reach the change first."""
        known = set(reaching)
        families: dict[str, list[str]] = defaultdict(list)
        for test in dict.fromkeys([*reaching, *passed]):
            if self._function(test):
                families[family(test)].append(test)
        likely: list[list[str]] = []
        others: list[list[str]] = []
        for name, tests in families.items():
            names_it = self._focus.words & set(re.findall(r"\w+", self._texts.get(name, "")))
            ordered = [
                *(t for t in tests if t in known),
                *_spread([t for t in tests if t not in known]),
            ]
            (likely if names_it or tests[0] in known else others).append(ordered)
        tests = [*_in_turns(likely), *_in_turns(others)]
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
                    body += (parse(each.source) or ast.Module([], [])).body
            defined = _defined_in(self._focus.trees[subject.path][1])
            module = dotted_name(subject.path, self._snapshot.entries)
            for source in carve(body)[:_MOST_PER_TEST]:
                names = sorted(defined.intersection(re.findall(r"(?<![\w.])\w+", source)))
                imports = "".join(f"from {module} import {name}\n" for name in names)
                yield Example(imports + source)


def _defined_in(tree: ast.Module) -> set[str]:
    names = {getattr(node, "name", "") for node in tree.body}
    imports = (node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    return names | {alias.asname or alias.name for node in imports for alias in node.names}


def _spread(items: list[str]) -> list[str]:
    """Neighbouring cases are alike, so this takes them far apart first."""
    return [items[i] for i in sorted(range(len(items)), key=lambda i: f"{i:020b}"[::-1])]


def _in_turns(groups: Sequence[Sequence[str]]) -> Iterator[str]:
    return (test for turn in itertools.zip_longest(*groups) for test in turn if test)
