"""Spares pytest the making of tests that are known, and will not run. Every file is still imported.

Making them is most of the collection of a large suite, above all of a much parametrized one.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import pytest

from greenloop_probe import hooks
from greenloop_probe.selection import Names, family


class Sparing:
    """It deals in families: a test function, with all of its parameters."""

    def __init__(self, job: dict[str, Any], config: pytest.Config, names: Names) -> None:
        self._job, self._config, self._names = job, config, names
        self.spared: list[str] = []  # A function that is gone is never met, and so is not here.
        self._deselected: set[str] = set()

    @functools.cached_property
    def _families(self) -> set[str]:
        return set() if hooks.needs_all_items(self._config) else set(self._job["spare"])

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str, obj: object
    ) -> list[pytest.Item] | None:
        # After a head start, the job is filled in halfway through collection.
        if not self._job["spare"] or isinstance(obj, type) or not callable(obj):
            return None
        test = self._names(f"{collector.nodeid}::{name}")
        if test not in self._families:
            return None
        self.spared.append(test)
        return []

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected.update(family(item.nodeid) for item in items)

    def deselected(self, collected: Sequence[str]) -> list[str]:
        """The families of which the project's own options have left nothing."""
        return list(set(map(self._names, self._deselected)).difference(map(family, collected)))
