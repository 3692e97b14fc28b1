"""What a change can affect."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from greenloop.impact.dependency_map import DependencyMap
from greenloop.impact.lines import LineEdit
from greenloop.runner import inputs


@dataclass
class Impact:
    recorded: DependencyMap
    everything: bool = False
    collection: bool = False  # The project must be imported anew, and may have other tests then.
    tests: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)  # All the tests that these hold now.
    # Their results may lie in caches. One that took a changed input is named by `inputs.taken_by`.
    functions: set[str] = field(default_factory=set)
    line_edits: dict[str, LineEdit | None] = field(default_factory=dict)  # None if too unclear.
    likelihood: Counter[str] = field(default_factory=Counter)  # More is likelier to fail.
    unparsable: list[str] = field(default_factory=list)
    _whole_functions: set[str] = field(default_factory=set)

    def favour(self, tests: Iterable[str], points: int) -> None:
        self.likelihood.update(dict.fromkeys(tests, points))

    def affect(self, tests: Iterable[str], points: int = 0) -> None:
        tests = set(tests)
        self.tests |= tests
        if points:
            self.favour(tests, points)

    def affect_functions(self, keys: Iterable[str], points: int = 0) -> None:
        for key in set(keys) - self._whole_functions:
            self._whole_functions.add(key)
            self.functions.add(key)
            self.affect(self.recorded.users_of(key), points)

    def affect_takers_of(self, name: str, points: int = 0) -> None:
        """For an input such as a file: the tests that took it, or that a cache has served."""
        recorded = self.recorded
        if not recorded.is_used(name):
            return
        self.affect(recorded.users_of(name), points)
        if name in recorded.at_import or recorded.is_used(inputs.taken_by(name, inputs.A_LIBRARY)):
            self.everything = True  # We cannot see where either keeps it.
            return
        prefix = inputs.taken_by(name, "")
        self.functions.update(each for each in recorded.names if each.startswith(prefix))
