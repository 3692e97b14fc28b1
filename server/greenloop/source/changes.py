"""What an edit has done to a module, definition by definition."""

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenloop.source.outline import Definition, outline
from greenloop.source.syntax import cached_per_file, parse


@dataclass
class ModuleChange:
    added: list[Definition] = field(default_factory=list)
    removed: list[Definition] = field(default_factory=list)
    # These three hold pairs of the old definition and the new.
    redefined: list[tuple[Definition, Definition]] = field(default_factory=list)
    rewritten: list[tuple[Definition, Definition]] = field(default_factory=list)  # Only its body.
    kept: list[tuple[Definition, Definition]] = field(default_factory=list)  # Its lines may move.
    is_reordered: bool = False

    @property
    def is_within_bodies(self) -> bool:
        return not (self.added or self.removed or self.redefined or self.is_reordered)

    @property
    def pairs(self) -> list[tuple[Definition, Definition]]:
        return [*self.redefined, *self.rewritten, *self.kept]


def module_change(path: str, old: str, new: str) -> ModuleChange | None:
    """None if either version does not parse. The answer is shared, and must not be changed."""
    change: ModuleChange | None = cached_per_file(_module_change, path)(path, old, new)
    return change


def _module_change(path: str, old: str, new: str) -> ModuleChange | None:
    before, after = outline(old, path), outline(new, path)
    if before is None or after is None:
        return None
    change, earlier, line = ModuleChange(), _by_identity(before), 0
    for identity, now in _by_identity(after).items():
        was = earlier.pop(identity, None)
        if was is None:
            change.added.append(now)
            continue
        if now.kind != "import":  # Sorting the imports is an everyday edit, and rarely matters.
            change.is_reordered |= was.first < line
            line = was.first
        has_moved_block = was.is_conditional != now.is_conditional
        if has_moved_block or (was.header, was.docstring) != (now.header, now.docstring):
            change.redefined.append((was, now))
        elif was.code != now.code:
            change.rewritten.append((was, now))
        else:
            change.kept.append((was, now))
    change.removed += earlier.values()
    return change


def _by_identity(definitions: Sequence[Definition]) -> dict[object, Definition]:
    """A name may be bound several times. A statement that binds none is known by its text."""
    seen: Counter[object] = Counter()
    found: dict[object, Definition] = {}
    for each in definitions:
        identity = each.kind, each.classes, each.names or each.header
        seen[identity] += 1
        found[identity, seen[identity]] = each
    return found


def differs_in_code(was: Definition, now: Definition) -> bool:
    """Whether two bodies differ in more than their comments and their layout."""
    trees = (parse(f"def _():\n{each.code}") for each in (was, now))
    old, new = (tree and ast.dump(tree) for tree in trees)
    return old is None or old != new
