"""Ranks lines by suspicion: Ochiai's measure, weighed by what else points at each line."""

import ast
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from greenloop.agents.repair.localization.coverage import Coverage, Place, words_of
from greenloop.agents.repair.localization.failing_step import StepCoverage
from greenloop.agents.repair.localization.failure_text import FailureText, text_of
from greenloop.agents.repair.localization.statements import Statement, Variable, names, statements
from greenloop.core.findings import Finding, Suspect
from greenloop.runner.ids import family
from greenloop.source.syntax import (
    FunctionNode,
    defaults,
    is_constant,
    unparse,
    without_docstring,
)
from greenloop.workspace.snapshot import PathTest

MOST_SUSPECTS = 1500
_MOST_MODULES = 30  # that are read for what they do at import
_OUTSIDE_THE_STEP = 0.15
_AT_IMPORT = 0.01  # no test can be told from another by a line that runs at import

Scores = dict[Place, float]


@dataclass(frozen=True)
class Clues:
    coverage: Coverage
    failures: Sequence[Finding]
    steps: StepCoverage = field(default_factory=StepCoverage)
    edited: set[Place] = field(default_factory=set)  # since the tests last passed
    culprits: set[Place] = field(default_factory=set)  # the part of that which breaks them


def rank(clues: Clues, read: Callable[[str], str], is_source: PathTest) -> list[Suspect]:
    return _Ranking(clues, read, is_source).suspects()


class _Ranking:
    def __init__(self, clues: Clues, read: Callable[[str], str], is_source: PathTest) -> None:
        self._clues, self._read, self._is_source = clues, read, is_source
        self._statements = functools.cache(lambda path: statements(read(path)))
        self._failure_text = FailureText(clues.failures, read)
        self._ran: dict[Place, list[str]] = defaultdict(list)
        for test, places in clues.coverage.failing.items():
            for place in places:
                self._ran[place].append(test)

    def _at(self, place: Place) -> Statement | None:
        return self._statements(place[0]).get(place[1])

    def suspects(self) -> list[Suspect]:
        clues, causes = self._clues, self._causes()
        scores = self._ochiai(list(clues.coverage.failing))
        if len(causes) > 1:
            for tests in causes:
                for place, score in self._ochiai(tests).items():
                    scores[place] = max(scores[place], 0.6 * score)
        self._narrow(scores)
        self._blame_cache_fillers(scores)
        self._weigh(scores)
        self._blame_definitions(scores)
        self._weigh_lines(scores)
        self._follow_tracebacks(scores)
        self._blame_conditions(scores)
        self._blame_sources(scores)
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
        suspects = []
        for path, line in ranked:
            score = round(scores[path, line] / top, 5)
            ran_it, why = (
                tuple(self._ran.get((path, line), ())),
                explains.get((path, line), ()),
            )
            suspects.append(Suspect(path=path, line=line, score=score, tests=ran_it, explains=why))
        return suspects

    def _ochiai(self, tests: Sequence[str]) -> Scores:
        """The parameters of one test are not independent evidence, so they count for less."""
        wanted, passing = set(tests), self._clues.coverage.passing
        scores = {}
        for place, ran in self._ran.items():
            if failed := len(wanted.intersection(ran)):
                passing_tests = passing.get(place, ())
                passed = math.sqrt(len(passing_tests) * len(set(map(family, passing_tests))))
                passed += any(place in steps for steps in self._clues.steps.earlier.values())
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
            statement = self._at(place)
            parent = statement.parent if statement else None
            if parent and place in self._ran and isinstance(parent.node, BRANCHES):
                for line in range(parent.line, parent.last + 1):
                    if (head := (place[0], line)) in scores:
                        scores[head] = max(scores[head], 0.5 * (score + scores[head]))

    def _blame_cache_fillers(self, scores: Scores) -> None:
        """Only the first test runs what fills a cache, but all that look there depend on it."""
        ran = [(place, each) for place in self._ran if (each := self._at(place))]
        read: dict[str, float] = defaultdict(float)
        for place, statement in ran:
            for name in names(statement.reads):
                read[name] = max(read[name], scores[place])
        for place, statement in ran:
            outer = statement.parent
            while outer and not _guards_a_cache(outer):
                outer = outer.parent
            if outer:
                use = read[outer.name] if outer.name else scores.get((place[0], outer.line), 0)
                scores[place] = max(scores[place], 0.8 * use)

    def _narrow(self, scores: Scores) -> None:
        """What a test runs outside its failing step is less likely to be the cause."""
        steps = self._clues.steps.failing
        for place in scores:
            if known := [steps[test] for test in self._ran[place] if test in steps]:
                share = sum(place in step for step in known) / len(known)
                scores[place] *= _OUTSIDE_THE_STEP + (1 - _OUTSIDE_THE_STEP) * share

    def _blame_sources(self, scores: Scores) -> None:
        """A wrong value shows where it is read, so suspicion flows back to where it was set."""
        read: dict[object, float] = defaultdict(float)
        ran = [(place, each) for place in self._ran if (each := self._at(place))]
        for place, statement in ran:
            for key in statement.reads:
                read[key] = max(read[key], scores[place])
        for place, statement in ran:
            use = max((read[key] for key in statement.sets), default=0)
            scores[place] += 0.5 * max(min(use, 3 * scores[place]) - scores[place], 0)

    def _weigh(self, scores: Scores) -> None:
        ran = {place: statement for place in scores if (statement := self._at(place))}
        weight = weigh_statements(set(ran.values()), self._failure_text)
        for place, statement in ran.items():
            scores[place] *= weight[statement]

    def _weigh_lines(self, scores: Scores) -> None:
        text = self._failure_text
        of_lines = functools.cache(functools.partial(weigh_lines, failure_text=text))
        for place in scores:
            if statement := self._at(place):
                scores[place] *= of_lines(statement, at_import=place not in self._ran)[place[1]]

    def _blame_definitions(self, scores: Scores) -> None:
        """A constant or a default is nearly as suspect as the lines that use it."""
        used: dict[str, float] = defaultdict(float)
        for place, score in list(scores.items()):
            statement = self._at(place)
            if statement is None:
                continue
            for name in names(statement.reads):
                used[name] = max(used[name], score)
            if statement.function and isinstance(statement.function.node, FunctionNode):
                values = defaults(statement.function.node)
                for name in names(statement.reads) & values.keys():
                    head = (place[0], values[name].lineno)
                    scores[head] = max(scores.get(head, 0), 0.4 * score)
        for path, statement in self._run_at_import():
            use = max((used.get(name, 0) for name in names(statement.sets)), default=0)
            use *= 0.1 if statement.function else 0.5
            if use or not statement.defines_function:
                for line in range(statement.line, statement.last + 1):
                    scores.setdefault((path, line), max(use, _AT_IMPORT))

    def _run_at_import(self) -> Iterator[tuple[str, Statement]]:
        imported: dict[str, set[str]] = defaultdict(set)
        for key in self._clues.coverage.at_import:
            path, _, name = key.partition("::")
            imported[path].add(name.rpartition(".")[2])
        entered = {path for path, _ in self._ran}
        for path in sorted(imported, key=lambda path: (path not in entered, path))[:_MOST_MODULES]:
            for statement in dict.fromkeys(self._statements(path).values()):
                function, node = statement.function, statement.node
                while function and function.function:
                    function = function.function
                ran = function is None or function.name in imported[path]
                if ran and not is_constant(node) and not isinstance(node, INERT):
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
        for place in boosts.keys() - self._ran.keys():
            self._blame_the_way_to(place, scores)

    def _blame_the_way_to(self, place: Place, scores: Scores) -> None:
        """An import's lines are not traced, but its traceback shows which branches it has taken."""
        last = self._at(place)
        if last is None:
            return
        for each in set(self._statements(place[0]).values()):
            if last.function and each.function is last.function and each.line < last.line:
                head = (place[0], each.line)
                scores[head] = max(scores.get(head, 0), 0.1 * scores[place])
        branch = last.parent
        while branch and isinstance(branch.node, BRANCHES):
            head = (place[0], branch.line)
            scores[head] = max(scores.get(head, 0), scores[place])
            branch = branch.parent

    def _spread(self, scores: Scores) -> list[Place]:
        """Best first; but a long statement must not fill the top."""
        by_statement: dict[object, int] = defaultdict(int)
        worth = {}
        for place in sorted(scores, key=lambda place: (-scores[place], place)):
            own = self._at(place) or place
            worth[place] = scores[place] * 0.7 ** min(by_statement[own], 3)
            by_statement[own] += 1
        return sorted(worth, key=lambda place: -worth[place])


INERT = (ast.Pass, ast.Try, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal, ast.ClassDef)
BRANCHES = (ast.If, ast.While, ast.For, ast.AsyncFor, ast.ExceptHandler, ast.match_case)
_LOGIC = (ast.Compare, ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Call, ast.Subscript, ast.IfExp)


def weigh_statements(
    ran: Collection[Statement], failure_text: FailureText
) -> dict[Statement, float]:
    """Code that the failing tests name, and code with more in it to get wrong, weighs more."""
    entered = {statement.parent for statement in ran}
    homes = {statement: _home(statement, failure_text.called) for statement in ran}
    called_next = {v.name for each in ran if homes[each] in failure_text.called for v in each.reads}
    asserted = set(map(Variable, failure_text.attributes))
    weights = {}
    for statement, home in homes.items():
        own = words_of(home)
        mentioned = {word for each in names(statement.reads) for word in words_of(each)}
        nearness = 1.15 if home in called_next else 1
        if home in failure_text.called:
            nearness = 1.3
        weights[statement] = (
            _substance(statement)
            * _part(statement, statement in entered)
            * nearness
            * (1 + 0.5 * len(own & failure_text.words) / max(len(own), 1))
            * (1.25 if (mentioned - own) & failure_text.words else 1)
            * (1.5 if statement.sets & asserted else 1)
        )
    return weights


def weigh_lines(
    statement: Statement, failure_text: FailureText, at_import: bool
) -> dict[int, float]:
    """Within a statement: the lines that hold its logic, or text that the failures mention."""
    logic: Counter[int] = Counter()
    mentioned: dict[int, float] = defaultdict(float)
    for node in statement.nodes:
        line = getattr(node, "lineno", 0)
        logic[line] += isinstance(node, _LOGIC)
        if text := text_of(node):
            mentioned[line] = max(mentioned[line], failure_text.of(text))
    most = max(logic.values(), default=0)
    trust = 2.5 if at_import else 0.7  # nothing else tells one row of a table from another
    return {
        line: (1 + trust * mentioned[line]) * (0.8 + 0.2 * logic[line] / most if most else 1)
        for line in range(statement.line, statement.last + 1)
    }


def _guards_a_cache(statement: Statement) -> bool:
    match statement.node:
        case ast.FunctionDef(decorator_list=decorators):
            return any("cache" in unparse(each) for each in decorators)
        case ast.If(ast.Compare(kept, [ast.Is()]) | ast.Compare(_, [ast.NotIn()], [kept]), body):
            inside = (node for each in body for node in ast.walk(each))
            stored = (n for n in inside if isinstance(getattr(n, "ctx", None), ast.Store))
            places = (n.value if isinstance(n, ast.Subscript) else n for n in stored)
            outlives_the_call = isinstance(kept, ast.Attribute) or unparse(kept).isupper()
            outlives_the_call |= unparse(kept).startswith("_")
            return outlives_the_call and unparse(kept) in map(unparse, places)
    return False


def _home(statement: Statement, called: set[str]) -> str:
    """The name by which a test would know the code that a statement is in."""
    function = statement.function
    while function and function.function and function.name not in called:
        function = function.function
    if function and function.name.startswith("__") and function.parent:
        return function.parent.name
    return function.name if function else ""


def _substance(statement: Statement) -> float:
    if isinstance(statement.node, INERT) or statement.defines_function:
        return 0.3
    if isinstance(statement.node, ast.While):
        return 1
    weight = sum(isinstance(node, _LOGIC) for node in statement.nodes)
    return (0.85 + 0.05 * min(weight, 4)) * (0.7 if isinstance(statement.node, ast.Raise) else 1)


def _part(statement: Statement, entered: bool) -> float:
    """A branch that was taken did more to the result than one that was passed by."""
    node, parent = statement.node, statement.parent and statement.parent.node
    if isinstance(node, ast.If) and not entered:
        return 0.7 if isinstance(node.body[-1], ast.Raise) else 0.8
    if isinstance(parent, ast.If) and not isinstance(node, BRANCHES):
        return 1.15
    alone = isinstance(parent, FunctionNode) and len(without_docstring(parent)) == 1
    work = {type(each) for each in statement.nodes if isinstance(each, (*_LOGIC, ast.Constant))}
    return 0.6 if alone and work == {ast.Call} else 1  # the function only hands on
