"""Looks for examples that end differently, steered by the lines that they run."""

import ast
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from greenloop.core.difference import RAISES, Difference
from greenloop.proof.behaviour.confirmation import steady_place
from greenloop.proof.behaviour.corpus import Corpus
from greenloop.proof.behaviour.differences import Judge, Kind
from greenloop.proof.behaviour.examples import Example, imports_for, with_values
from greenloop.proof.behaviour.focus import Focus, Subject
from greenloop.proof.behaviour.mutation import Mutator
from greenloop.proof.behaviour.parameters import Parameters
from greenloop.proof.behaviour.uncalled import calls_of_a_function, calls_of_a_method
from greenloop.proof.behaviour.values import Values
from greenloop.proof.behaviour.worlds import Trial, Worlds
from greenloop.runner.evaluator import RESULT, Batch
from greenloop.source.imports import dotted_name
from greenloop.source.outline import key_of
from greenloop.source.syntax import parse
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of

_BATCH = 60
_FIRST_TESTS = 6  # So many that reach the change are taken before any input is invented.
_MOST_KINDS = 12
_MOST_ALIKE = 4
_MOST_MADE_UP = 8  # Objects on which a method is called, though no test does so.
_AFTER_A_FIND = 0.3  # Seconds in which to look for other kinds, once each function has one.
_SCOUTING_WITH_A_LEAD = 0.4  # Seconds on further tests, for each second on invented inputs.
# For each second given, so many batches in a row with nothing new end the search. No find in the
# benchmark's libraries has come after more than four in all.
_BARREN_BATCHES = 3


@dataclass(frozen=True)
class Found:
    trial: Trial
    place: str
    kind: Kind

    def as_difference(self, is_pinned: bool = False) -> Difference:
        (example, old, new), call = self.trial, self.trial.example.call
        observed = raises = ""
        if self.place != RESULT:
            is_bare = call.endswith((")", "]")) and " " not in call.partition("(")[0]
            observed = self.place.replace(RESULT, call if is_bare else f"({call})")
            raises = new.facts[RESULT].removeprefix(RAISES) if new.status == "raised" else ""
        return Difference(
            **self.kind.subject.place,
            call=call,
            before=old.facts[self.place],
            after=new.facts[self.place],
            pinned=is_pinned,
            observed=observed,
            setup=example.setup,
            depth=example.depth,
            test=example.test,
            raises=raises,
        )


class Search:
    def __init__(
        self,
        focus: Focus,
        snapshot: Snapshot,
        is_source: Callable[[str], bool],
        fixed: Sequence[str] | None,
        kept: Sequence[Example] = (),
    ) -> None:
        """`fixed` are the tests that are known to pass only with the patch.

        With None, the tests are known to pass on both sides, and so pin nothing.
        """
        self._focus, self._snapshot, self._is_source = focus, snapshot, is_source
        # With the same draws, a search would only repeat the one whose inputs were kept.
        self._kept, self._rng = kept, random.Random("".join(each.source for each in kept))
        self.judge = Judge(focus, is_source)
        self._parameters = Parameters(focus)
        self._mutator = Mutator(Values(focus, self._rng), self._parameters, self._rng)
        self._corpus = Corpus(focus, self._rng)
        self._tried: set[str] = set()
        self._scouted = 0.0  # Seconds on the tests' own examples, after the first few.
        self._made_up: Counter[Subject] = Counter()
        self._unsteady: set[tuple[str, str]] = set()  # A test, and a place that varies by itself.
        self._fails_without = dict.fromkeys(fixed or (), True) | {"": False}
        self._may_pin = fixed is not None
        self._pinned: list[Kind] = []
        self._found: dict[Kind, Found] = {}
        self.differing: list[Trial] = []  # All that did, of whatever kind, and unconfirmed.
        self.calls: Counter[Subject] = Counter()
        self.setbacks: dict[Subject, set[str]] = defaultdict(set)

    def is_pinned(self, kind: Kind) -> bool:
        return any(each.covers(kind) for each in self._pinned)

    @property
    def found(self) -> list[Found]:
        """One for each kind that a reader would tell apart. What no test pins comes first."""
        chosen: dict[object, Found] = {}
        for each in sorted(self._found.values(), key=lambda each: _preference(each.trial.example)):
            chosen.setdefault((each.kind.outline, self.is_pinned(each.kind)), each)
        return sorted(chosen.values(), key=lambda each: self.is_pinned(each.kind))

    def worth_keeping(self) -> dict[str, list[Example]]:
        """By function. A test's own examples can be had again."""
        best = defaultdict[str, list[Example]](list)
        for trial in (*(each.trial for each in self.found), *self._corpus.best_first()):
            for subject in () if trial.example.is_as_tested else self.judge.reached(trial):
                best[key_of(subject.path, subject.name)].append(trial.example)
        return best

    def learn_calls(self, trees: Sequence[ast.AST]) -> None:
        for tree in trees:
            self._parameters.learn_calls(tree)

    async def run(
        self,
        worlds: Worlds,
        seeds: Iterator[list[Example]],
        deadline: float,
        after_a_find: float = _AFTER_A_FIND,
    ) -> None:
        has_seeds, has_signatures, reaching, barren, turn = True, True, 0, 0, 0
        scouting_until = time.monotonic() + (deadline - time.monotonic()) / 3
        patience = _BARREN_BATCHES * max(deadline - time.monotonic(), 3)
        while time.monotonic() < deadline:
            is_early = reaching < _FIRST_TESTS and time.monotonic() < scouting_until
            known, turn, began = len(self._corpus), turn + 1, time.monotonic()
            # Slow tests would otherwise leave no time for invented inputs.
            share = _SCOUTING_WITH_A_LEAD if self._corpus.has_a_lead else 1
            is_due = turn % 2 and self._scouted <= share * self._corpus.seconds_spent
            if has_signatures and not (has_seeds and is_early):
                has_signatures = False
                by_test = defaultdict[str, list[Example]](list)
                for each in (*self._kept, *self._function_calls()):
                    by_test[each.test].append(each)
                for test, own in by_test.items():
                    if time.monotonic() < deadline:
                        await self._sow(worlds, own, test)
            elif has_seeds and (is_early or not self._corpus or is_due):
                examples = next(seeds, None)
                has_seeds = examples is not None
                reaching += bool(examples) and await self._scout(worlds, examples or [])
                self._scouted += 0 if is_early else time.monotonic() - began
            elif self._corpus and barren < patience:
                # A batch that cannot be filled shows that the inputs are running out.
                weight = _BATCH // max(await self._explore(worlds), _BATCH // 10)
                barren = 0 if len(self._corpus) > known else barren + weight
            elif not has_seeds:
                return
            shown = {kind.subject for kind in self._found if not self.is_pinned(kind)}
            if not is_early and shown and shown.issuperset(self._focus.comparable):
                deadline = min(deadline, time.monotonic() + after_a_find)

    async def _scout(self, worlds: Worlds, examples: list[Example]) -> bool:
        """Runs a test's own examples. Returns whether any reaches the change."""
        test = examples[0].test
        seeds: dict[Example, None] = {}
        alike: Counter[object] = Counter()
        for trial in await worlds.try_out(examples, Batch(test, (), explains=True)):
            seeds |= dict.fromkeys(self._method_calls(trial))
            if not self.judge.reached(trial):
                continue
            # A test may look at one result in a dozen ways, and each would have to be made again.
            way = trial.example.setup, trial.new.path
            alike[way] += bool(trial.example.setup)
            if alike[way] > _MOST_ALIKE and not self.judge.differing_places(trial):
                continue
            source = with_values(trial.example.source, trial.new.literals)
            seeds[replace(trial.example, source=source)] = None
            seeds |= dict.fromkeys(self._direct_calls(trial))
        return await self._sow(worlds, list(seeds), test)

    async def _sow(self, worlds: Worlds, seeds: list[Example], test: str) -> bool:
        """Returns whether any of them reaches the change."""
        for example in seeds:
            self._mutator.learn(example)
        trials = await worlds.try_out(seeds, Batch(test, ())) if seeds else []
        await self._judge_all(worlds, trials)
        return any(map(self.judge.reached, trials))

    def _method_calls(self, trial: Trial) -> Iterator[Example]:
        """A changed method that nothing has called yet is called on the tests' own objects."""
        reached = self.judge.reached(trial)
        for subject in self._focus.subjects:
            owner = subject.name.rpartition(".")[0]
            if not subject.is_changed or self.calls[subject] or subject in reached:
                continue
            for instance, classes in trial.new.classes.items():
                if owner in classes and self._made_up[subject] < _MOST_MADE_UP:
                    self._made_up[subject] += 1
                    yield from calls_of_a_method(subject, trial.example, instance, self._parameters)

    def _function_calls(self) -> list[Example]:
        """For the changed functions that no test has led to."""
        return [
            example
            for each in self._focus.subjects
            if not self.calls[each] and self._is_source(each.path)
            for example in calls_of_a_function(
                each, dotted_name(each.path, self._snapshot.entries), self._parameters
            )
        ]

    def _direct_calls(self, trial: Trial) -> Iterator[Example]:
        """A private function is never called so: no caller may be able to give it our inputs."""
        for path, module, call in dict.fromkeys(trial.new.calls or trial.old.calls):
            if not self._is_source(path):
                continue
            if path not in self._parameters.read and (
                tree := parse(source_of(self._snapshot.read(path)))
            ):
                self._parameters.learn_signatures(path, tree)
            name = call.partition("(")[0]
            is_public = not any(part.startswith("_") for part in module.split("."))
            if call and is_public and f"{name}(" not in trial.example.source:
                source = "\n".join([*imports_for(call), f"from {module} import {name}", call])
                yield replace(trial.example, source=source, is_direct=True)

    async def _explore(self, worlds: Worlds) -> int:
        """Tries one batch of invented examples. Returns how many were left to try."""
        began, parents = time.monotonic(), self._corpus.choose(2 * _BATCH)
        test = parents[0].example.test
        examples: list[Example] = []
        for parent in parents:
            example = self._mutator.mutate(parent.example)
            if example.source not in self._tried:
                self._tried.add(example.source)
                examples.append(example)
            if len(examples) == _BATCH:
                break
        if examples:
            each = min(0.01 + 10 * parents[0].seconds, 0.25)
            batch = Batch(test, (), seconds=0.1, seconds_each=each)
            await self._judge_all(worlds, await worlds.try_out(examples, batch))
        self._corpus.charge(test, time.monotonic() - began)
        return len(examples)

    async def _judge_all(self, worlds: Worlds, trials: Sequence[Trial]) -> None:
        candidates: dict[Kind, Trial] = {}
        for trial in sorted(trials, key=lambda each: _preference(each.example)):
            if not self._note(trial):
                continue
            places = self.judge.differing_places(trial)
            if any((trial.example.test, place) not in self._unsteady for place in places):
                self.differing.append(trial)
                kind = self.judge.kind_of(trial)
                if trial.example.is_as_tested and await self._is_fixed(worlds, trial.example.test):
                    self._pinned.append(kind)
                if self._is_wanted(kind, trial.example):
                    candidates.setdefault(kind, trial)
        for kind, trial in list(candidates.items())[:4]:
            if place := await steady_place(worlds, self.judge, trial):
                self._found[kind] = Found(trial, place, kind)
            else:
                self.setbacks[kind.subject].add("unsteady")
                self._unsteady.update(
                    (trial.example.test, p) for p in self.judge.differing_places(trial)
                )

    def _is_wanted(self, kind: Kind, example: Example) -> bool:
        if kind in self._found:
            return self._found[kind].trial.example.is_direct and not example.is_direct
        is_new = example.is_as_tested or not self.is_pinned(kind)
        return is_new and len(self._found) < _MOST_KINDS

    async def _is_fixed(self, worlds: Worlds, test: str) -> bool:
        if self._may_pin and test not in self._fails_without:
            self._fails_without[test] = await worlds.old.fails(test)
        return self._fails_without.get(test, False)

    def _note(self, trial: Trial) -> bool:
        """Counts it, and offers it to the corpus. Returns whether it counts."""
        old, new, reached = trial.old, trial.new, self.judge.reached(trial)
        if not self.judge.is_valid(trial):
            for subject in reached:
                self.setbacks[subject].update({old.status, new.status})
            return False
        self.calls.update(reached)
        if reached:
            self._corpus.consider(trial)
        return bool(reached)


def _preference(example: Example) -> tuple[bool, bool, int]:
    """The user knows the calls that their tests make."""
    return example.is_direct, example.is_guessed, len(example.source)
