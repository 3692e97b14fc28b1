"""Runs new and changed definitions in a module that has been imported already."""

from __future__ import annotations
import __future__

import abc
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

from greenloop_probe.redirect import project_modules
from greenloop_probe.swap import CannotSwap, compile_in_place, require_plain_loader

_OF_A_HEADER = (
    *("__code__", "__doc__", "__defaults__", "__kwdefaults__"),
    *("__annotations__", "__type_params__"),
)
_MISSING = object()


def redefine(edit: dict[str, Any], suspended: set[CodeType], config: Any) -> None:
    if not edit["statements"]:
        return
    project = {sys.modules[name]: path for name, path in project_modules().items()}
    try:
        for module in (each for each in project if project[each] == edit["path"]):
            require_plain_loader(vars(module))
            before = dict(vars(module))
            for statement in edit["statements"]:
                _run(statement, module, suspended, config)
            _update_copies(before, vars(module), list(project))
    except CannotSwap:
        raise
    except BaseException as error:  # A new import will say this in its proper place.
        raise CannotSwap(repr(error)) from None


def _update_copies(before: dict[str, Any], now: dict[str, Any], modules: list[ModuleType]) -> None:
    """`from module import name` has left the old value under the same name in other modules."""
    for name, old in before.items():
        if name in now and now[name] is not old:
            for module in modules:
                if vars(module).get(name, _MISSING) is old:
                    setattr(module, name, now[name])


def _run(
    statement: dict[str, Any], module: ModuleType, suspended: set[CodeType], config: Any
) -> None:
    classes = statement["classes"]
    names = [_mangled(name, classes) for name in statement["names"]]
    owner: Any = module
    for name in classes:
        owner = vars(owner)[name]
    if not statement["source"]:
        for name in names:
            _require_no_metaclass(owner, vars(owner)[name])
            delattr(owner, name)
        return

    is_lazy = vars(module).get("annotations") is __future__.annotations
    flags = __future__.annotations.compiler_flag if is_lazy else 0
    code = compile_in_place(statement, str(module.__file__), vars(module), flags, config)
    found: dict[str, Any] = {}
    exec(code, vars(module), found)
    stand_in = None  # The statement ran in a class of the same name, for `super()` and `__names`.
    for name in classes:
        stand_in = found[name]
        found = dict(vars(stand_in))
    for name in names:
        function = _function_in(found[name])
        for cell in getattr(function, "__closure__", None) or ():
            if cell.cell_contents is stand_in:
                cell.cell_contents = owner
        if statement["is_in_place"] and function:
            _update(_function_in(vars(owner).get(name)), function, suspended)
        else:
            _require_no_metaclass(owner, found[name])
            setattr(owner, name, found[name])
            if classes and hasattr(type(found[name]), "__set_name__"):
                found[name].__set_name__(owner, name)


def _require_no_metaclass(owner: object, member: object) -> None:
    """A metaclass makes something of a class's other members than its methods, as for a model."""
    is_special = isinstance(owner, type) and type(owner) not in (type, abc.ABCMeta)
    if is_special and not _function_in(member):
        raise CannotSwap(f"the metaclass of {owner} has seen its members")


def _update(old: FunctionType | None, new: FunctionType, suspended: set[CodeType]) -> None:
    """In place, since others hold on to the function."""
    if old is None or old.__code__ in suspended or old.__qualname__ != new.__qualname__:
        raise CannotSwap(f"{new.__name__} is not the function that its source defines")
    for name in _OF_A_HEADER:
        if hasattr(new, name):
            setattr(old, name, getattr(new, name))


def _function_in(value: object) -> FunctionType | None:
    if isinstance(value, (staticmethod, classmethod)):
        value = value.__func__
    elif isinstance(value, property):
        value = value.fget
    return value if isinstance(value, FunctionType) else None


def _mangled(name: str, classes: list[str]) -> str:
    is_private = classes and name.startswith("__") and not name.endswith("__")
    return f"_{classes[-1].lstrip('_')}{name}" if is_private else name
