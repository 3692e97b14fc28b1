"""The impact of an edit to a Python file: by statement at its top level, by line in a body."""

import posixpath
import sys
from collections.abc import Collection, Iterable
from dataclasses import replace

from greenloop.impact.dependency_map import UNSEEN
from greenloop.impact.docstrings import assess_docstrings
from greenloop.impact.effects import Effects, Lineage
from greenloop.impact.impact import Impact
from greenloop.impact.index import Index, module_name
from greenloop.impact.lines import line_edit
from greenloop.impact.outline import Definition, FunctionBody, Outline
from greenloop.impact.readers import Name, Readers
from greenloop.impact.redefinitions import TopLevelEdit, redefining_swap
from greenloop.runner import inputs
from greenloop.runner.ids import is_conftest, is_test_module
from greenloop.runner.messages import Swap
from greenloop.runner.swaps import BodyEdit, function_in
from greenloop.source.syntax import Function, is_generator, keys_of, parse, try_compile
from greenloop.workspace.diffs import hunks
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.templates import is_template
from greenloop.workspace.text import source_of


class ModuleEdit:
    def __init__(
        self, path: str, old: Snapshot, index: Index, libraries: Collection[str], impact: Impact
    ) -> None:
        """`libraries` are the modules from outside the workspace that the tests load."""
        self._path, self._libraries, self._impact = path, libraries, impact
        self._index, self._old_index = index, replace(index, snapshot=old)
        self._recorded, self._readers = impact.recorded, Readers(index, impact)

    def of_bodies(self, edit: BodyEdit, outline: Iterable[Function]) -> None:
        impact, recorded, path = self._impact, self._recorded, self._path
        names = [each.qualified for each in outline]
        for body, earlier in zip(edit.swap.bodies, edit.earlier, strict=True):
            keys, lines = keys_of(path, body.qualified), None
            # A getter and its setter are recorded as one, so their lines cannot be told apart.
            if recorded.has_lines and names.count(body.qualified) == 1:
                old, new = function_in(earlier), function_in(body.source)
                lines = line_edit(old, new) if old and new else None
            impact.line_edits[keys[0]] = lines
            if body.qualified not in edit.changed:
                continue
            if lines and recorded.at_import.isdisjoint(keys):
                impact.functions.update(keys)
                impact.affect(recorded.users_of_lines(keys[0], lines.gates), 2)
            else:
                impact.affect_functions(keys, 2)
            if not recorded.at_import.isdisjoint(keys):
                self._of_body_at_import(body.qualified)
            if _changes_its_kind(earlier, body.source):
                self._readers.name_changes(Name(path, body.classes, body.name))
        if edit.changed:
            self._must_import()
        assess_docstrings(path, edit.reworded, self._old_index, self._index, self._readers)
        self._readers.follow()
        impact.collection |= self._readers.is_used_at_import

    def _of_body_at_import(self, qualified: str) -> None:
        self._require_harmless_before(qualified)
        for function in self._index.outline(self._path).functions:
            if function.qualified == qualified:
                self._readers.results_at_import_change(self._path, function)

    def _require_harmless_before(self, qualified: str) -> None:
        effects = Effects(self._old_index)
        for function in self._old_index.outline(self._path).functions:
            if function.qualified == qualified:
                self._impact.everything |= not effects.is_harmless(self._path, function.code)

    def _must_import(self) -> None:
        """If a test imports the module late, only that test shows that it still can be."""
        top_level = inputs.top_level_of(self._path)
        self._impact.affect_functions([top_level])
        self._impact.everything |= UNSEEN in self._recorded.at_import

    def of_top_level(self) -> Swap | None:
        """Returns what brings a warm process up to date, if anything can."""
        impact, path = self._impact, self._path
        old, new = (
            each.outlines.of(each.snapshot, path) for each in (self._old_index, self._index)
        )
        is_loaded = inputs.top_level_of(path) in self._recorded.at_import
        if new is None and (is_loaded or not is_template(path, self._index.snapshot.read(path))):
            impact.unparsable.append(path)
        self._must_import()
        if path not in self._old_index.snapshot.entries or path not in self._index.snapshot.entries:
            self._comes_or_goes(is_loaded)
        elif not is_loaded and not is_test_module(path) and not is_conftest(path):
            if old is not None and self._no_import_has_reached_it():
                return Swap(path, (), ())
            # An import may have tried it, and failed.
            self._readers.of_mentions(f"import {module_name(path)}")
            self._readers.follow()
            return None if self._readers.is_used_at_import else Swap(path, (), ())
        if old is None or new is None:
            impact.everything = True
        elif is_loaded or is_test_module(path):
            return self._compare(old, new)
        self._readers.follow()
        return None

    def _no_import_has_reached_it(self) -> bool:
        """As with a module for another platform. If it compiles, an import would have run it."""
        if self._path in self._recorded.sources:
            return False
        tree = parse(source_of(self._old_index.snapshot.read(self._path)))
        return tree is not None and try_compile(tree) is not None

    def _comes_or_goes(self, is_loaded: bool) -> None:
        path, name = self._path, module_name(self._path)
        is_special = is_conftest(path) or posixpath.basename(path) == "__init__.py"
        if is_special or (is_loaded and path not in self._recorded.test_files):
            self._impact.everything = True
        self._readers.of_mentions(f"import {name}", f"'{name}")
        for search in (*inputs.ways_to_load_by_name(path), *inputs.ways_to_seek(path)):
            self._impact.affect_takers_of(search, 2)

    def _compare(self, old: Outline, new: Outline) -> Swap | None:
        edit = TopLevelEdit(self._path, old, new)
        for hunk in hunks(*([each.shape for each in side.definitions] for side in (old, new))):
            edit.removed += old.definitions[hunk.start : hunk.end]
            edit.added += new.definitions[hunk.new_start : hunk.new_end]
        before, after = (
            {(d.classes, d.binds[0], d.decorators) for d in side if d.kind == "function"}
            for side in (edit.removed, edit.added)
        )
        self._readers.redefined.update(Name(self._path, *each[:2]) for each in before & after)
        for definition in edit.removed:
            self._of_definition(definition, edit, is_added=False)
        for definition in edit.added:
            self._of_definition(definition, edit, is_added=True)
        self._of_functions(edit)
        for scope, text in old.docstrings.items():
            if new.docstrings.get(scope, text) != text:
                edit.reworded.append(".".join(scope))
        assess_docstrings(self._path, edit.reworded, self._old_index, self._index, self._readers)
        self._readers.follow()
        is_of_tests = self._path in self._recorded.test_files or is_test_module(self._path)
        if self._impact.everything or self._readers.is_used_at_import or is_of_tests:
            return None
        return redefining_swap(edit, self._readers, self._index)

    def _of_definition(self, definition: Definition, edit: TopLevelEdit, is_added: bool) -> None:
        impact, path = self._impact, self._path
        effects = self._readers.effects if is_added else Effects(self._old_index)
        other_side = edit.old if is_added else edit.new
        if not self._readers.keeps_to_itself(path, definition, effects):
            impact.everything = True
        elif definition.binds == ("__all__",):
            self._of_exports(edit)
        elif not definition.classes or other_side.binding(definition.classes[0]):
            self._readers.definition_changes(path, definition)

        if definition.kind == "import":
            impact.everything |= self._may_load_something_else(definition, edit.new, is_added)
        elif definition.kind == "class":
            impact.everything |= effects.lineage(path, definition) is Lineage.FOREIGN
            self._readers.of_mentions(".__subclasses__")

    def _of_exports(self, edit: TopLevelEdit) -> None:
        """`import *` now gives other names."""
        old, new = (
            {mention for each in side.binding("__all__") for mention in each.code.mentions}
            for side in (edit.old, edit.new)
        )
        if not old or not new or any(not each.startswith("'") for each in old ^ new):
            self._impact.everything = True
        for name in ("__all__", *(each[1:] for each in old ^ new)):
            self._readers.name_changes(Name(self._path, (), name))

    def _may_load_something_else(self, imported: Definition, new: Outline, is_added: bool) -> bool:
        (origin,) = imported.imported
        top = origin.partition(".")[0]
        if origin.endswith("*") or top == "__future__":
            return True
        if self._index.is_of_the_project(origin):
            # The next collection shows which modules get loaded, but not for a late import.
            return bool(self._recorded.users_of(inputs.top_level_of(self._path)))
        if top in sys.stdlib_module_names or top == "pytest":
            return False
        if is_added:
            return (
                origin not in self._libraries and origin.rpartition(".")[0] not in self._libraries
            )
        return not any(each.partition(".")[0] == top for each in new.origins.values())

    def _of_functions(self, edit: TopLevelEdit) -> None:
        """A function's text holds its header too, so this also finds the tests that call one."""
        kept = {(each.qualified, each.text) for each in edit.new.functions}
        successors: dict[str, FunctionBody] = {each.qualified: each for each in edit.new.functions}
        for function in (f for f in edit.old.functions if (f.qualified, f.text) not in kept):
            keys = keys_of(self._path, function.qualified)
            self._impact.affect_functions(keys, 3)
            self._impact.line_edits[keys[0]] = None
            if not self._recorded.at_import.isdisjoint(keys):
                self._readers.is_used_at_import = True
                self._of_body_at_import(function.qualified)
            successor = successors.get(function.qualified, function)
            if successor.docstring != function.docstring:
                edit.reworded.append(function.qualified)
            if successor.is_generator != function.is_generator:
                self._readers.name_changes(Name(self._path, function.classes, function.name))


def _changes_its_kind(before: str, after: str) -> bool:
    """A test can call a generator, or ask whether it is one, and never run a line of it."""
    if "yield" not in before and "yield" not in after:
        return False
    old, new = function_in(before), function_in(after)
    return old is None or new is None or is_generator(old) != is_generator(new)
