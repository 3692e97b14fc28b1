"""The log file: each event under the name of the role that caused it."""

import functools
import logging
import os
from logging.handlers import RotatingFileHandler
from pathlib import Path

from greenloop.core import events
from greenloop.core.narration import narrate
from greenloop.core.state import RunState
from greenloop.core.words import printable
from greenloop.workspace.places import data_folder
from greenloop.workspace.secrets import Redactor

_log = logging.getLogger("greenloop")


@functools.lru_cache(maxsize=1)
def _redactor(environment: tuple[tuple[str, str], ...]) -> Redactor:
    return Redactor([dict(environment)])


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _redactor(tuple(os.environ.items()))(super().format(record))


def open_log() -> Path:
    path = data_folder() / "greenloop.log"
    if not any(getattr(each, "baseFilename", "") == os.fspath(path) for each in _log.handlers):
        for stale in [each for each in _log.handlers if isinstance(each, RotatingFileHandler)]:
            _log.removeHandler(stale)
            stale.close()
        handler = RotatingFileHandler(
            path, maxBytes=2**21, backupCount=1, encoding="utf-8", delay=True
        )
        handler.setFormatter(_Redacting("%(asctime)s %(message)s"))
        _log.addHandler(handler)
        _log.setLevel(logging.INFO)
        _log.propagate = False
    return path


def log_event(event: events.Event, state: RunState) -> None:
    role, text = narrate(event, state)
    _log.info("%s [%s] %s", state.run_id, role, " ".join(printable(text).split()))
