"""Keeps a process that has collected, and maybe set up, and brings it up to each later edit."""

from __future__ import annotations

import time
from typing import Any

from greenloop_probe import channel, frameworks, swap, zygote
from greenloop_probe.catalogue import Catalogue
from greenloop_probe.forks import SharedState
from greenloop_probe.job import Job
from greenloop_probe.redefine import redefine
from greenloop_probe.redirect import project_modules
from greenloop_probe.reimport import Imports
from greenloop_probe.suite import Suite

_clock = time.perf_counter  # Tests freeze time.


class Warmth:
    """It must be made before any of the project is imported."""

    def __init__(self, job: Job) -> None:
        self._job, self._request = job, job.request
        self._shared, self._imports = SharedState(), Imports()
        self.may_set_up = job.request.fixtures is not None
        self._began = 0.0
        self.is_forked = False

    def announce(self, catalogue: Catalogue, files: list[str] | None) -> None:
        self._began = _clock()
        frameworks.warm_up()
        self._job.announce(catalogue.ids, files)
        self._shared.notice_programs()

    def can_be_forked(self) -> bool:
        if not (self._request.may_fork and zygote.fork_is_safe()):
            return False
        if self._job.was_set_up_ahead:
            frameworks.close_connections()
        elif self._request.is_for_trials:
            return True
        return self._shared.can_be_copied(may_restore=self.may_set_up)

    def declare(self, may_fork: bool = True) -> bool:
        """Tells the server that all is ready. Returns whether requests must be taken in turns."""
        self.is_forked = (may_fork or self._request.is_for_trials) and self.can_be_forked()
        self._imports.stop_watching()
        self._shared.stop_watching()
        channel.send(
            "prepared",
            imports=self._job.take_imports(),
            modules=list(project_modules().values()),
            forkable=self.is_forked,
            leaves_files=self._job.was_set_up_ahead or self._shared.has_left_files(),
            seconds=_clock() - self._began,
        )
        return self._request.is_for_trials and not self.is_forked

    def stay(self, suite: Suite, catalogue: Catalogue) -> None:
        """Returns in a process that has a request, and the code that goes with it."""
        job, live, loaded = self._job, swap.LiveCode(), set(project_modules().values())
        catalogue.prepare()
        restore = self._shared.keep() if self.is_forked and self.may_set_up else None
        forks_ahead = not self._request.is_for_trials
        job.begin(zygote.next_request(self.is_forked, forks_ahead, restore))
        edits: list[dict[str, Any]] = job.request.swaps
        try:
            anew = [edit["path"] for edit in edits if edit["reimports"]]
            for edit in edits:
                is_live = edit["path"] in loaded or edit["path"] in live.functions
                if is_live and not edit["reimports"] and not _takes(edit, live, suite):
                    anew.append(edit["path"])
            outdated = self._imports.import_again(anew, suite, catalogue) if anew else set()
            outdated.update(edit["path"] for edit in edits if edit["changes_tests"])
            _collect_again(outdated, job.request.tests or [], suite, catalogue)
        except Exception as reason:
            channel.refuse(reason)
        if job.recorder:
            job.recorder.take()  # What the new definitions have run is not the first test's.


def _collect_again(outdated: set[str], wanted: list[str], suite: Suite, known: Catalogue) -> None:
    named = {test.partition("::")[0] for test in wanted}
    if "." in named:
        named = set(filter(known.has, outdated))
    if files := sorted(path for path in named if path in outdated or not known.has(path)):
        tests = known.replace_files(files, suite.collect(files))
        channel.send("collected", tests=tests, files=files)


def _takes(edit: dict[str, Any], live: swap.LiveCode, suite: Suite) -> bool:
    """False if the module must be imported again, as when a metaclass has seen its members."""
    try:
        swap.swap(edit, live, suite.config)
        redefine(edit, live.suspended, suite.config)
    except Exception:
        if not edit["may_reimport"]:
            raise
        return False
    return True
