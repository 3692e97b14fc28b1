"""Puts the adapters in place, makes chance the same on both sides, and hears what is left."""

from __future__ import annotations

import contextlib
import os
import random
import sys
from importlib.machinery import SourceFileLoader
from typing import Any, Callable

from greenloop_probe.effects import databases, web
from greenloop_probe.effects.record import RECORD, as_text, listen
from greenloop_probe.observation import plain
from greenloop_probe.probes import HITS
from greenloop_probe.reads import is_for_the_project

_MOST_CALLS, _MOST_FILES, _WARNING = 60, 20, 30
_NOT_OUTPUT = (".pyc", ".log", ".lock", ".hypothesis", "__pycache__", os.devnull)
_open = open  # Tests patch it.


def _adapt_logging(logging: Any) -> None:
    def before(_: Any, record: Any) -> None:
        if record.levelno >= _WARNING and record.name not in ("django.request", "asyncio"):
            RECORD.note("log", record.levelname, as_text(record.getMessage()))

    listen(logging.Logger, "callHandlers", before=before)


def _adapt_warnings(warnings: Any) -> None:
    def before(warning: Any) -> None:
        # Some come when the garbage is collected, and some only while a module is compiled.
        if warning.category not in (ResourceWarning, SyntaxWarning):
            RECORD.note("warning", warning.category.__name__, as_text(str(warning.message)))

    listen(warnings, "_showwarnmsg", before=before)


_ADAPTERS: dict[str, Callable[[Any], None]] = {
    "django.core.handlers.base": web.adapt_django,
    "flask.app": web.adapt_flask,
    "starlette.applications": web.adapt_starlette,
    "django.core.mail.backends.locmem": web.adapt_djangos_mail,
    "flask_mail": web.adapt_flasks_mail,
    "smtplib": web.adapt_smtplib,
    "requests.sessions": web.adapt_requests,
    "urllib.request": web.adapt_urllib,
    **dict.fromkeys(("httpx", "httpx2"), web.adapt_httpx),
    **dict.fromkeys(("sqlite3", "sqlite3.dbapi2"), databases.adapt_sqlite),
    "psycopg": databases.adapt_psycopg,
    "psycopg2": databases.adapt_psycopg2,
    "asyncpg": databases.adapt_asyncpg,
    "pymysql.cursors": databases.adapt_pymysql,
    "logging": _adapt_logging,
    "warnings": _adapt_warnings,
}


def _adapt(name: str) -> None:
    if name in sys.modules and name in _ADAPTERS:
        with contextlib.suppress(Exception):  # It is of a version that we do not know.
            _ADAPTERS.pop(name)(sys.modules[name])


class Effects:
    unheard = RECORD.unheard

    def __init__(self, seed: int) -> None:
        self._seed, self._tests = seed, 0
        self._files: dict[str, None] = {}
        self._calls: dict[str, int] = {}
        self._open_calls: dict[int, tuple[str, int]] = {}  # By the frame's id.
        for name in list(_ADAPTERS):
            _adapt(name)
        execute = SourceFileLoader.exec_module

        def execute_and_adapt(loader: Any, module: Any) -> None:
            execute(loader, module)
            _adapt(module.__name__)

        SourceFileLoader.exec_module = execute_and_adapt  # type: ignore[method-assign, assignment]
        sys.addaudithook(lambda event, values: self._opening(*values) if event == "open" else None)
        vars(HITS).update(entered=self._entered, returned=self._returned)
        self._chance = random.Random()
        os.urandom = vars(random)["_urandom"] = self._chance.randbytes
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._chance.seed)
        self._draw_alike()

    def _draw_alike(self) -> None:
        """Both sides then make the same tokens and ids, so that little differs by chance."""
        seed = f"{self._seed} {self._tests}"
        random.seed(seed)
        self._chance.seed(f"bytes {seed}")
        for module, name in (("faker.generator", "random"), ("factory.random", "randgen")):
            if generator := getattr(sys.modules.get(module), name, None):
                generator.seed(f"{module} {seed}")

    def begin_test(self) -> None:
        self._tests += 1
        self._draw_alike()
        self._files, self._calls, self._open_calls = {}, {}, {}
        RECORD.take()

    def end_test(self) -> str:
        for path in list(self._files)[:_MOST_FILES]:
            with RECORD.unheard(), contextlib.suppress(OSError), _open(path, "rb") as file:
                RECORD.note("file", os.path.basename(path), as_text(file.read(1 << 20)))
        return RECORD.take()

    def _opening(self, path: Any, mode: object, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_RDWR) and not RECORD.is_deaf and not isinstance(path, int):
            with contextlib.suppress(Exception):
                name = os.path.abspath(os.fsdecode(path))
                is_output = not any(each in name for each in _NOT_OUTPUT)
                if is_output and is_for_the_project(sys._getframe(2)):
                    self._files[name] = None

    def _entered(self, function: str, arguments: dict[str, object]) -> None:
        self._calls[function] = number = self._calls.get(function, 0) + 1
        frame = id(sys._getframe(1))
        self._open_calls.pop(frame, None)  # An earlier frame at that address may have raised.
        if number <= _MOST_CALLS and not RECORD.is_deaf:
            self._open_calls[frame] = function, number
            described = {name: _described(value) for name, value in arguments.items()}
            RECORD.note("call", function, described)

    def _returned(self, value: object) -> object:
        if call := self._open_calls.pop(id(sys._getframe(1)), None):
            RECORD.note("result", call[0], [call[1], _described(value)])
        return value


def _described(value: object) -> str:
    """It runs none of the project's code, which could change how the test goes on."""
    if type(value).__module__ in ("decimal", "datetime", "uuid", "fractions"):
        return repr(value)
    return (plain(value) or "…")[:2000]
