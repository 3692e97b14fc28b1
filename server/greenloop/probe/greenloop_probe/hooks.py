"""Asks what the project's own hooks and its plugins do, where that rules out a shortcut."""

from __future__ import annotations

from typing import Any

import pytest

from greenloop_probe.redirect import relative


def project_ends_the_session(config: pytest.Config) -> bool:
    """A fork of a session that has begun never gets to `pytest_sessionfinish`."""
    for each in config.hook.pytest_sessionfinish.get_hookimpls():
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


def _is_pytests(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("_pytest.")
