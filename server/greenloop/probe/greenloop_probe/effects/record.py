"""The present test's record, and the one way in which a library's function is listened to."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import sys
import threading
from collections.abc import Iterator
from typing import Any, Callable

from greenloop_probe.redirect import relative

_LONGEST_TEXT, _LONGEST_RECORD = 300_000, 3_000_000
_encode = json.JSONEncoder(default=str, skipkeys=True).encode  # Tests patch `json`.


class _Deafness(threading.local):
    depth = 0


class Record:
    """Each entry is a kind, a name and a value."""

    def __init__(self) -> None:
        self._entries: list[str] = []
        self._size = 0
        self._deafness = _Deafness()

    @property
    def is_deaf(self) -> bool:
        return self._deafness.depth > 0

    @contextlib.contextmanager
    def unheard(self) -> Iterator[None]:
        self._deafness.depth += 1
        try:
            yield
        finally:
            self._deafness.depth -= 1

    def note(self, kind: str, name: str, value: object) -> None:
        if self._size < _LONGEST_RECORD:
            self._entries.append(entry := _encode([kind, name, value]))
            self._size += len(entry)

    def hear(self, listener: Callable[..., None], *values: Any, **named: Any) -> None:
        """Neither an error of a listener's, nor a query that it sets off, is the program's."""
        if not self.is_deaf:
            with self.unheard(), contextlib.suppress(Exception):
                listener(*values, **named)

    def take(self) -> str:
        """As JSON. What has been cut off cannot be counted, so that record is empty."""
        text = f"[{','.join(self._entries)}]" if self._size < _LONGEST_RECORD else ""
        self._entries, self._size = [], 0
        return text


RECORD = Record()


def listening(
    function: Any,
    after: Callable[..., None] | None = None,
    before: Callable[..., None] | None = None,
) -> Any:
    """`before` gets the call's arguments. `after` gets its result, and then those."""

    def begin(values: Any, named: Any) -> None:
        if before:
            RECORD.hear(before, *values, **named)

    def end(result: Any, values: Any, named: Any) -> Any:
        if after:
            RECORD.hear(after, result, *values, **named)
        return result

    def plain(*values: Any, **named: Any) -> Any:
        begin(values, named)
        return end(function(*values, **named), values, named)

    async def awaited(*values: Any, **named: Any) -> Any:
        begin(values, named)
        return end(await function(*values, **named), values, named)

    is_async = inspect.iscoroutinefunction(inspect.unwrap(function))
    return functools.wraps(function)(awaited if is_async else plain)


def listen(owner: Any, name: str, after: Any = None, before: Any = None) -> None:
    setattr(owner, name, listening(getattr(owner, name), after, before))


def as_text(data: object) -> str:
    """Empty for what is no text, or is too long to be compared."""
    if isinstance(data, (bytes, bytearray)) and b"\0" not in data[:1000]:
        data = data.decode("utf-8", "replace")
    return str(data) if isinstance(data, str) and len(data) < _LONGEST_TEXT else ""


def step_of_the_test() -> int:
    """How many lines below its beginning the test now is. An application may have a thread."""
    frame: Any = sys._current_frames().get(threading.main_thread().ident or 0)
    step = 0
    while frame:
        if frame.f_code.co_name.startswith("test") and relative(frame.f_code.co_filename):
            step = frame.f_lineno - frame.f_code.co_firstlineno
        frame = frame.f_back
    return step
