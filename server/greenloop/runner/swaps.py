"""How a process that has imported one version of a file can take the next, with no new import."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from greenloop.runner.ids import is_conftest
from greenloop.source.changes import ModuleChange, module_change
from greenloop.source.mentions import Mentions
from greenloop.source.outline import Definition, key_of
from greenloop.source.syntax import FunctionNode, is_generator, parse
from greenloop.workspace.text import split_lines

_DESCRIPTOR = re.compile(r"@(staticmethod|classmethod|property)\b")


class CannotSwap(Exception):
    """The warm process cannot take this edit."""


@dataclass(frozen=True)
class Body:
    """One function's new source."""

    name: str
    classes: tuple[str, ...]
    old_line: int
    line: int
    source: str
    is_edited: bool  # Otherwise it is compiled again only to get probes on its lines.


@dataclass(frozen=True)
class Statement:
    """A definition to run late. With no source, its names are deleted."""

    classes: tuple[str, ...]
    names: tuple[str, ...]
    line: int = 0
    source: str = ""
    is_in_place: bool = False  # The function stays the same object, since others may hold it.


@dataclass(frozen=True)
class Swap:
    path: str
    bodies: tuple[Body, ...] = ()
    shifts: tuple[tuple[int, int], ...] = ()  # What came after this old line has moved by so many.
    statements: tuple[Statement, ...] = ()
    changes_tests: bool = False  # If the file holds tests, they must be collected again.
    reimports: bool = False  # The module is imported again, and so are all that use it.
    may_reimport: bool = False  # It is, if the process finds that the rest cannot be done.


def body_swap(path: str, old: str, new: str) -> Swap | None:
    """The edit, if it changes only the bodies of functions, comments and blank lines."""
    change = module_change(path, old, new)
    if change is None or not change.is_within_bodies or _changes_a_kind(change):
        return None
    return _bodies_and_shifts(path, change, split_lines(new))


def with_probes(swap: Swap, old: str, new: str, lines: Collection[int]) -> Swap:
    """Adds the unchanged functions that hold any of these lines."""
    change, text = module_change(swap.path, old, new), split_lines(new)
    pairs = (pair for pair in (change.kept if change else ()) if pair[1].kind == "function")
    wanted = set(lines)
    bodies = [
        _body(was, now, text, is_edited=False)
        for was, now in pairs
        if not wanted.isdisjoint(range(now.first, now.last + 1))
    ]
    return replace(swap, bodies=(*swap.bodies, *bodies))


def _bodies_and_shifts(path: str, change: ModuleChange, lines: list[str]) -> Swap:
    shifts, shifted = [], 0
    for was, now in sorted(change.pairs, key=lambda pair: pair[0].first):
        if was.kind != "import" and now.first - was.first != shifted:
            shifts.append((was.first - 1, now.first - was.first - shifted))
            shifted = now.first - was.first
    # A comment above a function's first statement moves its body, and nothing else.
    moved = [(a, b) for a, b in change.kept if a.body - a.first != b.body - b.first]
    bodies = (_body(was, now, lines, is_edited=True) for was, now in (*change.rewritten, *moved))
    return Swap(path, tuple(bodies), tuple(shifts))


def _body(was: Definition, now: Definition, lines: list[str], is_edited: bool) -> Body:
    source = "".join(lines[now.first - 1 : now.last])
    return Body(now.name, now.classes, was.first, now.first, source, is_edited)


def _changes_a_kind(change: ModuleChange) -> bool:
    """pytest tells a fixture that yields from one that returns when it collects them."""

    def yields(function: Definition) -> bool:
        tree = parse(f"def _():\n{function.code}") if "yield" in function.code else None
        return bool(tree and isinstance(tree.body[0], FunctionNode) and is_generator(tree.body[0]))

    return any(yields(was) != yields(now) for was, now in change.rewritten)


@dataclass(frozen=True)
class LateDefinitions:
    """Runs changed definitions in the imported module, where no import has made use of them.

    That is right for nearly all such edits, but not all, so it serves only provisional verdicts.
    """

    mentions: Mentions  # Among the files that the process has imported.
    ran_at_import: Collection[str]
    test_files: Collection[str]

    def swap(self, path: str, old: str, new: str) -> Swap | None:
        change, lines = module_change(path, old, new), split_lines(new)
        if change is None or change.is_reordered or is_conftest(path) or _changes_a_kind(change):
            return None
        new_classes = {(*each.classes, each.name) for each in change.added if each.kind == "class"}
        added = [each for each in change.added if not _is_in_any(each, new_classes)]
        redefined = [now for _, now in change.redefined]
        replaced: list[tuple[Definition, Definition | None]] = [*change.redefined]
        replaced += ((each, None) for each in change.removed)
        others = [now for _, now in change.pairs] + change.added
        if not all(self._can_run_late(path, each, others) for each in (*added, *redefined)):
            return None
        if any(_has_a_decorated_class(each, others) for each in change.removed):
            return None
        if any(self._import_has_used(path, was, now) for was, now in replaced):
            return None
        if any(self._is_missed_by_a_star(path, each) for each in added):
            return None
        in_place = [now for was, now in change.redefined if _keeps_its_identity(was, now)]
        statements = [Statement(each.classes, each.names) for each in change.removed]
        for each in sorted((*added, *redefined), key=lambda each: each.first):
            source = "".join(lines[each.first - 1 : each.last])
            is_in_place = each in in_place
            statements.append(Statement(each.classes, each.names, each.first, source, is_in_place))
        swap = _bodies_and_shifts(path, change, lines)
        return replace(swap, statements=tuple(statements), changes_tests=True)

    def _can_run_late(self, path: str, new: Definition, module: Sequence[Definition]) -> bool:
        if new.kind == "other" or new.is_conditional or "*" in new.names:
            return False
        if new.kind == "assignment" and new.name.startswith("__"):  # Such as `__all__`.
            return False
        if _is_decorated(new) and new.kind == "function" and path not in self.test_files:
            return False  # The decorator may register it somewhere.
        namesakes = sum(each.classes == new.classes and each.names == new.names for each in module)
        return namesakes == 1 and not _has_a_decorated_class(new, module)

    def _import_has_used(self, path: str, old: Definition, new: Definition | None) -> bool:
        if old.kind in ("other", "class") or old.is_conditional or "*" in old.names:
            return True
        if old.kind == "function" and key_of(path, old.qualified) in self.ran_at_import:
            return True
        if old.kind == "function" and _is_decorated(old) and path not in self.test_files:
            return True
        if new and _keeps_its_identity(old, new):
            return False  # It is changed in place, so whoever holds it has the new one.
        if old.kind == "assignment" and self._is_for_a_library(path, old):
            return True
        return any(self._is_read_at_import(path, old, name, new is None) for name in old.names)

    def _is_read_at_import(self, path: str, old: Definition, name: str, is_gone: bool) -> bool:
        only_in = path if old.kind == "import" else ""
        for source, user, is_in_body in self.mentions.of(name, only_in):
            if not is_in_body or key_of(source, user.qualified) in self.ran_at_import:
                return True
        # `from module import name` is a use only if the name has gone. Otherwise it is updated.
        return is_gone and self._is_imported_as(path, name, "*")

    def _is_missed_by_a_star(self, path: str, new: Definition) -> bool:
        """A module that has taken `*` from this one would lack the new name."""
        if new.classes or new.kind == "import" or not self._is_imported_as(path, "*"):
            return False
        return any(set(self.mentions.files_with(name)) - {path} for name in new.names)

    def _is_for_a_library(self, path: str, assignment: Definition) -> bool:
        """Nothing here reads it, or imports its file. Django loads settings and apps by name."""
        if path in self.test_files:
            return False
        return not (any(self.mentions.imports_of(path)) and any(self.mentions.of(assignment.name)))

    def _is_imported_as(self, path: str, *names: str) -> bool:
        """Whether an import from this module binds one of these names."""
        return any(set(names) & set(each.names) for _, each in self.mentions.imports_of(path))


def _keeps_its_identity(was: Definition, now: Definition) -> bool:
    """Whether it is a function whose new header can be given to the very same object."""
    if was.kind != "function" or _is_decorated(was) or _is_decorated(now):
        return False
    return _DESCRIPTOR.findall(was.header) == _DESCRIPTOR.findall(now.header)


def _is_decorated(definition: Definition) -> bool:
    return _DESCRIPTOR.sub("", definition.header).lstrip().startswith("@")


def _has_a_decorated_class(member: Definition, module: Sequence[Definition]) -> bool:
    """Such a decorator, as that of a dataclass, has looked at the members as they were."""
    decorated = (each for each in module if each.kind == "class" and _is_decorated(each))
    return _is_in_any(member, [(*each.classes, each.name) for each in decorated])


def _is_in_any(member: Definition, classes: Iterable[tuple[str, ...]]) -> bool:
    return any(member.classes[: len(each)] == each for each in classes)
