"""Describes values for a walk through a test."""

from __future__ import annotations

import contextlib
import itertools
import reprlib
from collections import deque
from collections.abc import Iterator, Mapping, Set
from types import MemberDescriptorType
from typing import Any

from greenloop_probe.failures import clip

_LONGEST, _LONGEST_IN_FULL = 160, 20_000
_MOST_PARTS = (1000, 30, 10)  # Of an object, of each of its parts, and of each of theirs.
_MOST_NODES = 3000
_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_CONTAINERS = (dict, list, tuple, set, frozenset, deque)
_OF_PLAIN_VALUES = ("builtins", "datetime", "decimal", "fractions", "uuid", "pathlib", "re")


class _Brief(reprlib.Repr):
    """It calls no `__repr__` of the project's or a library's. One may query a database."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother, self.maxlong = 2, 120, 120, 60

    def repr1(self, value: Any, level: int) -> str:
        kind = type(value)
        if kind in _SCALARS or kind in _CONTAINERS:
            return super().repr1(value, level)
        if str(kind.__module__).partition(".")[0] in _OF_PLAIN_VALUES and not _attributes(value):
            is_a_holder = kind.__name__.startswith(("dict_", "method", "mappingproxy", "cell"))
            return f"<{kind.__name__}>" if is_a_holder else self.repr_instance(value, level)
        for base, as_plain in _PLAIN.items():
            if issubclass(kind, base):
                return f"{kind.__name__}({super().repr1(as_plain(value), level)})"
        fields = _attributes(value)
        if isinstance(fields.get("_name_"), str):
            return f"{kind.__name__}.{fields['_name_']}"
        public = [name for name in itertools.islice(fields, 30) if not str(name).startswith("_")]
        shown = [f"{name}={self.repr1(fields[name], 0)}" for name in public[: 6 * (level > 0)]]
        return f"{kind.__name__}({', '.join([*shown, *['…'] * (len(fields) > len(shown))])})"


_PLAIN: dict[type, Any] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    bytes: lambda value: bytes(memoryview(value)[:200]),
    dict: lambda value: dict(itertools.islice(dict.items(value), 10)),
    list: lambda value: list(itertools.islice(list.__iter__(value), 10)),
    tuple: lambda value: tuple(itertools.islice(tuple.__iter__(value), 10)),
}
_BRIEF = _Brief()


def in_brief(value: object) -> list[Any]:
    """Its text, and whether there is more to it."""
    try:
        text = _BRIEF.repr(value)
    except Exception:
        text = f"<{type(value).__name__}>"
    is_whole = type(value) in _SCALARS and len(text) < 100
    text = text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
    return [text.encode("utf-8", "backslashreplace").decode(), not is_whole]


def _attributes(value: object) -> dict[str, Any]:
    """Those that it stores. No property is called."""
    found: dict[str, Any] = {}
    if issubclass(type(value), BaseException):
        found["args"] = BaseException.args.__get__(value)  # type: ignore[attr-defined]
    if type(value).__module__ in ("builtins", "pathlib", "uuid") or issubclass(type(value), type):
        return found
    with contextlib.suppress(AttributeError, TypeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(slot, MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def _parts(value: Any) -> Iterator[tuple[str, object]]:
    kind = type(value)
    if issubclass(kind, Mapping):
        yield from ((f"[{in_brief(key)[0]}]", part) for key, part in value.items())
    elif issubclass(kind, (list, tuple, deque, Set)):
        yield from ((f"[{number}]", part) for number, part in enumerate(value))
    named = ((str(name), part) for name, part in _attributes(value).items())
    yield from sorted(named, key=lambda each: each[0].startswith("_"))


def opened(value: object, route: list[str]) -> dict[str, Any]:
    """The part that these names lead to, in its own words and with its own parts."""
    for name in route:
        value = next(part for each, part in _parts(value) if each == name)
    tree: dict[str, Any] = {"brief": in_brief(value)[0]}
    pending, room = deque([(tree, value, 0)]), _MOST_NODES
    while pending and room > 0:
        node, holder, depth = pending.popleft()
        parts = list(itertools.islice(_parts(holder), _MOST_PARTS[depth] + 1))
        if depth and (len(parts) > _MOST_PARTS[depth] or not parts):
            continue  # It is opened when it is asked for.
        node["parts"], node["is_cut"] = [], len(parts) > _MOST_PARTS[depth]
        for name, part in parts[: _MOST_PARTS[depth]]:
            text, opens = in_brief(part)
            node["parts"].append({"name": clip(name), "text": text, "opens": opens})
            if opens and depth + 1 < len(_MOST_PARTS):
                pending.append((node["parts"][-1], part, depth + 1))
        room -= len(parts)
    # This comes last, since it may change the object.
    return {**tree, "text": clip(repr(value), _LONGEST_IN_FULL)}
