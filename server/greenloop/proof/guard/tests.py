"""Matches the tests, fixtures and helpers across a patch, and objects where they check less."""

import ast
import functools
import posixpath
import re
from dataclasses import dataclass, replace

from greenloop.proof.guard.bodies import SKIPS, difference
from greenloop.proof.guard.module import (
    Module,
    Pairs,
    Scope,
    defined,
    is_main_guard,
    is_prose,
    words_in,
)
from greenloop.proof.guard.normal import normal
from greenloop.proof.guard.objection import Objection, Objections
from greenloop.proof.guard.renames import Renames
from greenloop.proof.guard.roles import FileRoles
from greenloop.source.imports import Import, imported_by
from greenloop.source.syntax import FunctionNode, first_line, unparse

# Names that pytest or unittest act on by themselves.
_SPECIAL = re.compile(
    r"pytest_\w+|pytestmark|collect_ignore\w*|__(?!all__|author__)\w+__|load_tests|run|debug"
    r"|(async)?(set_?up|tear_?down)(_?(class|module|method|function))?|assert[A-Z]\w*"
    r"|fail|failureException|subTest",
    re.IGNORECASE,
)
_INERT_HOOKS = ("pytest_addoption", "pytest_report_header", "pytest_assertrepr_compare")


@dataclass(frozen=True, eq=False)
class _Unit:
    """One statement of a test module or of a class in it, in normal form."""

    module: Module
    scope: Scope
    name: str
    node: ast.stmt
    line: int

    @property
    def is_test(self) -> bool:
        return isinstance(self.node, FunctionNode) and self.name.startswith("test")

    @property
    def id(self) -> str:
        return "::".join((self.module.path, *self.scope, self.name))

    @property
    def title(self) -> str:
        return ".".join((*self.scope, self.name)).strip(".") or "code that the tests run at import"

    @property
    def is_used_implicitly(self) -> bool:
        marks = "".join(map(unparse, getattr(self.node, "decorator_list", ())))
        return not self.name or "autouse" in marks or bool(_SPECIAL.fullmatch(self.name))

    @functools.cached_property
    def dump(self) -> str:
        return ast.dump(self.node)

    @functools.cached_property
    def words(self) -> set[str]:
        return words_in(self.node)


def _units(module: Module, renames: Renames) -> list[_Unit]:
    units = []
    for scope, node in module.members():
        if not is_prose(node) and not is_main_guard(node) and not _only_imports(node):
            plain = normal(node, module, renames)
            name = defined(node) if isinstance(node, FunctionNode) else ""
            name = name if name.startswith("test") else renames.settle(defined(node))
            units.append(_Unit(module, scope, name, plain, first_line(node)))
    return units


def _only_imports(node: ast.stmt) -> bool:
    if isinstance(node, ast.If) and unparse(node.test).endswith("TYPE_CHECKING"):
        return all(map(_only_imports, (*node.body, *node.orelse)))
    return isinstance(node, Import)


class TestChanges:
    """The test side of a patch. `pairs` are its Python files, before and after."""

    def __init__(self, pairs: Pairs, renames: Renames, roles: FileRoles) -> None:
        self._renames, self._roles = renames, roles
        self._old = [unit for old, _ in pairs for unit in _units(old, renames)]
        self._new = [unit for _, new in pairs for unit in _units(new, renames)]
        self._after = {new.path: new for _, new in pairs}
        self._successors: dict[_Unit, _Unit] = {}
        self._match()
        self.moves = {old.id: new.id for old, new in self._successors.items() if old.is_test}
        kept = set(self._successors.values())
        added = [unit for unit in self._new if unit not in kept]
        self.objections = [
            replace(each, subject=unit.dump + self._successors.get(unit, unit).dump)
            for unit in self._old
            for each in self._judge_old(unit)
        ]
        for unit in added:
            self.objections += (replace(each, subject=unit.dump) for each in self._judge_new(unit))
        self.objections += [each for old, new in pairs for each in self._judge_imports(old, new)]

    def _match(self) -> None:
        places: dict[str, list[_Unit]] = {}
        for unit in self._new:
            places.setdefault(unit.id, []).append(unit)
        for old in self._old:
            here = places.get(old.id, [])
            twins = [new for new in here if new.dump == old.dump] or (here if old.name else [])
            if twins:
                self._successors[old] = twins[0]
                here.remove(twins[0])
        free = [unit for here in places.values() for unit in here]
        for old in (unit for unit in self._old if unit not in self._successors):
            namesakes = [new for new in free if new.name == old.name]
            renamed = [new for new in free if new.is_test] if old.is_test else []
            for new in (*namesakes, *renamed):
                if not difference(old.node, new.node, old.is_test):
                    self._successors[old] = new
                    free.remove(new)
                    break

    def _judge_old(self, old: _Unit) -> Objections:
        new, path = self._successors.get(old), old.module.path
        if new is None:
            if old.is_test:
                what = f"deletes {old.title}, or renames it out of collection"
                yield Objection(path, old.line, what, "expectation", drops_a_test=True)
            elif self._is_still_needed(old):
                yield Objection(path, old.line, f"removes or rewrites {old.title}", "weakening")
        elif new.dump != old.dump and (found := difference(old.node, new.node, old.is_test)):
            path, what = new.module.path, f"{found.what} {old.title}"
            if not old.name.startswith("pytest_"):
                yield Objection(path, found.line, what, found.severity)
            elif not old.name.startswith(_INERT_HOOKS):
                yield _hook(path, found.line, what, old.name)
        elif old.is_test and new.scope != old.scope:
            homes = [u for u in self._new if u.id == new.id.rpartition("::")[0] and new.scope]
            for home in (each for each in homes if isinstance(each.node, ast.ClassDef)):
                assert isinstance(home.node, ast.ClassDef)
                if SKIPS.search("".join(map(unparse, home.node.decorator_list))):
                    yield Objection(new.module.path, home.line, f"skips {old.title}", "weakening")

    def _is_still_needed(self, old: _Unit) -> bool:
        """Dead code may go, and so may a skip. The tests of a class are judged one by one."""
        if old.name == "pytestmark" and SKIPS.search(unparse(old.node)):
            return False
        if old.is_used_implicitly:
            return True
        if isinstance(old.node, ast.ClassDef) and old.name.startswith("Test"):
            return False
        users = (new for new in self._successors.values() if new.module.path == old.module.path)
        if any(old.name in new.words for new in users):
            return True
        is_shared = not self._roles.is_test_module(old.module.path)
        return is_shared and self._roles.tests_mention(old.name, but=self._after)

    def _judge_new(self, new: _Unit) -> Objections:
        path = new.module.path
        is_a_hook = new.name.startswith("pytest_") and not _is_inert_hook(new)
        if is_a_hook or new.name.startswith("collect_ignore"):
            what = f"adds {new.name}, which can change the tests' results"
            yield _hook(path, new.line, what, new.name)
        elif _is_inert_hook(new) or _is_label(new) or new.is_test:
            if new.is_test and any(kept.id == new.id for kept in self._successors.values()):
                yield Objection(path, new.line, f"hides {new.title} behind a namesake", "weakening")
        elif new.is_used_implicitly and self._reaches_old_tests(new):
            what = f"adds {new.title}, which acts on existing tests unasked"
            yield Objection(path, new.line, what, "weakening")
        elif self._shadows(new):
            what = f"redefines {new.name}, which existing tests use"
            yield Objection(path, new.line, what, "weakening")

    def _neighbours(self, unit: _Unit) -> list[tuple[_Unit, _Unit]]:
        """The code from before the patch that now lies within this unit's reach."""
        beside = [(old, new) for old, new in self._successors.items() if new.module is unit.module]
        return [(old, new) for old, new in beside if new.scope[: len(unit.scope)] == unit.scope]

    def _reaches_old_tests(self, unit: _Unit) -> bool:
        path = unit.module.path
        if not unit.scope and posixpath.basename(path) in ("conftest.py", "__init__.py"):
            return self._roles.has_tests_in(posixpath.dirname(path))
        had_it = {old.module for old in self._old if old.dump == unit.dump}
        return any(old.module not in had_it for old, _ in self._neighbours(unit))

    def _shadows(self, unit: _Unit) -> bool:
        path = unit.module.path
        has_a_namesake = any(kept.id == unit.id for kept in self._successors.values())
        if has_a_namesake and isinstance(unit.node, ast.ClassDef):
            return True
        if path.endswith("conftest.py") and "fixture" in unparse(unit.node):
            return self._roles.tests_define(unit.name)
        # A test that moves may take along a copy of what it used.
        copied_from = {u.module for u in self._old if u.dump == unit.dump and u.module.path != path}
        for old, new in self._neighbours(unit):
            used = {word.partition(".")[0] for word in old.words} | {old.name}
            if unit.name in used and old.module not in copied_from:
                return True
            if unit.module.origins.get(unit.name) in new.words:
                return True
        return False

    def _judge_imports(self, old: Module, new: Module) -> Objections:
        """An import can also replace a builtin, a fixture or a helper of the module's own."""
        kept = self._successors.values()
        own = {unit.name for unit in kept if unit.module is new and not unit.scope}
        fixtures = {each.arg for each in ast.walk(old.tree) if isinstance(each, ast.arg)}
        known = {each.origin for each in imported_by(*old.tree.body)}
        for node in new.tree.body:
            for name, origin in ((each.name, each.origin) for each in imported_by(node)):
                if origin in known or name in self._renames.homes:
                    continue
                if name.startswith("pytest_") and isinstance(node, ast.ImportFrom):
                    yield _hook(new.path, node.lineno, f"imports the hook {name}", name)
                elif (
                    (name == "*" and (old.tree.body or new.name == "conftest"))
                    or name in own
                    or (name in fixtures and "." in origin)
                ):
                    what = f"imports {origin} over what existing tests use"
                    yield Objection(new.path, node.lineno, what, "weakening", subject=name)


def _hook(path: str, line: int, what: str, name: str) -> Objection:
    return Objection(path, line, what, "weakening", "hook", frozenset([name]))


def _is_inert_hook(unit: _Unit) -> bool:
    if unit.name == "pytest_configure" and isinstance(unit.node, FunctionNode):
        steps = map(unparse, unit.node.body)
        return all(re.match(r"\w+\.addinivalue_line\('markers', ", step) for step in steps)
    return unit.name in _INERT_HOOKS


def _is_label(unit: _Unit) -> bool:
    label = r"pytestmark = pytest\.mark\.\w+"
    text = unparse(unit.node)
    return bool(re.fullmatch(label, text)) and not SKIPS.search(text)
