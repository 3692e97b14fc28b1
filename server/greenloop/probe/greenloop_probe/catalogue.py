"""Test ids as the workspace spells them, and choosing tests by them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Callable

from greenloop_probe.redirect import ORIGIN, SANDBOX

_SANDBOX_IN_AN_ID = SANDBOX.encode("unicode_escape").decode()
_ORIGIN_IN_AN_ID = ORIGIN.encode("unicode_escape").decode()


class Names:
    """pytest's ids are relative to its rootdir; ours are relative to the workspace."""

    def __init__(self, rootdir: os.PathLike[str]) -> None:
        prefix = os.path.relpath(rootdir, SANDBOX).replace(os.sep, "/")
        self._prefix = "" if prefix == "." or prefix.startswith("..") else prefix + "/"
        # pytest's settings may lie above the workspace.
        below = os.path.relpath(SANDBOX, rootdir).replace(os.sep, "/")
        self._surplus = below + "/" if prefix.startswith("..") else ""

    def __call__(self, nodeid: str) -> str:
        # A parameter may hold a path, which must not differ from one sandbox to the next.
        name = nodeid.replace(_SANDBOX_IN_AN_ID, _ORIGIN_IN_AN_ID) if SANDBOX else nodeid
        name = self._prefix + name.removeprefix(self._surplus)
        return name.encode("utf-8", "backslashreplace").decode()


def family(test: str) -> str:
    """The id without its parameters. A path may hold brackets, and parameters may hold `::`."""
    path, separator, rest = test.partition("::")
    return path + separator + rest.partition("[")[0]


def holders_of(test: str) -> list[str]:
    """Its file, its classes and its function."""
    return list(accumulate(family(test).split("::"), "{}::{}".format))


class Catalogue:
    def __init__(self, items: Sequence[Any], name_of: Callable[[Any], str]) -> None:
        self._items, self._name_of = list(items), name_of
        self.ids = list(map(name_of, items))
        self._exact: dict[str, list[int]] = {}
        self._within: dict[str, list[int]] = {}

    def prepare(self) -> None:
        """Makes the index, which a whole run does without. Forks share the one that they find."""
        if not self._exact:
            self._index(0)

    def _index(self, start: int) -> None:
        for index in range(start, len(self.ids)):
            test = self.ids[index]
            self._exact.setdefault(test, []).append(index)
            for holder in holders_of(test):
                self._within.setdefault(holder, []).append(index)

    def has(self, path: str) -> bool:
        return path in self._within

    def replace_files(self, paths: Sequence[str], items: Sequence[Any]) -> list[str]:
        """These files now hold these tests. Returns their ids."""
        for path in paths:
            for index in self._within.pop(path, ()):
                self._items[index] = None
                self._exact.pop(self.ids[index], None)
                for holder in holders_of(self.ids[index]):
                    self._within.pop(holder, None)
        start = len(self.ids)
        self._items += items
        self.ids += map(self._name_of, items)
        self._index(start)
        return self.ids[start:]

    def choose(self, wanted: list[str] | None, done: Sequence[str], first: int) -> list[Any]:
        """The first few keep the order in which they were named; the rest keep the runner's.

        A name may be a test, a function, a class or a file. A test that is not there stands for
        all of its function's parameters, because some ids differ from run to run.
        """
        if wanted is None or "." in wanted:
            order = [index for index, item in enumerate(self._items) if item is not None]
        else:
            self.prepare()
            found = [self._exact.get(w) or self._within.get(family(w), []) for w in wanted]
            order = [index for each in found[:first] for index in each]
            order += sorted(index for each in found[first:] for index in each)
        skipped = set(done)
        return [self._items[i] for i in dict.fromkeys(order) if self.ids[i] not in skipped]
