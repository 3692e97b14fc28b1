"""Describes an exception as plain data, far more cheaply than pytest's own report."""

from __future__ import annotations

import os
import re
import reprlib
import traceback
from types import FrameType, FunctionType, ModuleType
from typing import Any

from greenloop_probe.redirect import relative

MAX_TEXT = 4000
MAX_FRAMES = 30
FRAMES_WITH_VALUES = 3
MAX_FULL_TEXT = 200_000
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def clip(text: str, most: int = MAX_TEXT) -> str:
    if len(text) > most:
        cut = f"\n[… {len(text) - most:,} characters cut …]\n"
        text = text[: most // 2] + cut + text[-most // 2 :]
    return text.encode("utf-8", "backslashreplace").decode()


def end_of(output: str) -> str:
    return f"[… cut …]{output[-2000:]}" if len(output) > 2000 else output


def safe_repr(value: object, most: int = 240) -> str:
    shortening = reprlib.Repr()
    shortening.maxstring = shortening.maxother = shortening.maxlong = most
    try:
        text = shortening.repr(value)
    except Exception:  # It takes any class that is named like a container for one.
        text = object.__repr__(value)
    return text if len(text) <= most else f"{text[: most // 2 - 2]}...{text[1 - most // 2 :]}"


def subtest_named(message: object, parameters: object) -> str:
    described = _ADDRESS.sub("", f"{message or ''} {parameters or ''}".strip())
    return f"the subtest {clip(described)}".strip()


def note_a_part(parts: dict[str, bool], name: str, has_passed: bool) -> None:
    parts[f"{name} (number {len(parts) + 1})" if name in parts else name] = has_passed


def full_traceback(error: BaseException) -> str:
    """As Python prints it, with the libraries' frames and the causes, but not pytest's own."""
    start = error.__traceback__
    while start and not relative(start.tb_frame.f_code.co_filename):
        start = start.tb_next
    lines = traceback.format_exception(type(error), error, start or error.__traceback__)
    return clip("".join(lines), MAX_FULL_TEXT)


def describe(error: BaseException, values: bool = True) -> dict[str, Any]:
    while type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        if not (cause := error.__cause__ or error.__context__):
            break
        error = cause
    steps = [
        (frame, path, line or 1)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if (path := _place_of(frame.f_code.co_filename))
    ]
    if len(steps) > MAX_FRAMES:
        steps = steps[: MAX_FRAMES // 2] + steps[-MAX_FRAMES // 2 :]
    frames = [
        {
            "path": path,
            "line": line,
            "function": frame.f_code.co_name,
            "values": _values(frame) if values and index >= len(steps) - FRAMES_WITH_VALUES else "",
        }
        for index, (frame, path, line) in enumerate(steps)
    ]
    if isinstance(error, SyntaxError) and (path := relative(error.filename or "")):
        frames.append({"path": path, "line": error.lineno or 1})
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    described = {"exception": type(error).__name__, "message": clip(_message(error))}
    return {**described, "frames": frames, "missing": missing or ""}


def _place_of(file: str) -> str | None:
    """A template has whatever path its loader was given, which may be a relative one."""
    return relative(os.path.abspath(file) if os.path.isfile(file) else file)


def grouped_in(error: BaseException) -> tuple[BaseException, ...]:
    """The members of an exception group. Before Python 3.11 its class is a library's."""
    return getattr(error, "exceptions", ()) if "Group" in type(error).__name__ else ()


def _message(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = safe_repr(error)
    if not (isinstance(error, AssertionError) and text.startswith("assert")):
        text = f"{type(error).__name__}: {text}" if text else type(error).__name__
    notes = getattr(error, "__notes__", ())
    return "\n".join([text, *map(_message, grouped_in(error)[:5]), *map(str, notes)])


def _values(frame: FrameType) -> str:
    if frame.f_locals is frame.f_globals:
        return ""
    lines = [
        f"{name} = {safe_repr(value, 160)}"
        for name, value in list(frame.f_locals.items())[:30]
        if name.isidentifier() and type(value) not in (ModuleType, FunctionType, type)
    ]
    return clip("\n".join(lines))
