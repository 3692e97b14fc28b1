"""The pytest plugin's entry: takes a request before any conftest loads, and sets pytest's options.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import gc
import os
import runpy
import sys
from typing import Any

import pytest

from greenloop_probe import channel, probes, zygote
from greenloop_probe.denials import DENIALS, send_denial
from greenloop_probe.failures import describe
from greenloop_probe.hosts import furnish
from greenloop_probe.job import Job, wait_for_a_request
from greenloop_probe.redirect import put_cwd_on_the_path, relative
from greenloop_probe.reporter import Reporter
from greenloop_probe.request import Request
from greenloop_probe.warmth import Warmth
from greenloop_probe.worker import Worker

# Options that would cut a verdict short, wait for a person, or spend time on unread output.
_OVERRIDES = {
    **dict.fromkeys(("usepdb", "trace", "looponfail"), False),
    **dict.fromkeys(("lf", "failedfirst", "stepwise", "testmon"), False),
    **dict.fromkeys(("showcapture", "color", "code_highlight"), "no"),
    "continue_on_collection_errors": True,
    "maxfail": 0,
}
_NO_COVERAGE = "GREENLOOP_NO_COVERAGE"  # pytest-xdist's workers must know before any request.

_request = Request({})
_job: Job | None = None
_warmth: Warmth | None = None
_reporter: Reporter | None = None
if probes.PLAN in os.environ:
    probes.keep_rewritten_bytecode_apart()


def run(runner: str) -> None:
    """As `python -m pytest` does."""
    put_cwd_on_the_path()
    sys.argv[1:1] = ["-p", __name__]
    runpy.run_module(runner, run_name="__main__", alter_sys=True)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Any:
    if channel.inbox >= 0 and not _request.kind:
        _begin(request := wait_for_a_request())
        if request.kind != "WholeSuite" or request.markers:  # It would miss the threshold.
            os.environ[_NO_COVERAGE] = "1"
    if _NO_COVERAGE in os.environ and hasattr(early_config.known_args_namespace, "no_cov"):
        early_config.known_args_namespace.no_cov = True
        args.append("--no-cov")
    outcome = yield
    if outcome.excinfo and type(outcome.excinfo[1]).__name__ == "ConftestImportFailure":
        error = outcome.excinfo[1]
        path = relative(str(error.path)) or ""
        send_denial(path, DENIALS.take(error))
        channel.send("uncollectable", test=path, failure=describe(error))


def _begin(request: Request) -> None:
    global _request, _job, _warmth
    _request, _job = request, Job(request)
    if request.kind == "WarmUp":
        _warmth = Warmth(_job)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Any:
    option = config.option
    if given := getattr(config, "workerinput", {}).get("greenloop"):
        _begin(Request(given))
        zygote.take_own_databases("worker")
    elif _request.kind:
        for name, value in _OVERRIDES.items():
            if hasattr(option, name):
                setattr(option, name, value)
        is_whole, markers = _request.kind == "WholeSuite", _request.markers
        option.no_summary = not is_whole  # Plugins say there why they fail a session.
        if markers:
            option.markexpr = f"({option.markexpr}) and ({markers})" if option.markexpr else markers
        if hasattr(option, "numprocesses") and not is_whole:
            option.numprocesses, option.dist, option.distload, option.tx = 0, "no", False, []
        if _request.scratch and getattr(option, "basetemp", "") is None:
            option.basetemp = os.path.join(_request.scratch, "pytest")
    yield


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    global _reporter
    plugins = config.pluginmanager
    if not _job:
        return
    if not hasattr(config, "workerinput"):
        _reporter = Reporter(config)
        plugins.register(_reporter, "greenloop-reporter")
    if not plugins.has_plugin("dsession") and not _will_spread(config):
        plugins.register(Worker(_job, _warmth, config), "greenloop-worker")


def report_end(status: int, error: BaseException | None) -> None:
    """This comes after all of pytest, whose very last step can still fail the run."""
    if not _reporter or not _reporter.is_spread:  # Otherwise the workers have told of it.
        send_denial("", DENIALS.at_the_end(error, has_passed=status == 0))
    if _reporter:
        _reporter.finish(status)


@pytest.hookimpl(tryfirst=True)
def pytest_unconfigure() -> None:
    """pytest is about to collect all garbage, for warnings that only a whole run reports."""
    if _request.kind and _request.kind != "WholeSuite":
        gc.freeze()


def pytest_sessionstart(session: pytest.Session) -> None:
    # Only now, because plugins read it as they are configured: pytest-mock then rewords nothing.
    if _request.kind:
        session.config.option.tbstyle = "value"  # The other styles parse each frame's file.


def _will_spread(config: pytest.Config) -> bool:
    return getattr(config.option, "dist", "no") != "no" and bool(getattr(config.option, "tx", ()))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["greenloop"] = vars(_request)
    furnish(node.gateway)
