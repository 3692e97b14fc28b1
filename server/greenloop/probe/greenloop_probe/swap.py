"""Gives live functions new bodies, in a fork, so that an edit needs no new import."""

from __future__ import annotations
import __future__

import ast
import gc
import inspect
import linecache
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType
from typing import Any

from greenloop_probe.redirect import relative

_KIND = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_CODE_OF = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}
_PLAIN_LOADERS = ("SourceFileLoader", "AssertionRewritingHook")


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


def swap(edit: dict[str, Any], live: LiveCode, config: Any) -> None:
    """Applies one file's edit to the bodies of its functions, and to their lines."""
    bodies = {(body["old_line"], body["name"]): body for body in edit["bodies"]}
    missing = {place for place, body in bodies.items() if body["is_edited"]}
    for function in live.functions.get(edit["path"], ()):
        old = function.__code__
        place = (old.co_firstlineno, old.co_name)
        if place in bodies:
            try:
                function.__code__ = _new_body(bodies[place], function, live, config)
            except CannotSwap:
                if bodies[place]["is_edited"]:  # Any other was only to get probes on its lines.
                    raise
            missing.discard(place)
        elif shift := sum(by for after, by in edit["shifts"] if old.co_firstlineno > after):
            function.__code__ = _shifted(old, shift)
        linecache.cache.pop(old.co_filename, None)
    for _, name in missing:
        raise CannotSwap(f"{name} is no longer the function that its source defines")


def _new_body(
    body: dict[str, Any], function: FunctionType, live: LiveCode, config: Any
) -> CodeType:
    old = function.__code__
    if old in live.suspended:
        raise CannotSwap(f"a call of {old.co_name} is under way")
    require_plain_loader(function.__globals__)
    flags = old.co_flags & __future__.annotations.compiler_flag
    pending = [compile_in_place(body, old.co_filename, function.__globals__, flags, config)]
    for new in pending:
        if (new.co_name, new.co_firstlineno) == (old.co_name, body["line"]):
            if new.co_freevars != old.co_freevars or (new.co_flags ^ old.co_flags) & _KIND:
                raise CannotSwap(f"{old.co_name} became another kind of function")
            return new
        pending += [inner for inner in new.co_consts if isinstance(inner, CodeType)]
    raise CannotSwap(f"{old.co_name} was not found in its new source")


def require_plain_loader(namespace: dict[str, Any]) -> None:
    loader = getattr(namespace.get("__spec__"), "loader", None)
    if loader is not None and type(loader).__name__ not in _PLAIN_LOADERS:
        raise CannotSwap(f"an import hook may have rewritten {namespace.get('__name__')}")


def _shifted(code: CodeType, by: int) -> CodeType:
    inner = tuple(_shifted(c, by) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_firstlineno=code.co_firstlineno + by, co_consts=inner)


def compile_in_place(
    part: dict[str, Any], file: str, namespace: dict[str, Any], flags: int, config: Any
) -> CodeType:
    """Compiles a part of a file on its own lines, and inside empty copies of its classes.

    That way `super()` and private names compile as they did.
    """
    is_indented = part["source"][:1] in " \t"
    header = "if 1:\n" if is_indented else ""
    source = "\n" * (part["line"] - 1 - is_indented) + header + part["source"]
    try:
        tree: Any = ast.parse(source)
        body = tree.body[0].body if is_indented else tree.body
        for name in reversed(part["classes"]):
            outer: Any = ast.parse(f"class {name}: pass").body[0]
            outer.body, body = body, [outer]
        tree.body = body
        if "@pytest_ar" in namespace:
            from _pytest.assertion.rewrite import rewrite_asserts

            rewrite_asserts(tree, source.encode(), file, config)
        code: CodeType = compile(tree, file, "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, Warning) as error:
        raise CannotSwap(str(error)) from None
    return code
