"""The impact of a changed docstring. The map knows when one was read, but not which."""

from collections.abc import Sequence

from greenloop.impact.effects import Lineage
from greenloop.impact.impact import Impact
from greenloop.impact.index import Index
from greenloop.impact.outline import Definition
from greenloop.impact.readers import Name, Readers
from greenloop.runner import inputs
from greenloop.runner.ids import is_a_doctest, is_conftest

_DESCRIPTORS = frozenset(("staticmethod", "classmethod", "property"))


def assess_docstrings(
    path: str, reworded: Sequence[str], old: Index, new: Index, readers: Readers
) -> None:
    """`reworded` holds qualified names, and "" for the module itself."""
    impact, recorded = readers.impact, new.recorded
    if not reworded:
        return
    _affect_tests_that_read(path, reworded, new, impact)
    own_tests = recorded.tests_in([path])
    doctests = set(filter(is_a_doctest, own_tests))
    impact.tests |= doctests
    for qualified in reworded:
        impact.tests.update(readers.tests_named(path, qualified.rpartition(".")[2]))
    readers.is_used_at_import |= bool(own_tests)
    if inputs.DOCSTRINGS not in recorded.at_import:
        return

    # Most frameworks read some docstring as they load, but only of what they are given.
    has_other_examples = old.outline(path).in_examples != new.outline(path).in_examples
    may_be_run_elsewhere = has_other_examples and not doctests
    may_be_run_elsewhere &= inputs.DOCTESTS in recorded.at_import
    if "" in reworded or is_conftest(path) or may_be_run_elsewhere:
        impact.everything = True
        return
    for name in {qualified.partition(".")[0] for qualified in reworded}:
        definitions = new.outline(path).definitions
        own = [each for each in definitions if name in (each.classes[:1] or each.binds)]
        if not all(_only_binds(path, each, readers) for each in own):
            impact.everything = True
        elif any(map(_may_read_docstrings, own)) or _is_used_at_import(Name(path, (), name), new):
            readers.is_used_at_import = True
            _follow(Name(path, (), name), readers)


def _affect_tests_that_read(
    path: str, reworded: Sequence[str], index: Index, impact: Impact
) -> None:
    """Either all that can get at its owner, or all that can read a docstring: the fewer will do."""
    recorded, trial = index.recorded, Readers(index, Impact(index.recorded))
    tests = recorded.users_of(inputs.DOCSTRINGS)
    if tests and "" not in reworded:
        for qualified in reworded:
            _follow(Name(path, (), qualified.partition(".")[0]), trial)
        near = {*trial.impact.tests, *recorded.tests_in(trial.impact.files)}
        if not trial.impact.everything and len(near) < len(tests):
            impact.affect(near, 1)
            impact.functions |= trial.impact.functions
            return
    impact.affect(tests, 1)
    # Any function that ran with them may have put what they read into a cache.
    takers = {name for test in tests for name in recorded[test].touched}
    impact.functions.update(inputs.taken_by(inputs.DOCSTRINGS, each) for each in takers)


def _only_binds(path: str, definition: Definition, readers: Readers) -> bool:
    if definition.kind == "class":
        return readers.effects.lineage(path, definition) is not Lineage.FOREIGN
    return readers.effects.only_binds(path, definition)


def _may_read_docstrings(definition: Definition) -> bool:
    names_one = not definition.code.mentions.isdisjoint(("__doc__", ".__doc__"))
    return names_one or not definition.code.calls <= _DESCRIPTORS


def _is_used_at_import(name: Name, index: Index) -> bool:
    trial = Readers(index, Impact(index.recorded))
    _follow(name, trial)
    return trial.is_used_at_import or trial.impact.everything


def _follow(name: Name, readers: Readers) -> None:
    readers.name_changes(name)
    readers.of_mentions(".__subclasses__")
    readers.follow()
