"""Whether code that runs at import only computes values, or may change what all tests share."""

import builtins
import collections.abc
import re
import sys
from collections.abc import Iterator
from enum import IntEnum

from greenloop.impact.index import Index
from greenloop.impact.mentions import Code
from greenloop.impact.outline import Definition

_IMPURE_BUILTINS = frozenset(
    (
        "setattr",
        "delattr",
        "exec",
        "eval",
        "globals",
        "vars",
        "locals",
        "open",
        "next",
        "__import__",
    )
)
_PURE = re.compile(
    r"(re|math|decimal(?!\.[gs]etcontext)|fractions|datetime|collections|itertools|operator|string"
    r"|textwrap|typing|typing_extensions|dataclasses|enum|abc|functools|contextlib|struct|types"
    r"|json|os\.path|pytest(?!\.importorskip)|hypothesis(?!\.settings\.)|unittest|mock)\.[\w.]+"
    r"|pathlib\.\w+|os\.getenv|os\.environ\.get|logging\.getLogger|threading\.R?Lock"
)
_MUTATES = re.compile(r".*\.(register\w*|start)")
_READING_METHODS = re.compile(
    r"(is|r?split|[lr]?strip|to_|with_|read_|remove(pre|suf)fix)\w*|join|format|lower|upper|title"
    r"|replace|encode|decode|startswith|endswith|items|keys|values|get|copy|union|difference"
    r"|intersection|count|index|resolve|absolute|joinpath|exists|setter|getter|deleter"
    r"|match|search|fullmatch|sub"
)
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
# An abstract base class looks at abstract members alone, and those are followed apart.
_PLAIN_BASES = ("builtins.object", "typing.Generic", "abc.ABC", "abc.ABCMeta")
# A metaclass that has only these looks at no member of its classes.
_SEES_NO_MEMBER = frozenset(("__instancecheck__", "__subclasscheck__", "__repr__"))
MEMBERS_OF_BUILT_INS = frozenset(
    name
    for module in (builtins, collections.abc)
    for each in vars(module).values()
    if isinstance(each, type)
    for name in dir(each)
)


class Lineage(IntEnum):
    PLAIN = 0  # Only code that names a member reads it.
    BUILT_IN = 1  # It is a container or an exception, whose usual members anything may use.
    INSPECTED = 2  # A base or a decorator of the standard library's reads its members.
    FOREIGN = 3  # Another one does, and may also note the class down somewhere.


class Effects:
    """Names are matched across the project, so all namesakes must be harmless for one to be."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._asked: dict[tuple[str, str], bool] = {}

    def only_binds(self, path: str, definition: Definition) -> bool:
        """Imports pass here. What they load is judged apart."""
        if definition.kind == "other":
            return False
        return self.is_harmless(path, definition.code)

    def is_harmless(self, path: str, code: Code) -> bool:
        return not code.writes_elsewhere and all(self._may_call(path, name) for name in code.calls)

    def origin(self, path: str, dotted: str) -> str:
        """The name as its library or its module spells it. The module's own begin with a dot."""
        root, dot, rest = dotted.partition(".")
        outline = self._index.outline(path)
        if origin := outline.origins.get(root):
            is_of_a_package = origin.startswith(f"{root}.") and f"{root}.{root}" != origin
            return f"{root if is_of_a_package else origin}{dot}{rest}"
        if hasattr(builtins, root) and not outline.binding(root):
            return f"builtins.{dotted}"
        return f".{dotted}"

    def _may_call(self, path: str, dotted: str) -> bool:
        if (path, dotted) not in self._asked:
            self._asked[path, dotted] = True  # A function may call itself.
            self._asked[path, dotted] = self._find_out(path, dotted)
        return self._asked[path, dotted]

    def _find_out(self, path: str, dotted: str) -> bool:
        name = dotted.rpartition(".")[2]
        origin = self.origin(path, dotted) if not dotted.startswith(".") else dotted
        if origin.startswith("builtins."):
            return name not in _IMPURE_BUILTINS
        if not self._index.is_of_the_project(origin):
            return bool(_PURE.fullmatch(origin)) and not _MUTATES.fullmatch(origin)
        found = [] if dotted.startswith(".") else list(self._definitions(path, dotted))
        if not found:
            return "." in dotted and _READING_METHODS.fullmatch(name) is not None
        return all(self._may_run(home, definition) for home, definition in found)

    def _may_run(self, path: str, definition: Definition) -> bool:
        name, functions = definition.binds[0], self._index.outline(path).functions
        if not self.only_binds(path, definition):
            return False
        if definition.kind == "function":
            bodies = [each for each in functions if each.qualified == name]
            return all(self.is_harmless(path, each.code) for each in bodies)
        if definition.kind != "class" or self.lineage(path, definition) is Lineage.FOREIGN:
            return False
        bodies = [each for each in functions if each.classes == (name,)]
        constructors = [each for each in bodies if each.name in _CONSTRUCTORS]
        if not all(self.is_harmless(path, each.code) for each in constructors):
            return False
        return all(self._may_call(path, base) for base in definition.bases)

    def _definitions(self, path: str, dotted: str) -> Iterator[tuple[str, Definition]]:
        origin = self.origin(path, dotted)
        name, own = origin.rpartition(".")[2], self._index.outline(path)
        is_its_own = dotted not in own.origins and own.binding(dotted)
        for home, outline in [(path, own)] if is_its_own else self._index.holding(name):
            yield from ((home, each) for each in outline.binding(name) if each.kind != "import")

    def ancestors(self, path: str, definition: Definition) -> list[tuple[str, Definition]]:
        """The class itself, and the project's classes that it derives from."""
        found = [(path, definition)]
        for home, each in found:
            own = (b for b in each.bases if self._index.is_of_the_project(self.origin(home, b)))
            found += (pair for b in own for pair in self._definitions(home, b) if pair not in found)
        return found

    def lineage(self, path: str, definition: Definition) -> Lineage:
        return max(self._own_lineage(*pair) for pair in self.ancestors(path, definition))

    def _own_lineage(self, path: str, definition: Definition) -> Lineage:
        inside = (*definition.classes, *definition.binds)
        has_a_hook = self._index.outline(path).binding("__init_subclass__", inside)
        if definition.kind != "class" or has_a_hook or not self.only_binds(path, definition):
            return Lineage.FOREIGN
        lineage = Lineage.INSPECTED if definition.decorators else Lineage.PLAIN
        for base in definition.bases:
            origin = self.origin(path, base)
            if self._index.is_of_the_project(origin):
                if not any(self._definitions(path, base)):
                    return Lineage.FOREIGN
            elif origin == "builtins.type":
                members = (d for d in self._index.outline(path).definitions if d.classes == inside)
                if not all(_SEES_NO_MEMBER.issuperset(each.binds) for each in members):
                    return Lineage.FOREIGN
            elif origin.partition(".")[0] not in sys.stdlib_module_names:
                return Lineage.FOREIGN
            elif origin not in _PLAIN_BASES:
                is_built_in = origin.startswith(("builtins.", "collections.abc."))
                lineage = max(lineage, Lineage.BUILT_IN if is_built_in else Lineage.INSPECTED)
        return lineage
