"""Finds out which of a patch's changes a passing test really ran."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from greenloop.checks.driver import Policy
from greenloop.checks.lab import Lab
from greenloop.checks.messages import Job, Result, Touched
from greenloop.checks.outline import (
    FunctionNode,
    first_line,
    function_nodes,
    functions,
    keys_of,
    source_of,
    without_docstring,
)
from greenloop.checks.suite import file_of
from greenloop.core.edits import Change
from greenloop.workspace.diffs import hunks
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.syntax import parse
from greenloop.workspace.text import split_lines


@dataclass(frozen=True)
class Spot:
    """One changed statement, and what a test must do to have run it."""

    path: str
    line: int
    lines: frozenset[int] = frozenset()  # run one of these; with none and no names, read the file
    names: frozenset[str] = frozenset()  # or, for code that runs at import, use one of these
    function: str = ""
    minor: bool = False  # an import or a comment: evidence only if the patch has nothing else

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


def spots_of(change: Change) -> list[Spot]:
    old, new = source_of(change.before), source_of(change.after)
    tree = parse(new) if change.path.endswith(".py") else None
    if tree is None:
        return [Spot(change.path, 1, minor=change.path.endswith((".md", ".rst")))]
    statements = list(_statements(tree, None))
    known = _dumps(parse(old))
    spots: dict[int, Spot] = {}
    old_lines = split_lines(old)
    for hunk in hunks(old_lines, split_lines(new)):
        touched = [s for s in statements if s[1] <= hunk.new_end and s[2] > hunk.new_start]
        if not touched and any(re.match(r"\s*[^#\s]", x) for x in old_lines[hunk.start : hunk.end]):
            spots.setdefault(
                hunk.new_start + 1, _gap(change.path, old, hunk.start, hunk.new_start, statements)
            )
        for node, first, last, owner in touched:
            spots[first] = _spot(change.path, node, first, last, owner)
    if ast.dump(tree) == known or not spots:
        everything = frozenset(range(1, len(split_lines(new)) + 1))
        return [Spot(change.path, min(spots, default=1), everything, minor=True)]
    return list(spots.values())


_Statement = tuple[ast.stmt | ast.ExceptHandler, int, int, FunctionNode | None]


def _dumps(tree: ast.Module | None) -> str:
    return ast.dump(tree) if tree else ""


def _statements(parent: ast.AST, owner: FunctionNode | None) -> Iterator[_Statement]:
    """Each statement with its own lines: for a compound one, those of its header."""
    documented = isinstance(parent, FunctionNode | ast.ClassDef | ast.Module)
    skip = parent.body[0] if documented and without_docstring(parent) != parent.body else None  # type: ignore[attr-defined,arg-type]
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.stmt | ast.ExceptHandler) and node is not skip:
            inner = getattr(node, "body", None) or [c.body[0] for c in getattr(node, "cases", ())]
            last = first_line(inner[0]) - 1 if inner else node.end_lineno or node.lineno
            first = first_line(node) if isinstance(node, ast.stmt) else node.lineno
            if not isinstance(node, ast.Global | ast.Nonlocal):  # they run no code
                yield node, first, max(last, node.lineno), owner
        if not isinstance(node, ast.expr):
            yield from _statements(node, node if isinstance(node, FunctionNode) else owner)


def _spot(
    path: str, node: ast.stmt | ast.ExceptHandler, first: int, last: int, owner: FunctionNode | None
) -> Spot:
    if isinstance(node, FunctionNode):  # defining a function is not running it
        body = range(node.body[0].lineno, (node.end_lineno or last) + 1)
        return Spot(path, first, frozenset(body), function=node.name)
    if owner:
        return Spot(path, first, frozenset(range(first, last + 1)), function=owner.name)
    if isinstance(node, ast.Import | ast.ImportFrom):
        names = {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
        return Spot(path, first, names=frozenset(names), minor=True)
    if isinstance(node, ast.ClassDef):
        names = {node.name}
    else:
        targets = getattr(node, "targets", None) or [getattr(node, "target", ast.Pass())]
        names = {n.id for each in targets for n in ast.walk(each) if isinstance(n, ast.Name)}
    return Spot(path, first, frozenset({0}), frozenset(names))


def _gap(path: str, old: str, start: int, at: int, statements: Sequence[_Statement]) -> Spot:
    """Where lines were only removed: a test must get to the place where they stood."""
    removed = next(line for line in split_lines(old)[start:] if re.match(r"\s*[^#\s]", line))
    depth = len(removed) - len(removed.lstrip())
    home = next((f for f in functions(old) or () if f.first <= start < f.last), None)
    beside = [s for s in statements if home and s[3] and s[0].col_offset == depth]
    earlier = [s for s in statements if s[1] <= at and s[0].col_offset <= depth][-1:]
    later = [s for s in statements if s[1] > at][:1]
    for node, first, last, owner in (*later, *earlier):
        if (node, first, last, owner) in beside:
            return Spot(
                path, at + 1, frozenset(range(first, last + 1)), function=home.name if home else ""
            )
    return Spot(path, at + 1, frozenset({0}), minor=home is None and "import" in removed)


class Witness:
    """Watches tests run, and strikes off the spots that a passing one gets to."""

    def __init__(self, snapshot: Snapshot, spots: Sequence[Spot]) -> None:
        self._snapshot, self._spots = snapshot, spots
        self.waiting = list(spots)
        self.job = Job(
            record=True, trace=True, terse=True, trace_files=tuple({s.path for s in spots})
        )
        self._names: dict[str, dict[str, set[str]]] = {}

    def see(self, result: Result) -> None:
        if result.status == "passed" and (touched := result.touched):
            self.waiting = [spot for spot in self.waiting if not self._ran(spot, touched)]

    def ran_any(self, result: Result) -> bool:
        touched = result.touched
        return touched is not None and any(self._ran(spot, touched) for spot in self._spots)

    def _ran(self, spot: Spot, touched: Touched) -> bool:
        if not spot.lines and not spot.names:
            return spot.path in touched.reads and not spot.path.endswith(".py")
        if spot.lines & touched.lines.get(spot.path, frozenset()):
            return True
        return bool(spot.names) and any(spot.names & self._used_by(f) for f in touched.functions)

    def _used_by(self, function: str) -> set[str]:
        path = file_of(function)
        if path not in self._names:
            self._names[path] = {}
            tree = parse(source_of(self._snapshot.read(path)))
            for classes, node in function_nodes(tree) if tree else ():
                used = {getattr(n, "id", "") or getattr(n, "attr", "") for n in ast.walk(node)}
                for key in keys_of(path, ".".join((*classes, node.name))):
                    self._names[path].setdefault(key, set()).update(used, classes)
        return self._names[path].get(function, set())


async def gather(lab: Lab, snapshot: Snapshot, witness: Witness, tests: Sequence[str]) -> None:
    """Shows these tests to the witness, the likeliest first, until no spot is left waiting."""
    words = {word for spot in witness.waiting for word in (spot.function, *spot.names) if word}
    likely = {
        path
        for path in set(map(file_of, tests))
        if any(word.encode() in (snapshot.read(path) or b"") for word in words)
    }
    policy = Policy(on_result=witness.see, enough=lambda _: not witness.waiting)
    for batch in (
        [test for test in tests if file_of(test) in likely],
        [test for test in tests if file_of(test) not in likely],
    ):
        # No test can be seen to run a note in a README, so that is not worth a pass over them all.
        if batch and any(
            spot.lines - {0} or spot.names or not spot.minor for spot in witness.waiting
        ):
            await lab.test(snapshot, witness.job.only(batch), policy)
