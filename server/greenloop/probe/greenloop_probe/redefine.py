"""Runs new and changed definitions in a module that has been imported already."""

from __future__ import annotations
import __future__

import ast
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

from greenloop_probe.redirect import module_files, relative
from greenloop_probe.swap import CannotSwap, require_plain_loader

_OF_A_HEADER = ("__code__", "__defaults__", "__kwdefaults__", "__annotations__", "__type_params__")


def redefine(edit: dict[str, Any], suspended: set[CodeType]) -> list[CodeType]:
    """Returns the code that it has compiled."""
    if not edit["statements"]:
        return []
    modules: dict[str | None, list[ModuleType]] = {}
    for name, file in module_files().items():
        modules.setdefault(relative(file), []).append(sys.modules[name])
    made = []
    try:
        for module in set(modules.get(edit["path"], ())):
            require_plain_loader(vars(module))
            made += [_run(statement, module, suspended) for statement in edit["statements"]]
        for copy in edit["copies"]:
            for module in modules.get(copy["path"], ()):
                (source,) = set(modules[copy["source_path"]])
                setattr(module, copy["name"], vars(source)[copy["source_name"]])
    except CannotSwap:
        raise
    except BaseException as error:  # A new import will say this in its proper place.
        raise CannotSwap(repr(error)) from None
    return made


def _run(statement: dict[str, Any], module: ModuleType, suspended: set[CodeType]) -> CodeType:
    code, classes, found = _compiled(statement, module), statement["classes"], dict[str, Any]()
    exec(code, vars(module), found)
    owner: Any = module
    stand_in = None  # The statement ran in a class of the same name, for `super()` and `__names`.
    for name in classes:
        owner, stand_in = vars(owner)[name], found[name]
        found = dict(vars(stand_in))
    if stand_in is not None and not isinstance(owner, type):
        raise CannotSwap(f"{classes[-1]} is no longer the class that its source defines")
    for name in (_mangled(each, classes) for each in statement["names"]):
        if name not in found:
            raise CannotSwap(f"{name} is only annotated")
        function = _function_in(found[name])
        for cell in getattr(function, "__closure__", None) or ():
            if cell.cell_contents is stand_in:
                cell.cell_contents = owner
        if statement["replaces"] and function and function.__name__ != "<lambda>":
            _update(_function_in(vars(owner).get(name)), function, suspended)
        else:
            setattr(owner, name, found[name])
            if stand_in and hasattr(type(found[name]), "__set_name__"):
                found[name].__set_name__(owner, name)
    return code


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


def _compiled(statement: dict[str, Any], module: ModuleType) -> CodeType:
    source, is_indented = statement["source"], bool(statement["classes"])
    header = "if 1:\n" if is_indented else ""
    tree: Any = ast.parse("\n" * (statement["line"] - 1 - is_indented) + header + source)
    body = tree.body[0].body if is_indented else tree.body
    for name in reversed(statement["classes"]):
        outer: Any = ast.parse(f"class {name}: pass").body[0]
        outer.body, body = body, [outer]
    tree.body = body
    is_lazy = vars(module).get("annotations") is __future__.annotations
    flags = __future__.annotations.compiler_flag if is_lazy else 0
    code: CodeType = compile(tree, str(module.__file__), "exec", flags, dont_inherit=True)
    return code
