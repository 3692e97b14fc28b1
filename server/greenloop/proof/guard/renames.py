"""Finds what a patch renames or moves, so that a test which follows suit is still the same test."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from greenloop.proof.guard.module import Module, Pairs, Scope, defined
from greenloop.source.syntax import FunctionNode, parameters, unparse

_LEAST_SIMILARITY = 0.6  # a renamed function may be mended at the same time
_MOST_COMPARED = 40


@dataclass
class Renames:
    names: dict[str, str] = field(default_factory=dict)  # the old name, by the new
    keywords: dict[str, str] = field(default_factory=dict)  # the same for parameters
    homes: dict[str, set[str]] = field(default_factory=dict)  # a moved name's two modules
    files: dict[tuple[str, str], str] = field(default_factory=dict)  # where a file's name went

    def settle(self, dotted: str) -> str:
        """One spelling for a dotted name, the same before the patch and after it."""
        parts = [self.names.get(part, part) for part in dotted.split(".")]
        for index in range(len(parts) - 1, 0, -1):
            if parts[index - 1] in self.homes.get(parts[index], ()):
                return ".".join(parts[index:])
        return ".".join(parts)


@dataclass(frozen=True)
class _Definition:
    module: Module
    scope: Scope
    name: str
    node: ast.stmt

    @property
    def shape(self) -> list[str]:
        return [w for w in re.findall(r"\w+|\S", unparse(self.node)) if w != self.name]


def _definitions(module: Module) -> dict[tuple[Scope, str, type], _Definition]:
    found = {}
    for scope, node in module.members():
        if (name := defined(node)) and not re.match(r"__|test|Test|pytest", name):
            kind = ast.Assign if isinstance(node, ast.AnnAssign) else type(node)
            found[scope, name, kind] = _Definition(module, scope, name, node)
        if not scope or name != "__init__":
            continue
        for each in ast.walk(node):
            if isinstance(each, ast.Assign) and isinstance(each.targets[0], ast.Attribute):
                definition = _Definition(module, scope, each.targets[0].attr, each)
                found.setdefault((scope, definition.name, ast.Assign), definition)
    return found


def find_renames(pairs: Pairs, is_source: Callable[[str], bool]) -> Renames:
    """Only what is gone from its place can have been renamed, and only into something new."""
    renames = Renames()
    gone: dict[object, list[_Definition]] = defaultdict(list)
    added: dict[object, list[_Definition]] = defaultdict(list)
    for old, new in pairs:
        was, now, side = _definitions(old), _definitions(new), is_source(old.path)
        for key in {**was, **now}:
            if key in was and key in now:
                _compare_parameters(was[key].node, now[key].node, renames, side)
            else:
                group = side, len(key[0]), key[2]
                (gone if key in was else added)[group].append(was.get(key) or now[key])
    for kind, removed in gone.items():
        for each in removed:
            if successor := _successor(each, removed, added[kind]):
                added[kind].remove(successor)
                _compare_parameters(each.node, successor.node, renames, is_source(each.module.path))
                if successor.name != each.name:
                    renames.names[successor.name] = each.name
                if successor.module.path != each.module.path and not each.scope:
                    homes = renames.homes.setdefault(each.name, set())
                    homes |= {each.module.name, successor.module.name}
                    renames.files[each.module.path, each.name] = successor.module.path
    return renames


def _successor(
    old: _Definition, removed: list[_Definition], new: list[_Definition]
) -> _Definition | None:
    if namesakes := [each for each in new if each.name == old.name]:
        return namesakes[0]
    free = [each for each in new if all(each.name != other.name for other in removed)]
    shape = old.shape
    compared = free[:_MOST_COMPARED]
    scored = [(SequenceMatcher(None, shape, each.shape).ratio(), each) for each in compared]
    score, best = max(scored, key=lambda pair: pair[0], default=(0, None))
    return best if score >= _LEAST_SIMILARITY else None


def _compare_parameters(old: ast.stmt, new: ast.stmt, renames: Renames, is_source: bool) -> None:
    if is_source and isinstance(old, FunctionNode) and isinstance(new, FunctionNode):
        was, now = ([each.arg for each in parameters(side)] for side in (old, new))
        for before, after in zip(was, now, strict=False):
            if before not in now and after not in was:
                renames.keywords[after] = before
