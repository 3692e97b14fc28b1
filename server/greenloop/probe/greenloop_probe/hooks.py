"""Asks what the project's own hooks and its plugins do, where that rules out a shortcut."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Sequence
from typing import Any

import pytest

from greenloop_probe.redirect import relative

SESSION = ("pytest_sessionfinish",)  # A fork of a session that has begun never gets to this.
# These run after collection, and outside any test's own phases.
BETWEEN_TESTS = (
    "pytest_collection_finish",
    "pytest_runtestloop",
    "pytest_runtest_protocol",
    "pytest_runtest_logreport",
    "pytest_runtest_logfinish",
    "pytest_runtest_makereport",
    "pytest_report_teststatus",
    "pytest_terminal_summary",
    "pytest_sessionfinish",
    "pytest_unconfigure",
)
_RELATING_MARKS = frozenset(("order", "run", "dependency", "depends"))  # They name other tests.


def project_implements(config: pytest.Config, names: Sequence[str]) -> bool:
    for name in names:
        for each in getattr(config.hook, name).get_hookimpls():
            code = getattr(each.function, "__code__", None)
            if code and relative(code.co_filename):
                return True
    return False


def plugins_order(session: pytest.Session) -> bool:
    """Whether a plugin cares in which order the tests run: shown them reversed, it moves some."""
    name, config = "pytest_collection_modifyitems", session.config
    implementations = getattr(config.hook, name).get_hookimpls()
    own = [each.plugin for each in implementations if _is_pytests(each.function)]
    if len(own) == len(implementations):
        return False
    reversed_items = session.items[::-1]
    shown = list(reversed_items)
    try:
        hook = config.pluginmanager.subset_hook_caller(name, own)
        hook(session=session, config=config, items=shown)
    except Exception:
        return True
    kept = set(map(id, shown))
    return shown != [item for item in reversed_items if id(item) in kept]


def needs_all_items(config: pytest.Config) -> bool:
    """Whether pytest or a plugin would miss a test that was never made, even if it does not run."""
    names_tests = any("::" in str(each) for each in config.args)
    marks = (re.split(r"\W", line)[0] for line in config.getini("markers"))
    return names_tests or hasattr(config, "_syrupy") or not _RELATING_MARKS.isdisjoint(marks)


def warnings_are_errors(config: pytest.Config) -> bool:
    asked = [*config.getini("filterwarnings"), *(config.option.pythonwarnings or ())]
    return any(each.startswith("error") for each in (*asked, *sys.warnoptions))


def is_judged_at_its_end(config: pytest.Config) -> bool:
    """Whether a session can fail although every test passes, coverage aside."""
    has_a_hook = project_implements(config, SESSION)
    return has_a_hook or warnings_are_errors(config) or hasattr(config, "_syrupy")


def has_coverage_threshold(config: pytest.Config) -> bool:
    """Whether pytest-cov would fail a whole run for too little coverage, even if it is off now."""
    option = config.option
    if not getattr(option, "cov_source", None):
        return False
    if option.cov_fail_under is not None:
        return bool(option.cov_fail_under)
    try:
        coverage = importlib.import_module("coverage").Coverage(config_file=option.cov_config)
        return bool(coverage.get_option("report:fail_under"))
    except Exception:  # A whole run will say what is wrong with its settings.
        return True


def _is_pytests(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("_pytest.")
