"""Describes values by what a caller can see of them: nothing private, and no address or order.

A description maps places to texts. A place is an expression, in which `RESULT` stands for the call.
"""

from __future__ import annotations

import collections.abc
import contextlib
import enum
import functools
import inspect
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Iterator
from types import MemberDescriptorType
from typing import Any, Callable

from greenloop_probe.redirect import SANDBOX, relative

RESULT = "<result>"
UNCHANGED = object()  # It stands for a variable that a call has left alone, whatever its value.
_MOST_PLACES, _MOST_ITEMS, _LONGEST, _DEEPEST = 60, 40, 400, 4
_LIBRARY = os.path.dirname(os.__file__)
_ACCIDENTS = re.compile(
    r"(?<= at )0x[0-9a-fA-F]+|(?<= id=')\d+|(?<=\.py\", line )\d+|(?<=\.py:)\d+"
    r"|/[^\s'\"]*pytest-of-[^/]*/pytest-\d+(/[^/\s'\"]+)?"
    r"|(?<=Traceback \(most recent call last\):)(\\n  (?:(?!\\n).)*)+"
)
Part = tuple[str, Callable[[], object]]


def describe(values: dict[str, object]) -> dict[str, str]:
    """The shallowest places come first."""
    facts: dict[str, str] = {}
    seen: dict[int, object] = {}
    pending: list[tuple[str, Callable[[], object], int]] = [
        (place, functools.partial(values.get, place), 0) for place in values
    ]
    for place, get, depth in pending:
        if len(facts) >= _MOST_PLACES:
            break
        try:
            value = get()
            text = plain(value) or _as_a_whole(value)
            facts[place] = scrubbed(text or _kind_of(value))
            if text is None and depth < _DEEPEST and id(value) not in seen:
                seen[id(value)] = value
                pending += ((*part, depth + 1) for part in _parts(value, place, depth))
        except Exception as error:
            facts[place] = f"raises {public_name(type(error))}"
    return facts


def finish(value: Any) -> Any:
    """Awaits a coroutine, unless it is within another."""
    if not inspect.iscoroutine(value):
        return value
    import asyncio

    return value if asyncio._get_running_loop() else asyncio.run(value)


def scrubbed(text: str) -> str:
    text = _ACCIDENTS.sub("…", text.replace(SANDBOX, "."))
    encoded = text.encode("utf-8", "backslashreplace")
    if len(text) <= _LONGEST:
        return encoded.decode()
    return f"{encoded.decode()[:_LONGEST]}… (checksum {zlib.crc32(encoded):x})"


def public_name(kind: type) -> str:
    return next(each.__name__ for each in kind.__mro__ if not each.__name__.startswith("_"))


def plain(value: object) -> str | None:
    """As `repr`, for data that is built in all the way down. Sets and keys are sorted."""
    try:
        return _plain(value, iter(range(500)), ())
    except (ValueError, RecursionError):
        return None


def _plain(value: Any, allowance: Iterator[int], within: tuple[int, ...]) -> str:
    kind = type(value)
    if value is None or kind in (bool, int, float, complex, str, bytes, bytearray, range):
        return repr(value)
    if next(allowance, None) is None or not (_is_standard(kind) or hasattr(kind, "_fields")):
        raise ValueError
    if id(value) in within:  # It holds itself, as the nodes of a linked list do.
        raise ValueError
    part = functools.partial(_plain, allowance=allowance, within=(*within, id(value)))
    if isinstance(value, dict):
        pairs = (f"{part(key)}: {part(item)}" for key, item in value.items())
        return "{" + ", ".join(sorted(pairs)) + "}"
    if not isinstance(value, (list, tuple, set, frozenset)):
        raise ValueError
    items = [part(each) for each in value]
    if isinstance(value, list):
        return f"[{', '.join(items)}]"
    if isinstance(value, tuple):
        return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
    return "{" + ", ".join(sorted(items)) + "}" if items else "set()"


def _as_a_whole(value: object) -> str | None:
    """None for a value that has parts to look at."""
    if value is UNCHANGED:
        return "left alone"
    if isinstance(value, type):
        return public_name(value)
    if inspect.isroutine(value) or isinstance(value, functools.partial):
        return "a function"
    if inspect.ismodule(value):
        return "a module"
    if isinstance(value, io.IOBase):
        return repr(value.getvalue()) if isinstance(value, (io.StringIO, io.BytesIO)) else "a file"
    has_items = isinstance(value, (list, tuple, dict, set, frozenset)) or _is_an_iterator(value)
    if isinstance(value, enum.Enum) or (_is_standard(type(value)) and not has_items):
        return repr(value)
    return None


def _kind_of(value: object) -> str:
    if _is_an_iterator(value):
        return "an iterator"
    for kind in (dict, tuple):  # A `defaultdict` or a named tuple serves for the plain one.
        if isinstance(value, kind) and (_is_standard(type(value)) or hasattr(value, "_fields")):
            return f"<{kind.__name__}>"
    return f"<{public_name(type(value))}>"


def _is_an_iterator(value: object) -> bool:
    return hasattr(type(value), "__next__") or inspect.isasyncgen(value)


def _parts(value: Any, place: str, depth: int) -> Iterator[Part]:
    kind = type(value)
    if _is_an_iterator(value):
        if RESULT in place:  # How far an argument was consumed depends on mere laziness.
            yield f"list({place})", lambda: _first_items(value)
    elif _is_standard(kind) or hasattr(kind, "_fields"):
        yield f"len({place})", lambda: len(value)
        if isinstance(value, dict):
            keys = (key for key in itertools.islice(value, _MOST_ITEMS) if plain(key))
            yield from ((f"{place}[{plain(k)}]", functools.partial(value.get, k)) for k in keys)
        elif isinstance(value, (list, tuple)):
            for index in range(min(len(value), _MOST_ITEMS)):
                yield f"{place}[{index}]", functools.partial(value.__getitem__, index)
    elif depth == 0 or is_the_projects(kind):
        yield from _parts_of_an_object(value, place)


def _parts_of_an_object(value: Any, place: str) -> Iterator[Part]:
    kind: Any = type(value)
    if kind.__str__ is not object.__str__ and not isinstance(value, (dict, list)):
        yield f"str({place})", lambda: str.__str__(str(value))
    if isinstance(value, collections.abc.Mapping):
        yield f"dict({place})", lambda: dict(value)
    elif isinstance(value, collections.abc.Sized) and not isinstance(value, (str, set, frozenset)):
        yield f"list({place})", lambda: _first_items(value)
    own = {name for name in getattr(value, "__dict__", ()) if isinstance(name, str)}
    for name in sorted(own.union(_computed_attributes(kind))):
        if not name.startswith("_"):
            yield f"{place}.{name}", functools.partial(getattr, value, name)
    # A `repr` that is generated shows private fields, and one of a private class shows its name.
    code = getattr(kind.__repr__, "__code__", None)
    if code and relative(code.co_filename) and not kind.__name__.startswith("_"):
        yield f"repr({place})", lambda: repr(value)


def _first_items(value: Any) -> list[object]:
    if not inspect.isasyncgen(value):
        return list(itertools.islice(value, _MOST_ITEMS))

    async def take() -> list[object]:
        items: list[object] = []
        with contextlib.suppress(StopAsyncIteration):
            while len(items) < _MOST_ITEMS:
                items.append(await value.__anext__())
        return items

    return list(finish(take()))


@functools.cache
def _computed_attributes(kind: type) -> list[str]:
    computed = (property, functools.cached_property, MemberDescriptorType)
    bases = (base for base in kind.__mro__ if not _is_standard(base))
    return [name for base in bases for name, v in vars(base).items() if isinstance(v, computed)]


def _file_of(module_name: str) -> str:
    module = sys.modules.get(module_name)
    return "" if module is None else getattr(module, "__file__", None) or _LIBRARY


def _is_standard(kind: type) -> bool:
    return _is_of_the_library(kind.__module__)


@functools.cache
def _is_of_the_library(module_name: str) -> bool:
    file = _file_of(module_name)
    return file.startswith(_LIBRARY) and "-packages" not in file


def is_the_projects(kind: type) -> bool:
    return relative(_file_of(kind.__module__)) is not None
