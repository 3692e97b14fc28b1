"""Imports an edited module again, with all that use it, in a process whose set-up is to be kept.

That is as good as a new process unless a library still holds something of the old modules. So it
is refused for a module that a library has imported, as Django does models and settings.
"""

from __future__ import annotations

import ast
import builtins
import importlib
import sys
import tokenize
from collections import defaultdict
from collections.abc import Collection, Iterator
from types import FrameType, ModuleType
from typing import Any

from greenloop_probe import frameworks
from greenloop_probe.catalogue import Catalogue
from greenloop_probe.redirect import module_files, relative
from greenloop_probe.suite import Suite
from greenloop_probe.swap import CannotSwap

_MACHINERY = "<frozen importlib._bootstrap>"
_RUNNERS = ("_pytest.", "unittest.loader", "django.test.runner")
_bootstrap: Any = sys.modules["importlib._bootstrap"]


def _path_of(name: str) -> str | None:
    """It wakes no lazy module."""
    module = sys.modules.get(name)
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return relative(file) if isinstance(file, str) else None


class Imports:
    """Watches who imports the project's modules."""

    def __init__(self) -> None:
        self._order: dict[str, None] = {}  # As the imports began.
        self._users: dict[str, set[str]] = defaultdict(set)
        self._held = set(filter(_path_of, module_files()))  # By a library.
        self._originals = by_statement, by_name = builtins.__import__, _bootstrap._gcd_import
        self._is_watching = True

        def __import__(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = by_statement(name, globals, locals, fromlist, level)
            if self._is_watching and type(module) is ModuleType:
                self._note_a_statement(name, module, fromlist or ())
            return module

        def _gcd_import(*arguments: Any) -> Any:
            module = by_name(*arguments)
            is_a_parent = sys._getframe(1).f_code.co_filename == _MACHINERY
            if self._is_watching and not is_a_parent and type(module) is ModuleType:
                self._note(module.__name__, sys._getframe(1))
            return module

        for each in (__import__, _gcd_import):  # Warnings look past such frames for their place.
            each.__code__ = each.__code__.replace(co_filename=_MACHINERY)
        self._own = builtins.__import__, _bootstrap._gcd_import = __import__, _gcd_import
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        self._order.setdefault(name)

    def stop_watching(self) -> None:
        self._is_watching = False
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        if (builtins.__import__, _bootstrap._gcd_import) == self._own:
            builtins.__import__, _bootstrap._gcd_import = self._originals

    def _note_a_statement(self, name: str, module: ModuleType, members: Collection[str]) -> None:
        """`from package import module` makes no use of the package itself."""
        if _path_of(module.__name__) or "__file__" not in vars(module) or not module.__file__:
            inner = [f"{module.__name__}.{member}" for member in members]
            used = {each if each in sys.modules else module.__name__ for each in inner}
            for each in used or {name, module.__name__}:
                self._note(each, sys._getframe(2))

    def _note(self, name: str, frame: FrameType | None) -> None:
        if not _path_of(name):
            return
        libraries = []
        while frame and not relative(frame.f_code.co_filename):
            if "importlib" not in frame.f_code.co_filename:
                libraries.append(str(frame.f_globals.get("__name__")))
            frame = frame.f_back
        if libraries and libraries[0].startswith(_RUNNERS):
            return
        if libraries and not frameworks.can_forget(libraries):
            self._held.add(name)
        if frame and frame.f_globals.get("__name__") != "__main__":
            self._users[name].add(str(frame.f_globals.get("__name__")))

    def _all_that_use(self, paths: Collection[str], kept: Collection[str]) -> dict[str, str]:
        """These files' modules and all their users, with their paths. `kept` cannot be replaced."""
        names = [name for name in module_files() if _path_of(name) in paths]
        if not set(names).isdisjoint([*kept, "__main__"]):
            raise CannotSwap("the runner holds on to the module")
        names += frameworks.modules_that_use_all()
        for name in names:
            names += self._users.get(name, set()).difference(names)
        if held := self._held.intersection(names).difference(kept):
            raise CannotSwap(f"a library holds on to {min(held)}")
        return {name: path for name in names if (path := _path_of(name))}

    def import_again(self, paths: list[str], suite: Suite, catalogue: Catalogue) -> set[str]:
        """Returns the paths of all that it concerns. Files of tests are only taken away."""
        with_fixtures = suite.modules_with_fixtures()
        if not (stale := self._all_that_use(paths, with_fixtures)):
            return set()
        kept = {name for name in stale.keys() & with_fixtures if not catalogue.has(stale[name])}
        gone = {name: sys.modules.pop(name) for name in stale.keys() - kept}
        for name, module in gone.items():
            package, _, member = name.rpartition(".")
            if package in sys.modules and vars(sys.modules[package]).get(member) is module:
                delattr(sys.modules[package], member)
        try:
            with frameworks.forgetting():
                for name in (each for each in self._order if each in gone):
                    if not catalogue.has(stale[name]):
                        importlib.import_module(name)
            for name, module in list(sys.modules.items()):
                package, _, member = name.rpartition(".")
                if package in gone and package in sys.modules:
                    vars(sys.modules[package]).setdefault(member, module)
            in_order = sorted(kept, key=list(sys.modules).index)
            rebound = {each for name in in_order for each in _refresh(sys.modules[name])}
            suite.forget([stale[name] for name in gone], rebound)
        except BaseException as error:  # A new process will say this in its proper place.
            raise CannotSwap(repr(error)) from None
        return set(stale.values())


def _refresh(module: ModuleType) -> set[str]:
    """Runs a conftest's imports again, and what follows from them. Returns the names that change.

    The rest must not run twice: it may make the very database that has been set up.
    """
    names, file, rebound = vars(module), str(module.__file__), set[str]()
    with tokenize.open(file) as source:
        statements = ast.parse(source.read()).body
    for statement in statements:
        nodes = list(_run_at_import(statement))
        imports = any(isinstance(node, (ast.Import, ast.ImportFrom)) for node in nodes)
        if imports or any(isinstance(node, ast.Name) and node.id in rebound for node in nodes):
            before = dict(names)
            exec(compile(ast.Module([statement], []), file, "exec"), names)
            rebound.update(name for name in names if before.get(name) is not names[name])
    return rebound


def _run_at_import(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        inner: list[ast.AST] = [*node.decorator_list, *node.args.defaults]
    else:
        inner = list(ast.iter_child_nodes(node))
    yield node
    for each in inner:
        yield from _run_at_import(each)
