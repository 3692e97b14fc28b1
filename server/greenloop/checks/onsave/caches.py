"""Follows a change through caches: a test can depend on a function that only another test ran."""

import ast
import re
import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from greenloop.checks.onsave.ledger import Ledger
from greenloop.checks.outline import FunctionNode, function_nodes, keys_of, parse, source_of
from greenloop.checks.suite import file_of
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import recall, store

_CACHING = re.compile(r"cache|memo|lazy|once|singleton", re.IGNORECASE)
_STORING = frozenset(("setdefault", "update", "append", "add", "extend"))


@dataclass(frozen=True, slots=True)
class Facts:
    keeps: bool  # it puts something where a later test can find it
    decorators: tuple[str, ...]
    uses: frozenset[str]


class Caches:
    """Reads each file once for each version of it, and keeps what it learned across restarts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()  # a cancelled caller's thread may still be at work
        self._stored: dict[str, list[object]] | None = None
        self._versions: dict[str, str] = {}
        self._facts: dict[str, dict[str, Facts]] = {}
        self._users: dict[str, set[str]] = defaultdict(set)  # the functions that use a name
        self._keepers: set[str] = set()  # names of functions that keep; some are decorators

    def learn(self, snapshot: Snapshot, paths: set[str]) -> None:
        """Slow the first time, so it is called off the event loop."""
        with self._lock:
            self._learn(snapshot, paths)

    def _learn(self, snapshot: Snapshot, paths: set[str]) -> None:
        first = self._stored is None
        stored = self._stored = recall(self._path) if self._stored is None else self._stored
        for path in paths:
            entry = snapshot.entries.get(path)
            if entry is None or not path.endswith(".py") or self._versions.get(path) == entry.ref:
                continue
            try:
                version, rows = stored.pop(path)
                assert version == entry.ref and isinstance(rows, dict)
                facts = {k: Facts(r[0], tuple(r[1]), frozenset(r[2])) for k, r in rows.items()}
            except (AssertionError, KeyError, IndexError, TypeError, ValueError):
                facts = _read(path, source_of(snapshot.read(path)))
            self._facts[path], self._versions[path] = facts, entry.ref
            for key, each in facts.items():
                if each.keeps:
                    self._keepers.add(key.partition("::")[2])
                for name in each.uses:
                    self._users[name].add(key)
        if first:
            dumped = {
                path: [
                    self._versions[path],
                    {k: [f.keeps, f.decorators, list(f.uses)] for k, f in facts.items()},
                ]
                for path, facts in self._facts.items()
            }
            store(self._path, dumped)

    def dependants(self, ledger: Ledger, changed: set[str]) -> set[str]:
        """Walks up from the changed functions, by the calls that can have happened, to a cache."""
        tests: set[str] = set()
        queue = [key for key in changed if ledger.touchers.get(key)]
        seen = set(queue)
        for key in queue:
            ran = ledger.touchers.get(key, set())
            facts = self._facts.get(file_of(key), {}).get(key)
            callers = self._callers(key)
            if facts and any(_CACHING.search(d) or d in self._keepers for d in facts.decorators):
                # A hit never enters the function, so its callers stand for it.
                tests.update(test for each in callers for test in ledger.touchers.get(each, ()))
            elif facts and facts.keeps:
                tests |= ran
                for name in facts.uses:  # and so do the readers of what it keeps
                    if name.startswith("="):
                        readers = self._users.get(name[1:], ())
                        near = (each for each in readers if file_of(each) == file_of(key))
                        tests.update(t for each in near for t in ledger.touchers.get(each, ()))
            for caller in callers - seen:
                if not ran.isdisjoint(ledger.touchers.get(caller, ())):
                    seen.add(caller)
                    queue.append(caller)
        return tests

    def _callers(self, key: str) -> set[str]:
        *classes, name = key.partition("::")[2].split(".")
        if name.startswith("__") and name.endswith("__"):  # called by syntax, through its class
            return (
                self._users.get(classes[-1], set()) | self._users.get(name, set())
                if classes
                else set()
            )
        return self._users.get(name, set())


def _read(path: str, source: str) -> dict[str, Facts]:
    tree, found = parse(source), {}
    for classes, node in function_nodes(tree) if tree else ():
        nodes = list(ast.walk(node))
        uses = {_last_name(n) for n in nodes if isinstance(n, ast.Name | ast.Attribute)}
        kept = _kept(node, nodes)
        decorators = tuple(_last_name(each) for each in node.decorator_list)
        facts = Facts(bool(kept), decorators, frozenset(uses | {f"={name}" for name in kept}))
        found.update(dict.fromkeys(keys_of(path, ".".join((*classes, node.name))), facts))
    return found


def _last_name(node: ast.expr) -> str:
    node = node.func if isinstance(node, ast.Call) else node
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _kept(function: FunctionNode, nodes: list[ast.AST]) -> set[str]:
    """The names of the long-lived places that a function writes to."""
    kept = {name for n in nodes if isinstance(n, ast.Global) for name in n.names}
    arguments = function.args
    with_defaults = zip(reversed(arguments.args), reversed(arguments.defaults), strict=False)
    lasting = {
        arg.arg for arg, default in with_defaults if isinstance(default, ast.Dict | ast.List)
    }
    local = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    local |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    local -= {"cls", *lasting, *kept}
    # A decorator's wrapper outlives the call, and with it the decorator's own variables.
    wraps = any(isinstance(n, FunctionNode) and n is not function for n in nodes) and any(
        isinstance(n, ast.Return) and isinstance(n.value, ast.Name | ast.Call)
        for n in function.body
    )
    tested = {
        ast.unparse(part)
        for n in nodes
        if isinstance(n, ast.If) and function.name != "__init__"
        for part in _absence_tests(n.test)
    }
    for node in nodes:
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            place = node.value if isinstance(node, ast.Subscript) else node
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _STORING:
            place = node.func.value  # type: ignore[attr-defined]
        else:
            continue
        root = place
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        name = getattr(root, "id", None)
        filled_once = ast.unparse(place) in tested and (name == "self" or wraps)
        if name and (name not in local or filled_once):
            kept.add(_last_name(place) or name)
    return kept


def _absence_tests(test: ast.expr) -> list[ast.expr]:
    """The `x` of `x is None`, `not x` and `key in x`."""
    if isinstance(test, ast.UnaryOp):
        return [test.operand]
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In | ast.NotIn):
        return [test.comparators[0]]
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Is | ast.IsNot):
        return [test.left]
    return []
