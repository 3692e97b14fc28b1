"""Runs pytest up to the moment that it would load one file, and forks there for each job.

All that was imported before that moment is as it would be in a new process, whatever the file says.
"""

from __future__ import annotations

import os
import sys
from typing import Any

import pytest

from greenloop_probe import channel, forks, hooks, zygote
from greenloop_probe.recorder import Recorder
from greenloop_probe.redirect import SandboxFinder, module_files, relative


class HeadStart:
    def __init__(self, job: dict[str, Any], config: pytest.Config, recorder: Recorder) -> None:
        self._job, self._config, self._recorder = job, config, recorder
        SandboxFinder.on_found = self._before_loading
        config.pluginmanager.register(self, "greenloop-head-start")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        """pytest finds the modules of tests by itself."""
        self._before_loading(str(collector.path))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self) -> None:
        self._before_loading(None)

    def _before_loading(self, file: str | None) -> None:
        """With None, collection has ended without that file."""
        if not self._job["stop_before"] or (file and relative(file) != self._job["stop_before"]):
            return
        SandboxFinder.on_found = None
        recorder = self._recorder
        recorder.pause()
        modules = filter(None, map(relative, module_files().values()))
        loaded = [*modules, *recorder.imports.reads]
        can_fork = self._can_fork()
        channel.send("stopped", forks=can_fork, loaded=loaded)
        if not can_fork:
            zygote.next_job(fork=False)  # None will come.
            os._exit(0)
        self._job.update(zygote.next_job(fork=True))
        sys.path_importer_cache.clear()
        forks.take_own_files(self._config, self._job["scratch"])
        if not self._job["skips_imports"]:
            recorder.switch(recorder.imports)

    def _can_fork(self) -> bool:
        surroundings = self._recorder.surroundings
        if surroundings.has_left_files() or surroundings.holds_shared_objects():
            return False
        if self._recorder.imports.opaque or hooks.project_implements(self._config, hooks.SESSION):
            return False
        return zygote.fork_is_safe()
