"""Gives live functions new bodies, in a fork, so that an edit needs no new import."""

from __future__ import annotations
import __future__

import ast
import gc
import inspect
import linecache
from importlib.machinery import SourceFileLoader
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType
from typing import Any

from _pytest.assertion.rewrite import AssertionRewritingHook, rewrite_asserts

from greenloop_probe.redirect import relative

_KIND = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_CODE_OF = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}


class CannotSwap(Exception):
    pass


class LiveCode:
    """The project's code that is in memory."""

    def __init__(self) -> None:
        self.functions: dict[str, list[FunctionType]] = {}  # by file
        self.suspended: set[CodeType] = set()  # A generator goes on with the body it began with.
        gc.unfreeze()  # a fork of the standby would not be shown what was loaded before it
        for each in gc.get_objects():
            kind = type(each)
            if kind is FunctionType and (path := relative(each.__code__.co_filename)):
                self.functions.setdefault(path, []).append(each)
            elif kind in _CODE_OF:
                self.suspended.add(getattr(each, _CODE_OF[kind]))


def swap(edit: dict[str, Any], live: LiveCode, config: Any) -> list[CodeType]:
    """Applies one file's edit, and returns the code objects that it made."""
    bodies = {(body["line"], body["name"]): body for body in edit["bodies"]}
    used, made = set(), []
    for function in live.functions.get(edit["path"], ()):
        old = function.__code__
        place = (old.co_firstlineno, old.co_name)
        shift = sum(by for after, by in edit["shifts"] if old.co_firstlineno > after)
        if place in bodies:
            _require_swappable(function, live)
            new = _compiled(bodies[place], function, config)
            if new.co_freevars != old.co_freevars or (new.co_flags ^ old.co_flags) & _KIND:
                raise CannotSwap(f"{old.co_name} became another kind of function")
            used.add(place)
        elif shift:
            new = _shifted(old, shift)
        else:
            continue
        function.__code__ = new
        made.append(new)
        linecache.cache.pop(old.co_filename, None)
    for _, name in set(bodies) - used:
        raise CannotSwap(f"{name} is no longer the function that its source defines")
    return made


def _require_swappable(function: FunctionType, live: LiveCode) -> None:
    if function.__code__ in live.suspended:
        raise CannotSwap(f"a call of {function.__name__} is under way")
    require_plain_loader(function.__globals__)


def require_plain_loader(namespace: dict[str, Any]) -> None:
    loader = getattr(namespace.get("__spec__"), "loader", None)
    if loader is not None and type(loader) not in (SourceFileLoader, AssertionRewritingHook):
        raise CannotSwap(f"an import hook may have rewritten {namespace.get('__name__')}")


def _shifted(code: CodeType, by: int) -> CodeType:
    inner = tuple(_shifted(c, by) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_firstlineno=code.co_firstlineno + by, co_consts=inner)


def _compiled(body: dict[str, Any], function: FunctionType, config: Any) -> CodeType:
    old, source = function.__code__, body["source"]
    indented = source[:1] in " \t"
    header = "if 1:\n" if indented else ""
    source = "\n" * (body["new_line"] - 1 - indented) + header + source
    try:
        tree = ast.parse(source)
        node: Any = tree.body[0]
        node = node.body[0] if indented else node
        # Inside its classes, so that `super()` and private names compile as they did.
        for name in reversed(body["classes"]):
            outer: Any = ast.parse(f"class {name}: pass").body[0]
            outer.body, node = [node], outer
        tree.body = [node]
        if "@pytest_ar" in function.__globals__:
            rewrite_asserts(tree, source.encode(), old.co_filename, config)
        flags = old.co_flags & __future__.annotations.compiler_flag
        pending: list[CodeType] = [compile(tree, old.co_filename, "exec", flags, dont_inherit=True)]
    except (SyntaxError, ValueError, Warning) as error:
        raise CannotSwap(str(error)) from None
    for code in pending:
        if (code.co_name, code.co_firstlineno) == (old.co_name, body["new_line"]):
            return code
        pending += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    raise CannotSwap(f"{old.co_name} was not found in its new source")
