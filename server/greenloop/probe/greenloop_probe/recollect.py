"""Collects single files again in a warm process, for tests that are new or have changed."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pytest

from greenloop_probe.redirect import SANDBOX, relative
from greenloop_probe.swap import CannotSwap


class Recollector:
    def __init__(self) -> None:
        self._nodes: dict[str | None, list[pytest.File]] = {}  # By the workspace's path.

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            nodes = self._nodes.setdefault(relative(str(collector.path)), [])
            if collector not in nodes:
                nodes.append(collector)

    def forget(self, paths: Collection[str]) -> None:
        """These files are to be imported again."""
        for path in paths:
            for node in self._nodes.get(path, ()):
                vars(node).pop("_obj", None)

    def collect(self, session: Any, paths: list[str]) -> list[pytest.Item]:
        config, items = session.config, list[pytest.Item]()
        # Older pytests look for a module's fixtures only once.
        seen: set[object] = getattr(session._fixturemanager, "_holderobjseen", set())
        try:
            for path in (each for each in paths if Path(SANDBOX, each).exists()):
                for node in list(self._nodes.get(path) or self._new_nodes(session, path)):
                    seen.discard(vars(node).get("_obj"))
                    items += session.genitems(node)
            config.hook.pytest_collection_modifyitems(session=session, config=config, items=items)
        except Exception as error:  # A plugin need not expect to be asked twice.
            raise CannotSwap(repr(error)) from None
        return items

    def _new_nodes(self, session: Any, path: str) -> list[pytest.File]:
        """A new file takes the place of a neighbour's, and so gets the same fixtures."""
        file = Path(SANDBOX, path)
        for nodes in self._nodes.values():
            if nodes[0].path.parent == file.parent:
                hook, parent = session.gethookproxy(file), nodes[0].parent
                if hook.pytest_ignore_collect(collection_path=file, config=session.config):
                    return []
                return list(hook.pytest_collect_file(file_path=file, parent=parent))
        raise CannotSwap(f"no test beside {path} has been collected")
