"""Ranks lines by suspicion: Ochiai's measure, weighted by what else points at each line."""

import ast
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from greenloop.agents.repair.localization.coverage import Coverage, Place, words_of
from greenloop.agents.repair.source import Source
from greenloop.core.findings import Finding, Suspect
from greenloop.runner.ids import family, file_of
from greenloop.source.syntax import FunctionNode, defaults, inner_statements, is_constant, last_name
from greenloop.workspace.snapshot import PathTest

_MOST_SUSPECTS = 1500
_MOST_FAILURES = 20
_MOST_MODULES = 30  # Only so many are parsed to see what they do at import.
_AT_IMPORT = 0.01  # Coverage cannot tell one test from another by a line that runs at import.
_DECLARATIONS = (ast.Pass, ast.Try, ast.Import, ast.ImportFrom, ast.ClassDef, FunctionNode)

Scores = dict[Place, float]
Sources = Callable[[str], Source]


def rank(
    coverage: Coverage,
    failures: Sequence[Finding],
    edited: Collection[Place],
    culprits: Collection[Place],
    sources: Sources,
    is_source: PathTest,
) -> list[Suspect]:
    """`edited` lines changed since the tests last passed, and the `culprits` break them."""
    scores = _ochiai(coverage, list(coverage.failing))
    test_code = list(_failing_tests_code(failures[:_MOST_FAILURES], sources))
    _weigh_statements(scores, failures, test_code, sources)
    _weigh_tracebacks(scores, failures, sources, is_source)
    definitions = _score_definitions(scores, coverage, sources)
    _weigh_table_rows(definitions, test_code, sources)
    scores = definitions | scores
    for place in scores.keys() & edited:
        scores[place] = 2 * scores[place] + 0.2
    top = max(scores.values(), default=1)
    for place in culprits:
        scores[place] = 10 * top + scores.get(place, 0)

    ranked = _best_first(scores, sources)[:_MOST_SUSPECTS]
    explains: dict[Place, list[str]] = defaultdict(list)
    for group in _group_failures(coverage):
        shared = set.intersection(*(coverage.failing[test] for test in group))
        if best := next((place for place in ranked if place in shared), None):
            explains[best] += group
    return [
        Suspect(
            path=place[0],
            line=place[1],
            score=round(scores[place] / scores[ranked[0]], 5),
            tests=tuple(test for test, ran in coverage.failing.items() if place in ran),
            explains=tuple(explains[place]),
        )
        for place in ranked
    ]


def _ochiai(coverage: Coverage, failing: Sequence[str]) -> Scores:
    scores = {}
    for place, failed in Counter(p for test in failing for p in coverage.failing[test]).items():
        passed = len(coverage.passing.get(place, ()))
        ochiai = failed / math.sqrt(len(failing) * (failed + passed))
        # One fault usually explains every failure, so a line that only some of them run loses more.
        scores[place] = ochiai * math.sqrt(failed / len(failing))
    return scores


def _group_failures(coverage: Coverage) -> Iterator[list[str]]:
    """The failures of a group share the line that best tells them from the passing tests."""
    left = list(coverage.failing)
    while scores := _ochiai(coverage, left):
        best = max(scores, key=lambda p: (scores[p] / (1 + len(coverage.passing.get(p, ()))), p))
        yield [test for test in left if best in coverage.failing[test]]
        left = [test for test in left if best not in coverage.failing[test]]


def _weigh_statements(
    scores: Scores, failures: Sequence[Finding], test_code: Sequence[ast.AST], sources: Sources
) -> None:
    """Code weighs more if the failing tests name it, or if it is in a branch that they took."""
    words = {word for each in failures for word in words_of(family(each.id).partition("::")[2])}
    called = {last_name(node.func) for node in test_code if isinstance(node, ast.Call)}
    ran = {place: each for place in scores if (each := sources(place[0]).statement_at(place[1]))}
    entered = {sources(path).parents[statement] for (path, _), statement in ran.items()}
    for place, statement in ran.items():
        source = sources(place[0])
        name = _public_name(source, statement)
        own_words = words_of(name)
        scores[place] *= 1 + 0.5 * len(own_words & words) / max(len(own_words), 1)
        scores[place] *= 1.3 if name in called else 1
        if isinstance(statement, _DECLARATIONS):
            scores[place] *= 0.3
        elif isinstance(statement, ast.If) and statement not in entered:
            scores[place] *= 0.75
        elif isinstance(source.parents[statement], ast.If) and not inner_statements(statement):
            scores[place] *= 1.15


def _failing_tests_code(failures: Sequence[Finding], sources: Sources) -> Iterator[ast.AST]:
    for failure in failures:
        frame = next((each for each in failure.frames if each.path == file_of(failure.id)), None)
        if frame and (statement := sources(frame.path).statement_at(frame.line)):
            for function in sources(frame.path).functions_around(statement)[:1]:
                yield from ast.walk(function)


def _public_name(source: Source, statement: ast.AST) -> str:
    """A test knows code by its outermost function, and a special method by its class."""
    around = source.functions_around(statement)
    if not around:
        return ""
    owner = source.parents[around[-1]]
    if isinstance(owner, ast.ClassDef) and around[-1].name.startswith("__"):
        return owner.name
    return around[-1].name


def _score_definitions(scores: Scores, coverage: Coverage, sources: Sources) -> Scores:
    """A constant or a default is not traced, so it takes a share of the lines that read it."""
    found: Scores = defaultdict(float)
    readers: dict[str, float] = defaultdict(float)
    for (path, line), score in scores.items():
        source = sources(path)
        if statement := source.statement_at(line):
            functions = source.functions_around(statement)
            values = defaults(functions[0]) if functions else {}
            for name in _names(source, statement, ast.Load):
                readers[name] = max(readers[name], score)
                if name in values:
                    place = path, values[name].lineno
                    found[place] = max(found[place], 0.4 * score)

    imported, entered = set(map(file_of, coverage.at_import)), {path for path, _ in scores}
    for path in sorted(imported, key=lambda path: (path not in entered, path))[:_MOST_MODULES]:
        source = sources(path)
        keys = (key for key in coverage.at_import if file_of(key) == path)
        called = {key.partition("::")[2].rpartition(".")[2] for key in keys}
        for statement, share in _run_at_import(source.tree, called, 0.5):
            use = max((readers[name] for name in _names(source, statement, ast.Store)), default=0)
            last = statement.lineno if inner_statements(statement) else statement.end_lineno
            for line in range(statement.lineno, (last or 0) + 1):
                found[path, line] = max(share * use, _AT_IMPORT)
    return found


def _weigh_table_rows(scores: Scores, test_code: Sequence[ast.AST], sources: Sources) -> None:
    """Nothing tells one row of a table from another but a string that a failing test has too."""
    text = "\n".join(map(_string_in, test_code))
    for path in {path for path, _ in scores}:
        constants = (node for node in sources(path).nodes if isinstance(node, ast.Constant))
        lines = {c.lineno for c in constants if len(_string_in(c)) > 1 and _string_in(c) in text}
        for place in scores.keys() & {(path, line) for line in lines}:
            scores[place] *= 3


def _string_in(node: ast.AST) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _run_at_import(
    node: ast.AST, called: Collection[str], share: float
) -> Iterator[tuple[ast.stmt, float]]:
    """Yields each statement with its share, which is small where it may only set a local."""
    for each in inner_statements(node):
        if isinstance(each, ast.stmt) and not (
            isinstance(each, _DECLARATIONS) or is_constant(each)
        ):
            yield each, share
        if not isinstance(each, FunctionNode):
            yield from _run_at_import(each, called, share)
        elif each.name in called:
            yield from _run_at_import(each, called, 0.1)


def _names(source: Source, statement: ast.AST, context: type[ast.expr_context]) -> set[str]:
    named = (node for node in source.head(statement) if isinstance(node, ast.Name | ast.Attribute))
    return {last_name(node) for node in named if isinstance(node.ctx, context)}


def _weigh_tracebacks(
    scores: Scores, failures: Sequence[Finding], sources: Sources, is_source: PathTest
) -> None:
    """An exception is most often raised at the fault, or just after it."""
    boosts: Scores = {}
    traced = set(scores)
    for failure in failures:
        places = [(frame.path, frame.line) for frame in failure.frames if is_source(frame.path)]
        for depth, place in enumerate(reversed(places)):
            boost = 1.2 if failure.kind == "timeout" else 1 + 1 / (1 + depth)
            boosts[place] = max(boosts.get(place, 1), boost)
    top = max(scores.values(), default=1)
    for (path, line), boost in boosts.items():
        if not path.endswith(".py"):  # Of a template's lines, only a traceback knows.
            scores[path, line] = top * boost**2 / 2
            continue
        if (path, line) in traced:
            scores[path, line] *= boost
            continue
        # An import that fails is not traced, but its traceback shows which branches it took.
        scores[path, line] = 0.5 * boost
        if statement := sources(path).statement_at(line):
            for outer in sources(path).ancestors(statement):
                if isinstance(outer, ast.If | ast.While | ast.For):
                    scores.setdefault((path, outer.lineno), 0.5 * boost)


def _best_first(scores: Scores, sources: Sources) -> list[Place]:
    """Each further line of a statement counts for less, so that a long one cannot fill the top."""
    seen: Counter[ast.AST | None] = Counter()
    discounted = {}
    for path, line in sorted(scores, key=lambda place: (-scores[place], place)):
        statement = sources(path).statement_at(line)
        discounted[path, line] = scores[path, line] * 0.7 ** min(seen[statement], 3)
        seen[statement] += statement is not None
    return sorted(discounted, key=lambda place: -discounted[place])
