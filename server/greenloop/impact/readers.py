"""Follows a changed name to all the code that can read it, through what imports compute from it."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from greenloop.impact.effects import MEMBERS_OF_BUILT_INS, Effects, Lineage
from greenloop.impact.impact import Impact
from greenloop.impact.index import Index, module_name
from greenloop.impact.mentions import ANY_ATTRIBUTE, ANY_GLOBAL, ANY_OF_SELF, WORDS_OF_LOOKUPS
from greenloop.impact.outline import Classes, Definition, FunctionBody, Outline
from greenloop.runner import inputs
from greenloop.runner.ids import family, file_of, is_a_doctest, is_conftest, is_test_module
from greenloop.source.syntax import keys_of

# pytest, Python or a library looks for these by itself.
_FOR_PYTEST = re.compile(r"pytest.*|(set_?up|tear_?down).*|load_tests|runTest", re.IGNORECASE)
_PROTOCOLS = re.compile(
    r"__\w+__|_\w+_|(read|write|seek)\w*|tell|flush|close|fileno|closed|isatty|encoding|keys|items"
    r"|values|get|append|add|update|copy|send|throw|filter|format|name|_fields|_asdict|dtype|shape"
)
_SHAPES_OTHER_TESTS = re.compile(
    r"fixture$|\bmark\.(?!parametrize|skip|xfail)"
)  # Marks can reorder.
# Their signature is read as that of their class, or Python binds them in a way of its own.
_SIGN_THEIR_CLASS = ("__init__", "__new__", "__call__", "__class_getitem__")
_OF_ALL_READERS = ("__getattr__", "__dir__", "__path__")
_LARGEST_TEMPLATE = 1 << 20


class Name(NamedTuple):
    path: str
    classes: Classes
    name: str


class Readers:
    def __init__(self, index: Index, impact: Impact) -> None:
        self._index, self._recorded, self.impact = index, impact.recorded, impact
        self.effects = Effects(index)
        self.copies: list[tuple[Name, Name]] = []  # The name that an import binds, and its source.
        self.is_used_at_import = False  # An import computes something from it, or tests come of it.
        self.redefined: set[Name] = set()  # Methods of which only the signature or body changes.
        self._seen: set[Name] = set()
        self._pending: list[Name] = []
        self._module_aliases: dict[str, set[str]] = {}

    def follow(self) -> None:
        """Goes on from the changes that it has been told of."""
        while self._pending and not self.impact.everything:
            name = self._pending.pop(0)
            if name.classes:
                self._of_member(name)
            else:
                self._of_global(name)

    def name_changes(self, name: Name) -> None:
        if name not in self._seen:
            self._seen.add(name)
            self._pending.append(name)

    def function_changes(self, path: str, function: FunctionBody) -> None:
        """It may now do something else."""
        keys = keys_of(path, function.qualified)
        self.impact.affect_functions(keys, 2)
        if not self._recorded.at_import.isdisjoint(keys):
            self.results_at_import_change(path, function)

    def results_at_import_change(self, path: str, function: FunctionBody) -> None:
        self.is_used_at_import = True
        if self.effects.is_harmless(path, function.code):
            self.name_changes(Name(path, function.classes, function.name))
        else:
            self.impact.everything = True

    def definition_changes(self, path: str, definition: Definition) -> None:
        """It may now bind its names to something else. It must do nothing besides."""
        if definition.classes and _is_abstract(definition):
            self.name_changes(Name(path, definition.classes[:-1], definition.classes[-1]))
        if any(map(_SHAPES_OTHER_TESTS.search, definition.decorators)):
            self._affect_tests_in(path)
        else:
            for name in definition.binds:
                self.name_changes(Name(path, definition.classes, name))
                if definition.kind == "function":  # A library may call it, and so name it nowhere.
                    qualified = ".".join((*definition.classes, name))
                    self.impact.affect_functions(keys_of(path, qualified), 2)

    def keeps_to_itself(self, path: str, definition: Definition, effects: Effects) -> bool:
        """Whatever a test's parameters call, it is taken to make values for that test alone."""
        is_a_test = definition.kind == "function" and definition.binds[0].startswith("test")
        has_only_marks = all("mark." in each for each in definition.decorators)
        if is_a_test and has_only_marks and self._holds_tests(path):
            return True
        return effects.only_binds(path, definition)

    def of_mentions(self, *mentions: str) -> None:
        """Affects the code that has one of these, in any file."""
        words = (re.sub(r"^(import |\W)", "", each) for each in mentions)
        for path, outline in self._index.holding(*words):
            self._affect(path, outline, set(mentions))

    def _affect(self, path: str, outline: Outline, mentions: Set[str]) -> None:
        if outline.mentions.isdisjoint(mentions):
            return
        for function in outline.functions:
            if not function.code.mentions.isdisjoint(mentions):
                self.function_changes(path, function)
        for definition in outline.definitions:
            if not definition.code.mentions.isdisjoint(mentions) and definition.binds != (
                "__all__",
            ):
                self.is_used_at_import = True
                self.impact.everything |= not self.keeps_to_itself(path, definition, self.effects)
                self.definition_changes(path, definition)

    def _of_global(self, changed: Name) -> None:
        path, _, name = changed
        if self._is_read_unnamed(changed):
            return
        module = module_name(path)
        exported = self._other_names_of(module)
        for other, outline in self._index.holding(name, module, *exported):
            mentions, aliases = {f"'{name}"}, _names_for(module, outline)
            for each in exported:
                if not outline.mentions.isdisjoint((f"import {each}", f".{each}")):
                    aliases |= _names_for(each, outline)
            for alias in aliases:
                mentions |= {f"{alias}.{name}", f"*{alias}"}
            if other == path:
                mentions |= {name, ANY_GLOBAL}
            elif ANY_GLOBAL in outline.mentions:  # It may take the module from `sys.modules`.
                mentions.add(f".{name}")
            self._affect(other, _without_definitions_of(changed, other, outline), mentions)
            self._follow_imports(changed, other, outline)
        self._of_text(name)

    def _other_names_of(self, module: str) -> set[str]:
        """After `import settings as conf`, a third file can take `conf` from that importer."""
        if module not in self._module_aliases:
            self._module_aliases[module] = {
                alias
                for _, outline in self._index.holding(module)
                for alias in _names_for(module, outline) - {module}
                if not outline.origins[alias].startswith(f"{alias}.")  # As `import a.b` binds `a`.
            }
        return self._module_aliases[module]

    def _is_read_unnamed(self, changed: Name) -> bool:
        """Returns True if nothing is left to follow."""
        path, _, name = changed
        for loading in inputs.ways_to_load_by_name(path):
            self.impact.affect_takers_of(loading)
        if self.impact.everything or is_conftest(path) or name in _OF_ALL_READERS:
            self.impact.everything = True
            return True
        classes = [each for each in self._index.outline(path).binding(name) if each.kind == "class"]
        is_named_as_a_test = name.lower().startswith("test")
        if _FOR_PYTEST.fullmatch(name):
            self._affect_tests_in(path)
        elif (
            (classes and self._holds_tests(path))
            or is_named_as_a_test
            or self.tests_named(path, name)
        ):
            self._affect_tests_named(path, name)
        return False

    def _follow_imports(self, changed: Name, path: str, outline: Outline) -> None:
        module = module_name(changed.path)
        if outline.mentions.isdisjoint(
            (f"{module}.{changed.name}", f".{changed.name}", f"{module}.*")
        ):
            return
        for definition in (each for each in outline.definitions if each.kind == "import"):
            for bound, origin in zip(definition.binds, definition.imported, strict=True):
                name = origin.rpartition(".")[2]
                if name in (changed.name, "*") and self._may_come_from(changed.path, origin, path):
                    copy = Name(path, definition.classes, changed.name if name == "*" else bound)
                    if copy != changed:
                        self.copies.append((copy, changed))
                        self.name_changes(copy)

    def _may_come_from(self, source: str, origin: str, importer: str) -> bool:
        module = origin.rpartition(".")[0].rpartition(".")[2]
        if module:
            return module == module_name(source) and self._index.is_of_the_project(origin)
        for _ in range(len(origin) - len(origin.lstrip("."))):  # As in `from .. import name`.
            importer = posixpath.dirname(importer)
        return source == posixpath.join(importer, "__init__.py")

    def _of_member(self, changed: Name) -> None:
        path, classes, name = changed
        owner = Name(path, classes[:-1], classes[-1])
        kin = self._kin_of(owner)
        if name.startswith("test"):
            for home in {home for home, _ in kin}:
                self._affect_tests_named(home, name)
        elif self._may_be_read_unnamed(changed, kin):
            self.is_used_at_import = True
            self.name_changes(owner)
            if changed not in self.redefined:  # Otherwise the map knows who has called it.
                self._affect_methods(kin, None)

        own = _without_definitions_of(changed, path, self._index.outline(path))
        members = [each for each in own.definitions if each.classes == classes]
        self._affect(path, Outline(members, mentions=own.mentions), {name})
        if not (name.startswith("__") and name.endswith("__")):
            self.of_mentions(f".{name}", f"'{name}")
            if name.startswith("__"):  # Outside its class, a private name is spelled so.
                mangled = f"_{classes[-1].lstrip('_')}{name}"
                self.of_mentions(f".{mangled}", f"'{mangled}")
            self._affect_methods(kin, ANY_OF_SELF)
            self._affect_lookups()
            self._of_text(name)
        if changed not in self.redefined:
            self._affect_protocols_with(name)

    def _may_be_read_unnamed(self, changed: Name, kin: list[tuple[str, Definition]]) -> bool:
        name = changed.name
        lineage = max((self.effects.lineage(*pair) for pair in kin), default=Lineage.FOREIGN)
        if lineage > Lineage.BUILT_IN or _FOR_PYTEST.fullmatch(name):
            return True
        for path, each in kin:
            members = self._index.outline(path).binding(name, (*each.classes, *each.binds))
            if any(map(_is_abstract, members)):
                return True
        keys = keys_of(changed.path, ".".join((*changed.classes, name)))
        if changed in self.redefined and self._recorded.at_import.isdisjoint(keys):
            return name in _SIGN_THEIR_CLASS  # Of any other, the map knows all the users.
        is_usual = lineage is Lineage.BUILT_IN and name in MEMBERS_OF_BUILT_INS
        return is_usual or _PROTOCOLS.fullmatch(name) is not None

    def _affect_protocols_with(self, member: str) -> None:
        """`isinstance` looks for each member of such a protocol, in a class of any lineage."""
        for path, outline in self._index.holding("runtime_checkable"):
            if outline.mentions.isdisjoint(("runtime_checkable", ".runtime_checkable")):
                continue
            for each in outline.definitions:
                if "runtime_checkable" not in _last_names(each.decorators):
                    continue
                for home, base in self.effects.ancestors(path, each):
                    if self._index.outline(home).binding(member, (*base.classes, *base.binds)):
                        self.name_changes(Name(path, each.classes, each.binds[0]))

    def _kin_of(self, owner: Name) -> list[tuple[str, Definition]]:
        """The class, its subclasses, and the ancestors of all of them."""
        own = self._index.outline(owner.path).binding(owner.name, owner.classes)
        found = [(owner.path, each) for each in own]
        for _, parent in found:
            for path, outline in self._index.holding(*parent.binds):
                names = _names_for(parent.binds[0], outline)
                if not outline.mentions.isdisjoint((*names, f".{parent.binds[0]}")):
                    children = (d for d in outline.definitions if names & _last_names(d.bases))
                    found += ((path, each) for each in children if (path, each) not in found)
        return list(dict.fromkeys(a for pair in found for a in self.effects.ancestors(*pair)))

    def _affect_methods(self, kin: list[tuple[str, Definition]], mention: str | None) -> None:
        for path, definition in kin:
            inside = (*definition.classes, *definition.binds)
            for method in (f for f in self._index.outline(path).functions if f.classes == inside):
                if mention is None:
                    self.impact.affect_functions(keys_of(path, method.qualified))
                elif mention in method.code.mentions:
                    self.function_changes(path, method)

    def _affect_lookups(self) -> None:
        """These may look at any object. Where they run at import, it is hardly ever this one."""
        for path, outline in self._index.holding(*WORDS_OF_LOOKUPS):
            if ANY_ATTRIBUTE not in outline.mentions:
                continue
            for function in outline.functions:
                if ANY_ATTRIBUTE in function.code.mentions:
                    self.impact.affect_functions(keys_of(path, function.qualified))
            for each in outline.definitions:
                if ANY_ATTRIBUTE in each.code.mentions:
                    a_lambda = ".".join((*each.classes, "<lambda>"))
                    self.impact.affect_functions(keys_of(path, a_lambda))

    def _of_text(self, name: str) -> None:
        """Doctests and templates name things too."""
        recorded, snapshot = self._recorded, self._index.snapshot
        for path, outline in self._index.holding(name):
            if name in outline.in_examples:
                self.impact.tests.update(t for t in recorded.tests_in([path]) if is_a_doctest(t))
                self.impact.tests.update(recorded.users_of(inputs.DOCSTRINGS))
        word = re.compile(rf"\b{re.escape(name)}\b".encode("utf-8", "surrogateescape"))
        for path in (p for p in {*recorded.sources, *recorded.test_files} if not p.endswith(".py")):
            entry = snapshot.entries.get(path)
            if (
                entry
                and entry.kind == "file"
                and word.search(snapshot.read(path) or b"", 0, _LARGEST_TEMPLATE)
            ):
                self.impact.tests.update(recorded.users_of(path), recorded.tests_in([path]))

    def _holds_tests(self, path: str) -> bool:
        tests = self._recorded.tests_in([path])
        return not all(map(is_a_doctest, tests)) if tests else is_test_module(path)

    def _affect_tests_in(self, path: str) -> None:
        self.is_used_at_import = True
        if self._holds_tests(path):
            self.impact.files.add(path)
        else:
            self.impact.everything = True

    def _affect_tests_named(self, path: str, name: str) -> None:
        """One that was skipped has run nothing, so the map would not name it."""
        self.is_used_at_import = True
        self.impact.tests.update(self.tests_named(path, name))
        of_the_file = (each for each in self._recorded.deselected if file_of(each) == path)
        if any(name in each.split("::") for each in of_the_file):
            self.impact.files.add(path)  # Only its collection shows whether it is still left out.

    def tests_named(self, path: str, name: str) -> list[str]:
        tests = self._recorded.tests_in([path])
        return [test for test in tests if name in test and name in family(test).split("::")]


def _is_abstract(member: Definition) -> bool:
    return any("abstract" in each for each in member.decorators)


def _last_names(dotted: Iterable[str]) -> set[str]:
    return {each.rpartition(".")[2] for each in dotted}


def _names_for(name: str, outline: Outline) -> set[str]:
    """What a file calls a module or a class."""
    aliases = (a for a, origin in outline.origins.items() if origin.rpartition(".")[2] == name)
    return {name, *aliases}


def _without_definitions_of(changed: Name, path: str, outline: Outline) -> Outline:
    """Imports are followed name by name, and a definition is no reader of its own name."""

    def others() -> Iterator[Definition]:
        for each in outline.definitions:
            is_its_own = (path, each.classes, each.binds) == (*changed[:2], (changed.name,))
            if each.kind != "import" and not is_its_own:
                yield each

    return Outline(list(others()), outline.functions, mentions=outline.mentions)
