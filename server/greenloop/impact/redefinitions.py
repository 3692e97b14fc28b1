"""Whether a warm process can take an edit to a top level, by running only the new statements."""

import builtins
import re
import sys
from collections import Counter
from dataclasses import dataclass, field

from greenloop.impact.effects import Effects, Lineage
from greenloop.impact.index import Index, module_name
from greenloop.impact.outline import Definition, Outline
from greenloop.impact.readers import Name, Readers
from greenloop.runner.messages import Body, Copy, Statement, Swap
from greenloop.workspace.text import source_of, split_lines

# These give the same whenever they run, and read nothing that would have to be recorded.
_CONSTANT = re.compile(
    r"(builtins|re|math|decimal|fractions|collections|typing|dataclasses|enum|functools)\.\w+"
    r"|datetime\.timedelta|logging\.getLogger"
)
_DESCRIPTORS = {"staticmethod", "classmethod", "property"}


@dataclass
class TopLevelEdit:
    path: str
    old: Outline
    new: Outline
    removed: list[Definition] = field(default_factory=list)
    added: list[Definition] = field(default_factory=list)
    reworded: list[str] = field(default_factory=list)  # Whose docstring changes; "" is the module.


def redefining_swap(edit: TopLevelEdit, readers: Readers, index: Index) -> Swap | None:
    """No import may have used the changed names, other than to copy them."""
    if edit.reworded or edit.old.in_examples != edit.new.in_examples:
        return None
    if Counter(map(_name, edit.removed)) - Counter(map(_name, edit.added)):
        return None  # Only a new import shows who misses it.
    if not all(_can_run_late(each, edit, readers.effects) for each in edit.added):
        return None
    if not all(
        set(each.decorators) <= _DESCRIPTORS and each.kind != "class" for each in edit.removed
    ):
        return None
    copies = _copies(readers, index)
    lines = split_lines(source_of(index.snapshot.read(edit.path)))
    moved = _bodies_and_shifts(edit, lines)
    if copies is None or moved is None:
        return None
    new_classes = {(*each.classes, *each.binds) for each in edit.added if each.kind == "class"}
    statements = [
        Statement(
            d.classes,
            d.binds,
            d.first,
            "".join(lines[d.first - 1 : d.last]),
            _name(d) in map(_name, edit.removed),
        )
        for d in edit.added
        if not any(d.classes[: len(outer)] == outer for outer in new_classes)
    ]
    return Swap(edit.path, *moved, tuple(statements), copies)


def _name(definition: Definition) -> tuple[object, ...]:
    return definition.kind, definition.classes, definition.binds


def _can_run_late(definition: Definition, edit: TopLevelEdit, effects: Effects) -> bool:
    """Whether it gives the same after the whole import as it would in its own place."""
    new, path = edit.new, edit.path
    is_alone = all(len(new.binding(name, definition.classes)) == 1 for name in definition.binds)
    shares_a_line = any(
        other.first == definition.first and other is not definition and other.kind != "import"
        for other in new.definitions
    )
    if definition.is_conditional or shares_a_line or not is_alone or "*" in new.origins:
        return False
    if definition.kind == "import":
        on_its_line = (each for each in new.definitions if each.first == definition.first)
        return not definition.classes and all(_is_standard(each) for each in on_its_line)
    if definition.kind == "class" and effects.lineage(path, definition) is Lineage.FOREIGN:
        return False
    if definition.kind == "function" and _name(definition) in map(_name, edit.removed):
        (earlier, *_) = edit.old.binding(definition.binds[0], definition.classes)
        if earlier.decorators != definition.decorators:
            return False
    if definition.kind == "condition":
        return False
    if not all(_CONSTANT.fullmatch(effects.origin(path, call)) for call in definition.code.calls):
        return False
    names = (each for each in definition.code.mentions if each.isidentifier())
    return all(_is_steady(name, definition, new) for name in names)


def _is_standard(definition: Definition) -> bool:
    return all(each.partition(".")[0] in sys.stdlib_module_names for each in definition.imported)


def _is_steady(name: str, user: Definition, outline: Outline) -> bool:
    """Whether the name is bound once, before its user, to something that nothing changes later."""
    if user.classes and outline.binding(name, user.classes):
        return False
    bindings = outline.binding(name)
    if not bindings:
        return hasattr(builtins, name) or name == "__name__"
    if name in user.annotations and "annotations" in outline.origins:
        return True  # They are never evaluated.
    if len(bindings) > 1 or bindings[0].last >= user.first or bindings[0].is_conditional:
        return False
    if name in user.annotations or bindings[0].kind == "function":
        return True
    if bindings[0].kind == "class":
        return not any(each.startswith(f"{name}.") for each in user.code.mentions)
    return bindings[0].kind == "import" and _is_standard(bindings[0])


def _copies(readers: Readers, index: Index) -> tuple[Copy, ...] | None:
    """The names that other modules have imported. None if they may stand for something else."""
    copies, left_out = [], set[Name]()
    for copy, source in readers.copies:
        bindings = index.outline(copy.path).binding(copy.name)
        namesakes = [path for path in index.paths if module_name(path) == module_name(source.path)]
        if copy.classes or len(bindings) > 1 or len(namesakes) > 1:
            return None
        if not bindings:  # It comes by `import *`, if at all.
            is_exported = _is_exported(source, index)
            if is_exported is None or not _is_only_star_source(copy, source, index):
                return None
            if not is_exported or source in left_out:
                left_out.add(copy)
                continue
        elif bindings[0].kind != "import" or bindings[0].is_conditional:
            return None
        copies.append(Copy(copy.path, copy.name, source.path, source.name))
    return tuple(copies)


def _is_only_star_source(copy: Name, source: Name, index: Index) -> bool:
    for path, outline in index.holding(copy.name):
        if path != source.path and any(d.kind != "import" for d in outline.binding(copy.name)):
            return False
    return True


def _is_exported(name: Name, index: Index) -> bool | None:
    """None if `__all__` is computed."""
    outline = index.outline(name.path)
    lists = outline.binding("__all__")
    if not lists:
        return not name.name.startswith("_")
    mentions = lists[0].code.mentions
    if len(lists) > 1 or "__all__" in outline.mentions or any(m[0] != "'" for m in mentions):
        return None
    return f"'{name.name}" in mentions


def _bodies_and_shifts(
    edit: TopLevelEdit, lines: list[str]
) -> tuple[tuple[Body, ...], tuple[tuple[int, int], ...]] | None:
    redefined = {(*each.classes, *each.binds) for each in edit.removed}
    added = {(*each.classes, *each.binds) for each in edit.added} - redefined
    successors = [each for each in edit.new.functions if (*each.classes, each.name) not in added]
    if [each.qualified for each in successors] != [each.qualified for each in edit.old.functions]:
        return None
    bodies, shifts, shifted = [], [], 0
    for old, new in zip(edit.old.functions, successors, strict=True):
        if new.first - old.first != shifted:
            shifts.append((old.first - 1, new.first - old.first - shifted))
            shifted = new.first - old.first
        if new.text != old.text and (*new.classes, new.name) not in redefined:
            source = "".join(lines[new.first - 1 : new.last])
            bodies.append(Body(new.name, new.classes, old.first, new.first, source))
    return tuple(bodies), tuple(shifts)
