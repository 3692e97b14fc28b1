"""What the probe needs of a test runner. An item is whatever that takes for one test."""

from __future__ import annotations

from collections.abc import Collection
from types import ModuleType
from typing import Any, Protocol


class Suite(Protocol):
    config: Any  # pytest's, with which assertions are rewritten.

    def name_of(self, item: Any) -> str: ...

    def collect(self, paths: list[str]) -> list[Any]:
        """These files' tests, anew. It raises `CannotSwap` if only a new process can tell."""

    def run(self, item: Any, following: Any) -> bool:
        """Runs a test that may have run before, reports it, and says whether it has failed."""

    def tear_down(self) -> None:
        """All that was not set up ahead."""

    def modules_with_fixtures(self) -> Collection[str]:
        """The names of those on whose functions the runner has a hold."""

    def forget(self, paths: Collection[str], names: Collection[str]) -> None:
        """Undoes the fixtures that have used these files' code, or these global names."""

    # The rest report nothing. They are for evaluating examples among a test's fixtures.

    def enter(self, item: Any) -> bool: ...

    def leave(self, item: Any, following: Any) -> None: ...

    def passes(self, item: Any) -> bool:
        """For an item that has been entered."""

    def surroundings_of(self, item: Any) -> tuple[ModuleType | None, dict[str, Any], object]:
        """Its module, its fixtures' values, and its `self`."""
