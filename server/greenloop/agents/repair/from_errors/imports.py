"""A missing import: as the project writes it elsewhere, or else from where the name lives."""

import ast
import importlib
import posixpath
import sys
from collections.abc import Iterator

from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.from_errors.error import Error
from greenloop.agents.repair.source import Mutations, Source
from greenloop.source.syntax import line_for_an_import, unparse

# Only these are looked into, as importing them does nothing.
COMMON_MODULES = (
    *("collections", "itertools", "functools", "dataclasses", "pathlib", "datetime", "math"),
    *("decimal", "fractions", "enum", "contextlib", "copy", "heapq", "bisect", "io", "abc"),
    *("collections.abc", "typing", "operator", "string", "textwrap", "statistics", "time"),
    *("os.path", "urllib.parse", "random", "json", "re", "os", "sys"),
)


def fixes(error: Error, codebase: Codebase) -> Mutations:
    source, name = error.source, error.undefined
    if source is None or not name or error.says("local variable"):
        return
    for rank, line in enumerate(list(dict.fromkeys(_imports(name, source, codebase)))[:4]):
        at = line_for_an_import(source.tree, source.lines, error.line)
        yield source.insert(at, "", [line], 0.1 * rank)


def _imports(name: str, source: Source, codebase: Codebase) -> Iterator[str]:
    folder = posixpath.dirname(source.path)
    defined = []
    for other in codebase.matching(name):
        node = codebase.globals(other.path).get(name)
        if isinstance(node, ast.Import | ast.ImportFrom):
            alias = next(a for a in node.names if (a.asname or a.name).partition(".")[0] == name)
            if isinstance(node, ast.Import):
                yield unparse(ast.Import([alias]))
            elif not node.level or posixpath.dirname(other.path) == folder:
                yield unparse(ast.ImportFrom(node.module, [alias], node.level))
        elif node and other is not source:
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
