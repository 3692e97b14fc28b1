"""The pytest plugin's entry: takes a job before any conftest loads, and settles pytest's options.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from pathlib import Path
from typing import Any

import pytest

from greenloop_probe import channel, swap, zygote
from greenloop_probe.denials import Denials
from greenloop_probe.failures import describe
from greenloop_probe.head_start import HeadStart
from greenloop_probe.hosts import furnish
from greenloop_probe.recorder import Recorder
from greenloop_probe.redirect import module_files, relative
from greenloop_probe.reporter import Reporter, send_denial
from greenloop_probe.touched import MODULE
from greenloop_probe.worker import Worker

# Options that would cut a verdict short, wait for a person, or spend time on unread output.
_OVERRIDES = {
    **dict.fromkeys(("usepdb", "trace", "looponfail"), False),
    **dict.fromkeys(("lf", "failedfirst", "stepwise", "testmon"), False),
    **dict.fromkeys(("showcapture", "color", "code_highlight"), "no"),
    "continue_on_collection_errors": True,
    "maxfail": 0,
}
_NO_COVERAGE = "GREENLOOP_NO_COVERAGE"  # pytest-xdist's workers must know before they get the job.

_job: dict[str, Any] = {}
_recorder: Recorder | None = None
_reporter: Reporter | None = None
_worker: Worker | None = None
_denials = Denials()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Any:
    if channel.inbox >= 0 and not _job:
        _take_job()
        _notice_hits(early_config)
        if _job["stop_before"] and _recorder:
            HeadStart(_job, early_config, _recorder)
        # A selection would miss the threshold, and our tracer needs the place of coverage.py's.
        if not _job["is_whole"] or _job["markers"] or _job["trace"]:
            os.environ[_NO_COVERAGE] = "1"
    if _NO_COVERAGE in os.environ and hasattr(early_config.known_args_namespace, "no_cov"):
        early_config.known_args_namespace.no_cov = True
        args.append("--no-cov")
    outcome = yield
    if outcome.excinfo and type(outcome.excinfo[1]).__name__ == "ConftestImportFailure":
        error = outcome.excinfo[1]
        path = relative(str(error.path)) or ""
        send_denial(path, _denials.take(error))
        channel.send("uncollectable", test=path, failure=describe(error))


def _notice_hits(config: pytest.Config) -> None:
    if _job["probes"]:
        from greenloop_probe.hits import HitReporter  # A save must not wait for this import.

        config.pluginmanager.register(HitReporter(_job["probes"]), "greenloop-hits")


def _take_job() -> None:
    setup = channel.receive() or {}
    if setup.get("libraries"):
        _preload(setup["libraries"])
    fork = bool(setup.get("fork")) and zygote.fork_is_safe()
    loaded = sorted({path for file in module_files().values() if (path := relative(file))})
    channel.send("ready", forks=fork, loaded=loaded)
    _job.update(zygote.next_job(fork))
    sys.path_importer_cache.clear()  # the files may have changed while we waited
    _start_recording(already_loaded=bool(loaded))


def _start_recording(already_loaded: bool) -> None:
    global _recorder
    if _job["record"] or _job["hold"]:
        _recorder = Recorder()
        if _job["trace"]:
            _recorder.trace_lines(_job["trace_files"])
        if already_loaded:  # the project is a pytest plugin, so part of it ran before we looked
            for path, functions in swap.LiveCode().functions.items():
                _recorder.imports.reads.add(path)
                _recorder.arm([function.__code__ for function in functions])
            paths = filter(None, map(relative, module_files().values()))
            _recorder.imports.functions.update(f"{path}::{MODULE}" for path in paths)
        _recorder.switch(_recorder.imports)


def _preload(libraries: list[str]) -> None:
    for name in libraries:
        with contextlib.suppress(BaseException):
            importlib.import_module(name)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Any:
    option = config.option
    given = getattr(config, "workerinput", {}).get("greenloop")
    if given:
        _job.update(given)
        _start_recording(already_loaded=False)
        _notice_hits(config)
    elif _job:
        for name, value in _OVERRIDES.items():
            if hasattr(option, name):
                setattr(option, name, value)
        option.no_summary = not _job["is_whole"]  # Plugins say there why they fail a session.
        if _job["markers"]:
            both = f"({option.markexpr}) and ({_job['markers']})"
            option.markexpr = both if option.markexpr else _job["markers"]
        _job["uses_xdist"] = bool(getattr(option, "numprocesses", 0) or getattr(option, "tx", ()))
        if hasattr(option, "numprocesses") and not _job["spread"]:
            option.numprocesses, option.dist, option.distload, option.tx = 0, "no", False, []
        if "scratch" in _job and getattr(option, "basetemp", "") is None:
            option.basetemp = os.fspath(Path(_job["scratch"]))
    yield


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    global _reporter, _worker
    plugins = config.pluginmanager
    if not _job:
        return
    plugins.register(_denials, "greenloop-denials")
    if not hasattr(config, "workerinput"):
        _reporter = Reporter(config)
        plugins.register(_reporter, "greenloop-reporter")
    if not plugins.has_plugin("dsession") and not _will_spread(config):
        _worker = Worker(_job, config, _recorder, _reporter)
        plugins.register(_worker, "greenloop-worker")
    elif _recorder:
        _recorder.pause()
    if _job["evaluates"]:
        from greenloop_probe.evaluator import Evaluator  # A save must not wait for this import.

        plugins.register(Evaluator(), "greenloop-evaluator")


def report_end(status: int, error: BaseException | None) -> None:
    """This comes after all of pytest, whose very last step can still fail the run."""
    if not _reporter or not _reporter.is_spread:  # Otherwise the workers have told of it.
        send_denial("", _denials.at_the_end(error, has_passed=status == 0))
    if _reporter:
        _reporter.finish(status, _worker.new_imports() if _worker else None)


def pytest_sessionstart(session: pytest.Session) -> None:
    # Only now, because plugins read it as they are configured: pytest-mock then rewords nothing.
    if _job:
        session.config.option.tbstyle = "value"  # the other styles read and parse each frame's file


def _will_spread(config: pytest.Config) -> bool:
    return getattr(config.option, "dist", "no") != "no" and bool(getattr(config.option, "tx", ()))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["greenloop"] = _job
    furnish(node.gateway)
