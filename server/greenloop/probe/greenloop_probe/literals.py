"""Writes values, and calls that are under way, as source code."""

from __future__ import annotations

import inspect
import math
import os
import tempfile
from types import FrameType
from typing import Any

from greenloop_probe.redirect import SANDBOX

_TEMPORARY = tempfile.gettempdir() + os.sep
_LONGEST = 2000
_MOST_ITEMS = 60
_BY_REPR = ("decimal.Decimal", "fractions.Fraction", "builtins.range")
_OF_TIME = ("datetime.date", "datetime.time", "datetime.datetime", "datetime.timedelta")


def literal(value: object) -> str | None:
    """None if it cannot be written, or is too long. Classes go without their modules."""
    try:
        text = _written(value)
    except (ValueError, RecursionError):
        return None
    return text if len(text) <= _LONGEST else None


def _written(value: Any) -> str:
    kind = type(value)
    name = f"{kind.__module__}.{kind.__name__}"
    if kind is float and not math.isfinite(value):
        return f"float('{value}')"
    if kind in (str, bytes) and _is_a_local_path(value):
        raise ValueError
    if value is None or kind in (bool, int, float, str, bytes) or name in _BY_REPR:
        return repr(value)
    if kind is type and value.__module__ == "builtins":
        return str(value.__name__)
    if name in _OF_TIME and getattr(value, "tzinfo", None) is None:
        return repr(value).removeprefix("datetime.")
    if kind not in (list, tuple, set, dict) or len(value) > _MOST_ITEMS:
        raise ValueError
    if kind is dict:
        return "{" + ", ".join(f"{_written(k)}: {_written(v)}" for k, v in value.items()) + "}"
    items = ", ".join(map(_written, value))
    if kind is tuple:
        return f"({items},)" if len(value) == 1 else f"({items})"
    if kind is set:
        return "{" + items + "}" if value else "set()"
    return f"[{items}]"


def _is_a_local_path(value: object) -> bool:
    """Each side has its own sandbox and temporary files, and cannot see those of the other."""
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return isinstance(text, str) and (SANDBOX in text or _TEMPORARY in text)


def call_in(frame: FrameType) -> str:
    """The call that a frame is serving. It is empty but for a module's public function."""
    code = frame.f_code
    try:
        function = inspect.unwrap(frame.f_globals[code.co_name])
        if code.co_name.startswith("_") or function.__code__ is not code:
            return ""
        call = f"{code.co_name}({', '.join(_arguments(function, frame.f_locals))})"
    except Exception:
        return ""
    return call if len(call) <= _LONGEST else ""


def _arguments(function: Any, values: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    has_rest = any(each.kind is each.VAR_POSITIONAL and values[each.name] for each in parameters)
    texts: list[str] = []
    for each in parameters:
        value = values[each.name]
        is_positional = has_rest and each.kind is each.POSITIONAL_OR_KEYWORD
        if each.kind is each.VAR_POSITIONAL:
            texts += map(_written, value)
        elif each.kind is each.VAR_KEYWORD:
            texts += (f"{name}={_written(given)}" for name, given in value.items())
        elif is_positional or each.kind is each.POSITIONAL_ONLY:
            texts.append(_written(value))
        elif value is not each.default:
            texts.append(f"{each.name}={_written(value)}")
    return texts
