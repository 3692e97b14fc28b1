"""Notices which of the workspace's files the project reads."""

from __future__ import annotations

import functools
import os
import sys
from types import FrameType
from typing import Any, Callable

from greenloop_probe.probes import plan
from greenloop_probe.redirect import relative

_OPENS, _LISTINGS = ("open", "sqlite3.connect"), ("os.listdir", "os.scandir")
_OF_TOOLS = ("__pycache__", ".hypothesis")
# Reading a source file to import it, or to word a warning, makes nothing depend on its text.
_LOADERS = frozenset(("_rewrite_test", "_formatwarnmsg_impl", "_formatwarnmsg", "_fill_cache"))
_RUNNERS = ("_pytest.", "unittest.loader")
_IMPORTERS = ("get_code", "exec_module", "_load")  # Others who call `get_data` want the text.
_TEMPLATE_ENGINES: dict[str, tuple[str, str, Callable[[Any], object]]] = {
    "jinja2.environment": ("Environment", "_load_template", lambda each: each.filename),
    "django.template.loaders.cached": ("Loader", "get_template", lambda each: each.origin.name),
}


class Reads:
    """A folder that is listed is noted with a slash at its end."""

    def __init__(self) -> None:
        self.noted: set[str] = set()
        self._engines = dict(_TEMPLATE_ENGINES)  # Those that have yet to be imported.
        if plan["footprints"] or plan["reads"]:
            on_audit((*_OPENS, *_LISTINGS), self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        name = _path_of(arguments[0])
        if name is None or any(each in name for each in _OF_TOOLS):
            return
        if event in _LISTINGS:
            name += "/"
        is_wanted = name in plan["reads"] or (plan["footprints"] and not name.endswith(".py"))
        if is_wanted and is_for_the_project(sys._getframe(1)):
            self.noted.add(name)

    def notice_templates(self) -> None:
        """An engine opens a template once, so we ask it which ones it hands out."""
        for module, (owner, method, file_of) in list(self._engines.items()):
            engine = getattr(sys.modules.get(module), owner, None)
            if hasattr(engine, method):
                del self._engines[module]
                setattr(engine, method, self._noticing(getattr(engine, method), file_of))

    def _noticing(self, load: Callable[..., Any], file_of: Callable[[Any], object]) -> Any:
        @functools.wraps(load)
        def noticing(*arguments: Any, **options: Any) -> Any:
            template = load(*arguments, **options)
            path = _path_of(file_of(template))
            if path and (plan["footprints"] or path in plan["reads"]):
                self.noted.add(path)
            return template

        return noticing


def on_audit(events: tuple[str, ...], hear: Callable[[str, tuple[Any, ...]], None]) -> None:
    """Python audits a great deal, and a plain function passes over the rest most quickly."""
    wanted = frozenset(events)
    sys.addaudithook(lambda event, values: hear(event, values) if event in wanted else None)


def _path_of(given: Any) -> str | None:
    try:
        return relative(os.path.abspath(os.fsdecode(given)))
    except Exception:  # It is a descriptor, or the test has patched `os`.
        return None


def is_for_the_project(frame: FrameType | None) -> bool:
    """Whether the project asked for what this frame does. pytest reads files for its own ends."""
    while frame is not None:
        code, caller = frame.f_code, frame.f_back
        if code.co_name == "call_fixture_func":  # A plugin's fixture may read the migrations.
            return True
        if code.co_name in _LOADERS or frame.f_globals.get("__name__", "").startswith(_RUNNERS):
            return False
        if relative(code.co_filename):
            return True
        if code.co_name == "get_data" and caller and caller.f_code.co_name in _IMPORTERS:
            return False
        frame = caller
    return True
