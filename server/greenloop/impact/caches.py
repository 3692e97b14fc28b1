"""Follows a change through caches: a test can depend on a function that only another test ran."""

import contextlib
import functools
import threading
from collections import defaultdict
from collections.abc import Iterable, Set
from pathlib import Path
from typing import Any

from greenloop.impact.dependency_map import DependencyMap
from greenloop.impact.references import CACHING, INNER, Facts, compact, read_facts, spellings
from greenloop.runner.ids import file_of
from greenloop.runner.inputs import input_and_taker
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import load_json, save_json
from greenloop.workspace.text import source_of

FORMAT = 4


class CacheGraph:
    """Reads each file once for each version of it, and keeps what it learned across restarts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()  # a cancelled caller's thread may still be at work
        self._stored: dict[str, Any] | None = None
        self._versions: dict[str, str] = {}
        self._facts: dict[str, dict[str, Facts]] = {}
        self._users: dict[str, set[str]] = defaultdict(set)  # the functions and aliases, by name
        self._keepers: dict[str, set[str]] = defaultdict(set)  # by their name, or their class's

    def learn(self, snapshot: Snapshot, paths: Set[str]) -> None:
        """Slow the first time, so it is called off the event loop."""
        with self._lock:
            self._learn(snapshot, paths)

    def _learn(self, snapshot: Snapshot, paths: Set[str]) -> None:
        first, news = self._stored is None, False
        if self._stored is None:
            self._stored = load_json(self._path)
        for path in paths:
            entry = snapshot.entries.get(path)
            if entry is None or not path.endswith(".py") or self._versions.get(path) == entry.ref:
                continue
            facts = _restored(self._stored.pop(path, None), entry.ref)
            if facts is None:
                facts, news = read_facts(path, source_of(snapshot.read(path))), True
            self._index(path, facts)
            self._versions[path] = entry.ref
        if first and news:
            dumped = {
                path: [FORMAT, self._versions[path], {k: _row(f) for k, f in facts.items()}]
                for path, facts in self._facts.items()
            }
            save_json(self._path, dumped)

    def _index(self, path: str, facts: dict[str, Facts]) -> None:
        """Earlier versions' entries stay, since the map may have been recorded on those."""
        self._facts[path] = facts
        for key, each in facts.items():
            for name in each.uses:
                self._users[name].add(key)
            if each.kept:
                for name in each.names:
                    self._keepers[name].add(key)

    def dependants(self, recorded: DependencyMap, changed: set[str]) -> set[str]:
        """Walks up from the changed functions, by the calls that can have happened, to a cache.

        Each step carries its witnesses: the tests in which the change can have reached that
        function. A whole chain of calls lies within one test, so they only dwindle, until a cache
        hands the result on to other tests. Calls are matched by name, which errs towards more; but
        no cache can have hidden a function from a test that came before its first run.
        """
        # Python before 3.11 does not say whose inner function ran, so there the outer stands in.
        tells_inner = functools.cache(lambda: any(key.endswith(INNER) for key in recorded.names))

        def ran(key: str) -> Set[str]:
            known = key if not key.endswith(INNER) or tells_inner() else key.removesuffix(INNER)
            now, once = recorded.users_of(known), recorded.former_users_of(known)
            return now | once if once else now

        def runners(keys: Iterable[str]) -> set[str]:
            return set().union(*map(ran, keys))

        tests: set[str] = set()
        reached: dict[str, set[str]] = defaultdict(set)
        pending: dict[str, set[str]] = {}
        origins = set()
        for origin, function in map(input_and_taker, changed):
            # A function that reads files has changed only in the tests where it read this one.
            pending.setdefault(function, set()).update(ran(origin) & ran(function))
            origins.add(origin)

        def reach(keys: Iterable[str], witnesses: set[str] | None) -> None:
            for key in keys:
                candidates = ran(key) if witnesses is None else ran(key) & witnesses
                if new := candidates - reached[key]:
                    pending.setdefault(key, set()).update(new)

        while pending:
            key = next(iter(pending))
            witnesses, facts = pending.pop(key), self._facts_of(key)
            if not witnesses:
                continue
            is_new = not reached[key]
            reached[key] |= witnesses
            callers, behind_a_cache = self._users_of(facts.names, self._is_cached(facts))
            reach([*callers, key.removesuffix(INNER)], witnesses)
            # A hit never enters the function, so its callers stand for it.
            served = behind_a_cache if is_new else set()
            if is_new and facts.kept:
                served |= {key, *self._readers(key)}
            for keeper in (k for name in facts.uses for k in self._keepers.get(name, ())):
                handed = self._facts_of(keeper).keeps_arguments
                if handed and not witnesses.isdisjoint(ran(keeper)):
                    served |= {key, keeper, *self._readers(keeper)}
            tests |= runners(served)
            reach(served, None)
        known = tests & recorded.tests
        return {test for test in known if recorded[test].came_after(origins)}

    def _facts_of(self, key: str) -> Facts:
        return self._facts.get(file_of(key), {}).get(key) or Facts()

    def _is_cached(self, facts: Facts) -> bool:
        return any(CACHING.search(name) or name in self._keepers for name in facts.wrappers)

    def _users_of(self, names: Iterable[str], cached: bool = False) -> tuple[set[str], set[str]]:
        """The functions that use these names, also by aliases: directly, and through a cache."""
        found: tuple[set[str], set[str]] = set(), set()
        queue = [(name, cached) for name in names]
        seen = set(queue)
        for name, behind in queue:
            for user in self._users.get(name, ()):
                if "::=" not in user:
                    found[behind].add(user)
                    continue
                alias = self._facts_of(user)
                steps = {(each, behind or self._is_cached(alias)) for each in alias.names} - seen
                seen |= steps
                queue += steps
        return found

    def _readers(self, keeper: str) -> set[str]:
        """The functions beside a keeper that name one of its places."""
        names = (name for place in self._facts_of(keeper).kept for name in spellings(place))
        users = (each for name in names for each in self._users.get(name, ()))
        return {each for each in users if file_of(each) == file_of(keeper)}


def _row(facts: Facts) -> list[object]:
    return [[*facts.names], [*facts.uses], [*facts.kept], [*facts.wrappers], facts.keeps_arguments]


def _facts(names: Any, uses: Any, kept: Any, wrappers: Any, keeps_arguments: bool) -> Facts:
    return Facts(compact(names), compact(uses), compact(kept), compact(wrappers), keeps_arguments)


def _restored(stored: Any, version: str) -> dict[str, Facts] | None:
    with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
        if stored[:2] == [FORMAT, version]:
            return {key: _facts(*row) for key, row in stored[2].items()}
    return None
