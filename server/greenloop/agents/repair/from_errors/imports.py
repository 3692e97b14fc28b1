"""A missing import: as the project writes it elsewhere, or else from where the name lives."""

import importlib
import posixpath
import sys
from collections.abc import Iterator

from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.from_errors.error import Error
from greenloop.agents.repair.source import Mutations, Source
from greenloop.source.imports import imported_by
from greenloop.source.syntax import line_for_an_import

# Only these are looked into, as importing them does nothing.
COMMON_MODULES = (
    *("collections", "itertools", "functools", "dataclasses", "pathlib", "datetime", "math"),
    *("decimal", "fractions", "enum", "contextlib", "copy", "heapq", "bisect", "io", "abc"),
    *("collections.abc", "typing", "operator", "string", "textwrap", "statistics", "time"),
    *("os.path", "urllib.parse", "random", "json", "re", "os", "sys"),
)


def fixes(error: Error) -> Mutations:
    source, name = error.source, error.undefined
    if source.path and name and not error.says("local variable"):
        at = line_for_an_import(source.tree, source.lines, error.line)
        lines = list(dict.fromkeys(_imports(name, source, error.codebase)))
        yield from (source.insert(at, "", [line], 0.1 * n) for n, line in enumerate(lines[:4]))


def _imports(name: str, source: Source, codebase: Codebase) -> Iterator[str]:
    defined = []
    for other in (each for each in codebase.matching(name) if name in each.globals):
        found = next((each for each in imported_by(other.globals[name]) if each.name == name), None)
        is_beside = posixpath.dirname(other.path) == posixpath.dirname(source.path)
        if found and (is_beside or not found.level):
            yield str(found)
        elif not found and other is not source:
            defined.append(f"from {module_name(other.path, codebase)} import {name}")
    yield from defined
    if name in sys.stdlib_module_names:
        yield f"import {name}"
    for path in codebase.paths:
        package, _, module = module_name(path, codebase).rpartition(".")
        if module == name:
            yield f"from {package} import {name}" if package else f"import {name}"
    for module in COMMON_MODULES:
        held = importlib.import_module(module)
        if name in getattr(held, "__all__", dir(held)):
            yield f"from {module} import {name}"


def module_name(path: str, codebase: Codebase) -> str:
    *folders, name = path.removesuffix(".py").split("/")
    parts = [] if name == "__init__" else [name]
    while folders and f"{'/'.join(folders)}/__init__.py" in codebase.paths:
        parts.insert(0, folders.pop())
    return ".".join(parts if len(parts) > 1 else [*(f for f in folders if f != "src"), *parts])
