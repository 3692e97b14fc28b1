"""Runs a snippet from stdin, or says what is installed, and prints the answer."""

from __future__ import annotations

import ast
import contextlib
import importlib.metadata
import importlib.util
import inspect
import json
import linecache
import os
import pkgutil
import platform
import sys
import traceback
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from greenloop_probe.project_checks import set_django_up
from greenloop_probe.redirect import twin

_MOST_LINES = 150
_NAME = "<snippet>"


class HiddenModules:
    """Imports the modules that git ignores from memory, so that no file of theirs can be shown."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = {os.path.normpath(file): text for file, text in sources.items()}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for folder in sys.path if path is None else path:
            stem = os.path.join(twin(os.path.abspath(folder)), name.rpartition(".")[2])
            inner = any(file.startswith(stem + os.sep) for file in self._sources)
            for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
                if file in self._sources:
                    loader: Any = self
                    return importlib.util.spec_from_file_location(
                        name,
                        file,
                        loader=loader,
                        submodule_search_locations=None if file == f"{stem}.py" else [stem],
                    )
            if inner:  # This is a package without an `__init__.py`.
                spec = ModuleSpec(name, None, is_package=True)
                spec.submodule_search_locations = [stem]
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = module.__file__ or ""
        exec(
            compile(self._sources[file], file, "exec", dont_inherit=True, optimize=2), vars(module)
        )


def run(code: str) -> None:
    linecache.cache[_NAME] = (len(code), None, code.splitlines(keepends=True), _NAME)
    try:
        exec(compile(code, _NAME, "exec"), {"__name__": "__main__"})
    except Exception as error:
        inner = error.__traceback__.tb_next if error.__traceback__ else None
        traceback.print_exception(type(error), error, inner)
        sys.exit(1)


def evaluate(code: str) -> None:
    """As at Python's prompt. A traceback would differ wherever a line has moved."""
    names = {"__name__": "__main__"}
    try:
        *statements, last = ast.parse(code).body
        exec(compile(ast.Module(statements, []), _NAME, "exec"), names)
        if isinstance(last, ast.Expr):
            print(repr(eval(compile(ast.Expression(last.value), _NAME, "eval"), names)))
        else:
            exec(compile(ast.Module([last], []), _NAME, "exec"), names)
    except Exception as error:
        print(f"raises {type(error).__name__}: {error}")


def define(dotted_name: str) -> None:
    try:
        thing = inspect.unwrap(pkgutil.resolve_name(dotted_name))
    except Exception as error:
        print(f"{dotted_name} cannot be imported: {type(error).__name__}: {error}")
        return
    names = (dotted_name.rsplit(".", depth)[0] for depth in range(dotted_name.count(".") + 1))
    modules = [*map(sys.modules.get, names), inspect.getmodule(thing)]
    if any(isinstance(getattr(each, "__loader__", None), HiddenModules) for each in modules):
        print(f"{dotted_name} is in a file that git ignores, so it is not shown.")
        return
    try:
        lines, first = inspect.getsourcelines(thing)
    except (OSError, TypeError):
        signature = ""
        with contextlib.suppress(TypeError, ValueError):
            signature = str(inspect.signature(thing))
        print(f"{dotted_name}{signature} has no Python source. It is {repr(thing)[:300]}.")
        print((inspect.getdoc(thing) or "")[:3000])
        return
    print(f"{dotted_name} is at {inspect.getsourcefile(thing)}:{max(first, 1)}")
    print("".join(line[:200] for line in lines[:_MOST_LINES]).rstrip())
    if len(lines) > _MOST_LINES:
        members = ", ".join(name for name in vars(thing) if not name.startswith("_"))
        print(f"[… {len(lines) - _MOST_LINES} more lines are cut …] {members}")


def packages(_: str) -> None:
    found = {
        f"{each.metadata['Name']} {each.version}" for each in importlib.metadata.distributions()
    }
    print(f"Python {platform.python_version()}", *sorted(found, key=str.lower), sep="\n")


def main() -> None:
    question, megabytes = sys.argv[1:]
    del sys.argv[1:]
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError):  # The user's own limit is lower.
            resource.setrlimit(resource.RLIMIT_DATA, (int(megabytes) * 2**20,) * 2)
    # A project that is not installed leaves it to pytest's settings to put this on the path.
    sys.path.append(os.path.abspath("src"))
    text, sources, django_settings = json.load(sys.stdin)
    sys.meta_path.append(HiddenModules(sources))
    if django_settings and question != "packages":
        with contextlib.suppress(Exception):  # If the snippet needs Django, it will meet this too.
            set_django_up(django_settings)
    {"run": run, "evaluate": evaluate, "define": define, "packages": packages}[question](text)


if __name__ == "__main__":
    main()
