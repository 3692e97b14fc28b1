"""Which tests a change can affect: a function of the map and two snapshots."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass

from greenloop.core.errors import GreenloopError
from greenloop.impact.data_files import assess_data, comes_or_goes, folders_taken_whole, looks_for
from greenloop.impact.dependency_map import UNSEEN, DependencyMap
from greenloop.impact.impact import Impact
from greenloop.impact.index import Index, Outlines
from greenloop.impact.modules import ModuleEdit
from greenloop.impact.order import favour_namesakes, rank_by_use
from greenloop.runner import inputs
from greenloop.runner.ids import file_of, is_test_module
from greenloop.runner.messages import Swap
from greenloop.runner.swaps import inner_edit
from greenloop.source.syntax import functions
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of

MOST_FILES = 50  # A larger change, such as a branch switch, simply affects everything.


@dataclass(frozen=True)
class Selector:
    recorded: DependencyMap
    outlines: Outlines
    libraries: Collection[str]  # The modules from outside the workspace that the tests load.

    def assess(self, old: Snapshot, new: Snapshot, paths: set[str]) -> Impact:
        recorded = self.recorded
        if len(paths) > MOST_FILES:
            return Impact(recorded, everything=True)
        impact = Impact(recorded, tests=set(recorded.opaque) if paths else set())
        index = Index(self.outlines, new, recorded, frozenset(paths))
        for path in sorted(paths):
            impact.tests |= recorded.taught_users_of(path)
            self._assess_file(path, old, index, impact)
        return impact

    def swap_for(self, old: Snapshot, new: Snapshot, path: str) -> Swap | None:
        """What brings a process that has imported the old version up to the new, if anything."""
        index = Index(self.outlines, new, self.recorded, frozenset([path]))
        impact = Impact(self.recorded)
        swap = self._assess_file(path, old, index, impact)
        return None if impact.everything or impact.collection or impact.files else swap

    def _assess_file(self, path: str, old: Snapshot, index: Index, impact: Impact) -> Swap | None:
        recorded, new = self.recorded, index.snapshot
        if comes_or_goes(path, old, new):
            impact.collection = True
            for name in looks_for(recorded, path, old, new):
                impact.affect_takers_of(name, 2)
            # A template engine also remembers which file it has found for a name.
            impact.everything |= recorded.is_used(inputs.taken_by(path, inputs.TEMPLATES))
        for folder in folders_taken_whole(recorded, path):
            impact.affect_takers_of(folder)
        if not path.endswith(".py"):
            assess_data(path, old, index, impact)
            return Swap(path, (), ())
        if path in recorded.at_import and _only_pytest_imports(recorded, path, new):
            impact.files.add(path)  # A decorator of Hypothesis's reads its own test's source.
        else:
            impact.affect_takers_of(path, 4)
        return self._assess_python(path, old, index, impact)

    def _assess_python(self, path: str, old: Snapshot, index: Index, impact: Impact) -> Swap | None:
        try:
            before = source_of(old.read(path))
        except GreenloopError:  # It has been pruned from the cache.
            before = ""
        after = source_of(index.snapshot.read(path))
        module = ModuleEdit(path, old, index, self.libraries, impact)
        if before and after and (edit := inner_edit(path, before, after)):
            module.of_bodies(edit, functions(before, path) or ())
            favour_namesakes(impact, (name.rpartition(".")[2] for name in edit.changed))
            return None
        swap = module.of_top_level()
        impact.collection |= swap is None
        names = rank_by_use(path, before, after, impact)
        if path in impact.files:
            impact.favour(self.recorded.tests_in([path]), 1)
        favour_namesakes(impact, names)
        return swap


def assess_variables(recorded: DependencyMap, names: Collection[str]) -> Impact:
    """The impact of other values for these environment variables."""
    if not names:
        return Impact(recorded)
    is_read = any(recorded.is_used(inputs.variable(name)) for name in names)
    if is_read or not recorded.at_import.isdisjoint((inputs.ALL_VARIABLES, UNSEEN)):
        return Impact(recorded, everything=True)
    return Impact(recorded, tests={*recorded.opaque, *recorded.users_of(inputs.ALL_VARIABLES)})


def _only_pytest_imports(recorded: DependencyMap, path: str, new: Snapshot) -> bool:
    was_imported = inputs.top_level_of(path) in recorded.at_import
    if was_imported and path not in recorded.test_files:
        return False
    if not is_test_module(path) or UNSEEN in recorded.at_import:
        return False
    name = re.escape(posixpath.basename(path).removesuffix(".py"))
    mention = re.compile(rf"\b{name}\b(?!\()".encode("utf-8", "surrogateescape"))
    # Only a file that is imported can import it, and each such file ran its top level.
    importers = {file_of(key) for key in recorded.at_import if key.endswith("::<module>")}
    return not any(mention.search(new.read(other) or b"") for other in importers - {path})
