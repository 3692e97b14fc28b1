"""Tells a difference that the patch makes from one that chance makes, and makes it small."""

import time
from dataclasses import replace

from greenloop.proof.behaviour.differences import Judge
from greenloop.proof.behaviour.mutation import simplifications
from greenloop.proof.behaviour.worlds import Trial, Worlds
from greenloop.runner.evaluator import Batch

_REPEATS = 12  # A tossed coin falls the same way on each side so often once in 16 million times.
_MOST_SIMPLIFICATIONS = 40


async def steady_place(worlds: Worlds, judge: Judge, trial: Trial) -> str | None:
    """The first place that differs, and that each side repeats whatever `random` draws."""
    example, seeds = trial.example, range(1, _REPEATS + 1)
    repeats = await worlds.try_out([example] * _REPEATS, Batch(example.test, (), 0.5), seeds)
    for place in judge.differing_places(trial) if repeats[1:] else ():
        if all(_agree(trial, each, place) for each in repeats):
            return place
    return None


def _agree(one: Trial, other: Trial, place: str) -> bool:
    pairs = (one.old, other.old), (one.new, other.new)
    return all(b.has_ended and a.facts[place] == b.facts.get(place) for a, b in pairs)


async def shrunk(
    worlds: Worlds, judge: Judge, trial: Trial, place: str, deadline: float
) -> tuple[Trial, str]:
    """An example as the test has it stays so, since the user knows it."""
    best, kind = trial, judge.kind_of(trial)
    while time.monotonic() < deadline and not trial.example.is_as_tested:
        examples = simplifications(best.example)[:_MOST_SIMPLIFICATIONS]
        trials = await worlds.try_out(examples, Batch(trial.example.test, (), 0.05, 0.05))
        differing = (
            each for each in trials if judge.reached(each) and judge.differing_places(each)
        )
        smaller = next((each for each in differing if judge.kind_of(each) == kind), None)
        if smaller is None:
            break
        best = smaller
    if best is not trial and (steady := await steady_place(worlds, judge, best)):
        return best, steady
    return trial, place


async def holds_afresh(worlds: Worlds, trial: Trial, place: str) -> bool:
    """For worlds that have run nothing else, and have other addresses and another order of hashes.

    The sides take turns, so a clock that ticks between them cannot pass for a difference.
    """
    source, focus = trial.example.source, worlds.focus
    sides = (worlds.new, focus.new, trial.new), (worlds.old, focus.old, trial.old)
    for seed in (-1, -2):
        batch = Batch(trial.example.test, [(source, seed)], is_anew=True)
        for world, side, expected in sides:
            seen = await world.evaluate(replace(batch, focus=side.ranges))
            if not (
                seen and seen[0].has_ended and seen[0].facts.get(place) == expected.facts[place]
            ):
                return False
    return True
