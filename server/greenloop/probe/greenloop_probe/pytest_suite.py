"""A `Suite` of pytest's. This is where we reach into its private parts."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import pytest
from _pytest.runner import call_and_report

from greenloop_probe.catalogue import Names
from greenloop_probe.fixtures import Fixtures
from greenloop_probe.redirect import SANDBOX, relative
from greenloop_probe.swap import CannotSwap


class PytestSuite:
    """It is a plugin too, so that it knows each file's nodes and can collect them again."""

    def __init__(self, session: Any, fixtures: Fixtures) -> None:
        self._session, self._fixtures = session, fixtures
        self.config, self._names = session.config, Names(session.config.rootpath)
        self._nodes: dict[str | None, list[pytest.File]] = {}  # By the workspace's path.

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            nodes = self._nodes.setdefault(relative(str(collector.path)), [])
            if collector not in nodes:
                nodes.append(collector)

    def name_of(self, item: Any) -> str:
        return self._names(item.nodeid)

    def collect(self, paths: list[str]) -> list[Any]:
        session, config, items = self._session, self.config, list[pytest.Item]()
        # Older pytests look for a module's fixtures only once.
        seen: set[object] = getattr(session._fixturemanager, "_holderobjseen", set())
        try:
            for path in (each for each in paths if Path(SANDBOX, each).exists()):
                for node in list(self._nodes.get(path) or self._new_nodes(Path(SANDBOX, path))):
                    seen.discard(vars(node).get("_obj"))
                    items += session.genitems(node)
            config.hook.pytest_collection_modifyitems(session=session, config=config, items=items)
        except Exception as error:  # A plugin need not expect to be asked twice.
            raise CannotSwap(repr(error)) from None
        return items

    def _new_nodes(self, file: Path) -> list[pytest.File]:
        """A new file takes the place of a neighbour's, and so gets the same fixtures."""
        for neighbour, *_ in self._nodes.values():
            if neighbour.path.parent == file.parent:
                hook = self._session.gethookproxy(file)
                if hook.pytest_ignore_collect(collection_path=file, config=self.config):
                    return []
                return list(hook.pytest_collect_file(file_path=file, parent=neighbour.parent))
        raise CannotSwap(f"no test beside {file} has been collected")

    def run(self, item: Any, following: Any) -> bool:
        """pytest means to run a test once, and keeps its fixtures, its output and its instance."""
        item._report_sections.clear()
        if vars(item).pop("_instance", None) is not None:
            item._obj = None
        if hasattr(item, "_initrequest"):
            item._initrequest()
        if hasattr(item, "dtest"):  # A doctest's globals are emptied as it ends.
            names = item.dtest.globs
            names.update(vars(item).setdefault("_greenloop_globs", dict(names)))
        self._session.testsfailed = 0
        self.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        return bool(self._session.testsfailed)

    def tear_down(self) -> None:
        self._fixtures.spare()
        self._session._setupstate.teardown_exact(None)

    def modules_with_fixtures(self) -> Collection[str]:
        """A conftest may have imported its fixtures from another module."""
        plugins = self.config.pluginmanager.get_plugins()
        modules = [each for each in plugins if type(each) is ModuleType]
        fixtures = (
            each for module in modules for each in vars(module).values() if _is_a_fixture(each)
        )
        return {each.__name__ for each in modules} | {each.__module__ for each in fixtures}

    def forget(self, paths: Collection[str], names: Collection[str]) -> None:
        self._fixtures.forget(paths, names)
        for node in (node for path in paths for node in self._nodes.get(path, ())):
            vars(node).pop("_obj", None)  # Its module.

    def take_own_files(self, scratch: str) -> None:
        """Forks would otherwise share pytest's capture files and its numbered temporary folders."""
        manager = self.config.pluginmanager.getplugin("capturemanager")
        capture = getattr(manager, "_global_capturing", None)
        for stream in ("out", "err"):
            shared = getattr(getattr(capture, stream, None), "tmpfile", None)
            if shared is not None and hasattr(getattr(capture, stream), "targetfd"):
                with tempfile.TemporaryFile() as own:
                    os.dup2(own.fileno(), shared.fileno())
        if factory := getattr(self.config, "_tmp_path_factory", None):
            factory._basetemp, factory._given_basetemp = None, Path(scratch)

    def enter(self, item: Any) -> bool:
        return call_and_report(item, "setup", log=False).passed

    def leave(self, item: Any, following: Any) -> None:
        call_and_report(item, "teardown", log=False, nextitem=following and following.parent)
        if hasattr(item, "_initrequest"):
            item._initrequest()

    def passes(self, item: Any) -> bool:
        return call_and_report(item, "call", log=False).passed

    def surroundings_of(self, item: Any) -> tuple[ModuleType | None, dict[str, Any], object]:
        instance = getattr(item, "_testcase", None) or getattr(item, "instance", None)
        return getattr(item, "module", None), dict(getattr(item, "funcargs", None) or {}), instance


def _is_a_fixture(value: object) -> bool:
    """It wakes no lazy object. Before pytest 8.4, a fixture was a function with a mark."""
    if type(value) is FunctionType:
        return hasattr(value, "_pytestfixturefunction")
    return type(value).__name__ == "FixtureFunctionDefinition"
