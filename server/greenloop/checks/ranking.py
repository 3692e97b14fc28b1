"""Ranks lines by suspicion: Ochiai's measure, weighed by what else points at each line."""

import ast
import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from greenloop.checks.coverage import Coverage, Place, words_of
from greenloop.checks.statements import Statement, statements
from greenloop.checks.suite import family
from greenloop.core.findings import Finding, Suspect

MOST_SUSPECTS = 1500
_MOST_MODULES = 30  # that are read for what they do at import
_INERT = (ast.Pass, ast.Try, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal, ast.ClassDef)
_BRANCHES = (ast.If, ast.While, ast.For, ast.AsyncFor, ast.ExceptHandler, ast.match_case)
_AT_IMPORT = 0.01  # no test can be told from another by a line that runs at import

Scores = dict[Place, float]


@dataclass(frozen=True)
class Clues:
    coverage: Coverage
    failures: Sequence[Finding]
    edited: set[Place] = field(default_factory=set)  # since the tests last passed
    culprits: set[Place] = field(default_factory=set)  # the part of that which breaks them


def rank(
    clues: Clues, read: Callable[[str], str], is_source: Callable[[str], bool]
) -> list[Suspect]:
    return _Ranking(clues, read, is_source).suspects()


class _Ranking:
    def __init__(
        self, clues: Clues, read: Callable[[str], str], is_source: Callable[[str], bool]
    ) -> None:
        self._clues, self._read, self._is_source = clues, read, is_source
        self._statements = functools.cache(lambda path: statements(read(path)))
        self._ran: dict[Place, list[str]] = defaultdict(list)
        for test, places in clues.coverage.failing.items():
            for place in places:
                self._ran[place].append(test)

    def _at(self, place: Place) -> Statement | None:
        return self._statements(place[0]).get(place[1])

    def suspects(self) -> list[Suspect]:
        clues, causes = self._clues, self._causes()
        scores = self._ochiai(list(clues.coverage.failing))
        for tests in causes if len(causes) > 1 else ():
            for place, score in self._ochiai(tests).items():
                scores[place] = max(scores[place], 0.6 * score)
        self._blame_conditions(scores)
        self._weigh(scores)
        self._blame_definitions(scores)
        self._follow_tracebacks(scores)
        for place in clues.edited & scores.keys():
            scores[place] = 2 * scores[place] + 0.2
        top = max(scores.values(), default=1)
        for place in clues.culprits:
            scores[place] = 10 * top + scores.get(place, 0)

        ranked = self._spread(scores)[:MOST_SUSPECTS]
        explains: dict[Place, tuple[str, ...]] = {}
        for tests in causes:
            ran = (place for place in ranked if set(tests) <= set(self._ran.get(place, ())))
            if best := next(ran, None):
                explains[best] = (*explains.get(best, ()), *tests)
        top = max(scores.values(), default=1)
        return [
            Suspect(
                path=place[0],
                line=place[1],
                score=round(scores[place] / top, 5),
                tests=tuple(self._ran.get(place, ())),
                explains=explains.get(place, ()),
            )
            for place in ranked
        ]

    def _ochiai(self, tests: Sequence[str]) -> Scores:
        """The parameters of one test are not independent evidence, so they count for less."""
        wanted, passing = set(tests), self._clues.coverage.passing
        scores = {}
        for place, ran in self._ran.items():
            if failed := len(wanted.intersection(ran)):
                witnesses = passing.get(place, ())
                passed = math.sqrt(len(witnesses) * len(set(map(family, witnesses))))
                scores[place] = failed / math.sqrt(len(wanted) * (failed + passed))
                scores[place] *= math.sqrt(failed / len(wanted))  # one fault explains them all
        return scores

    def _causes(self) -> list[list[str]]:
        """Failures that share the line which best tells them from the passing tests."""
        left, causes = list(self._clues.coverage.failing), []
        while left and (scores := self._ochiai(left)):
            passing = self._clues.coverage.passing
            best = max(scores, key=lambda p: (scores[p] / (1 + len(passing.get(p, ()))), p))
            causes.append([test for test in left if test in self._ran[best]])
            left = [test for test in left if test not in causes[-1]]
        return causes

    def _blame_conditions(self, scores: Scores) -> None:
        """If only failing tests take a branch, the condition that sent them there is suspect."""
        for place, score in list(scores.items()):
            parent = statement.parent if (statement := self._at(place)) else None
            if parent and isinstance(parent.node, _BRANCHES):
                for line in range(parent.line, parent.last + 1):
                    if (head := (place[0], line)) in scores:
                        scores[head] = max(scores[head], 0.5 * (score + scores[head]))

    def _weigh(self, scores: Scores) -> None:
        """Code that the failing tests name, and code with more in it to get wrong, weighs more."""
        failures = self._clues.failures[:20]
        named = {word for f in failures for word in words_of(family(f.id).partition("::")[2])}
        called = {name for failure in failures for name in self._called_by(failure)}
        for place in scores:
            if (statement := self._at(place)) is None:
                continue
            function = statement.function
            while function and function.function and function.name not in called:
                function = function.function
            name = function.name if function else ""
            if name.startswith("__") and function and function.parent:
                name = function.parent.name
            own = words_of(name)
            mentioned = {w for each in statement.names(ast.Load) for w in words_of(each)}
            scores[place] *= (
                _substance(statement)
                * (1.3 if name in called else 1)
                * (1 + 0.5 * len(own & named) / max(len(own), 1))
                * (1.25 if (mentioned - own) & named else 1)
            )

    def _called_by(self, failure: Finding) -> set[str]:
        place = (failure.path, failure.line)
        statement = self._at(place) if failure.path.endswith(".py") else None
        test = statement and (statement.function or statement)
        if not test:
            return set()
        lines = self._read(failure.path).split("\n")[test.line - 1 : failure.line + 5]
        return set(re.findall(r"(\w+)\(", "\n".join(lines)))

    def _blame_definitions(self, scores: Scores) -> None:
        """A constant or a default is nearly as suspect as the lines that use it."""
        used: dict[str, float] = defaultdict(float)
        for place, score in list(scores.items()):
            statement = self._at(place)
            for name in statement.names(ast.Load) if statement else ():
                used[name] = max(used[name], score)
            if statement and (function := statement.function):
                defaults = _defaults(function.node)
                for name in statement.names(ast.Load) & defaults.keys():
                    head = (place[0], defaults[name])
                    scores[head] = max(scores.get(head, 0), 0.5 * score)
        for path, statement in self._run_at_import():
            use = max((used.get(name, 0) for name in statement.names(ast.Store)), default=0)
            use *= 0.1 if statement.function else 0.5
            if use or not statement.defines_function:
                for line in range(statement.line, statement.last + 1):
                    scores.setdefault((path, line), max(use, _AT_IMPORT))

    def _run_at_import(self) -> Iterator[tuple[str, Statement]]:
        names: dict[str, set[str]] = defaultdict(set)
        for key in self._clues.coverage.at_import:
            path, _, name = key.partition("::")
            names[path].add(name.rpartition(".")[2])
        entered = {path for path, _ in self._ran}
        for path in sorted(names, key=lambda path: (path not in entered, path))[:_MOST_MODULES]:
            for statement in dict.fromkeys(self._statements(path).values()):
                function, node = statement.function, statement.node
                while function and function.function:
                    function = function.function
                prose = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
                ran = function is None or function.name in names[path]
                if ran and not prose and not isinstance(node, _INERT):
                    yield path, statement

    def _follow_tracebacks(self, scores: Scores) -> None:
        """An exception is most often raised at the fault, or just after it."""
        boosts: Scores = {}
        for failure in self._clues.failures:
            frames = [frame for frame in failure.frames if self._is_source(frame.path)]
            for depth, frame in enumerate(reversed(frames)):
                boost = 1.2 if failure.kind == "timeout" else 1 + 1 / (1 + depth)
                place = (frame.path, frame.line)
                boosts[place] = max(boosts.get(place, 1), boost)
        for place, boost in boosts.items():
            scores[place] = (scores[place] if place in self._ran else 0.5) * boost

    def _spread(self, scores: Scores) -> list[Place]:
        """Best first; but a long statement, or a long run of equals, must not fill the top."""
        by_statement: dict[object, int] = defaultdict(int)
        by_function: dict[object, int] = defaultdict(int)
        worth = {}
        for place in sorted(scores, key=lambda place: (-scores[place], place)):
            statement = self._at(place)
            own, function = statement or place, (statement and statement.function) or place
            worth[place] = scores[place] * 0.7 ** min(by_statement[own], 3)
            worth[place] *= 0.95 ** min(by_function[function], 8)
            by_statement[own] += 1
            by_function[function] += 1
        return sorted(worth, key=lambda place: -worth[place])


def _substance(statement: Statement) -> float:
    if isinstance(statement.node, _INERT) or statement.defines_function:
        return 0.3
    logic = (
        ast.Compare | ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.Call | ast.Subscript | ast.IfExp
    )
    if isinstance(statement.node, ast.While):
        return 1
    weight = sum(isinstance(node, logic) for node in statement.nodes())
    return (0.7 + 0.1 * min(weight, 4)) * (0.7 if isinstance(statement.node, ast.Raise) else 1)


def _defaults(function: ast.AST) -> dict[str, int]:
    """The line of each parameter's default."""
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return {}
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    pairs = [
        *zip(reversed(positional), reversed(given.defaults), strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    return {name.arg: default.lineno for name, default in pairs if default}
