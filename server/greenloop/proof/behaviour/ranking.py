"""Among fixes that pass the same tests, finds the one that changes least other behaviour."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence

from greenloop.core.behaviour import Ranking
from greenloop.proof.behaviour.variants import Contrast, Variants
from greenloop.proof.behaviour.worlds import Trial, broke_off, obstacle, one_world
from greenloop.runner.evaluator import Batch, Evaluator
from greenloop.runner.ids import file_of
from greenloop.runner.launch import Setup
from greenloop.workspace.snapshot import Snapshot

_MOST_FILES = 2
_FOR_A_PAIR, _AFTER_A_FIND = 0.6, 0.2  # Seconds.
_MOST_VOTES = 80
_CLEAR_MAJORITY = 3  # The first fix is the likelier, so another must win by this factor.


async def rank_fixes(
    setup: Setup,
    broken: Snapshot,
    fixes: Sequence[Snapshot],
    tests: Sequence[str],
    is_source: Callable[[str], bool],
) -> Ranking:
    """The likeliest fix comes first, and stays the best unless another is shown to be better."""
    ranking, seconds = Ranking(0, {}), setup.settings.behaviour_seconds
    files = [path for path in dict.fromkeys(map(file_of, tests)) if path.endswith(".py")]
    if not seconds or not files or obstacle(setup.settings):
        return ranking
    files = files[:_MOST_FILES]
    waiting, have_led = list(range(1, len(fixes))), {0}
    try:
        async with asyncio.timeout(seconds), one_world(setup, broken, files) as evaluator:
            variants = Variants(evaluator, broken, files, tests, is_source)
            while waiting:
                other = waiting.pop(0)
                pair = fixes[ranking.best], fixes[other]
                contrast = await variants.contrast(*pair, _FOR_A_PAIR, _AFTER_A_FIND)
                if contrast and other not in have_led and await _second_wins(evaluator, contrast):
                    # The calls that were found so far are about a fix that no longer leads.
                    ranking = Ranking(other, {})
                    waiting = [each for each in range(len(fixes)) if each != other]
                    have_led.add(other)
                elif contrast:
                    ranking.contrasts[other] = contrast.difference
    except Exception as error:
        broke_off(error)
    return ranking


async def _second_wins(broken: Evaluator, contrast: Contrast) -> bool:
    """Where two fixes disagree, whether the second far more often does what the code did."""
    by_test: dict[str, list[Trial]] = defaultdict(list)
    for trial in contrast.trials[:_MOST_VOTES]:
        by_test[trial.example.test].append(trial)
    first = second = 0
    for test, trials in by_test.items():
        batch = Batch(test, [(each.example.source, 0) for each in trials], 0.1, 0.05)
        for trial, was in zip(trials, await broken.evaluate(batch), strict=False):
            first += was.facts == trial.old.facts
            second += was.facts == trial.new.facts
    return second > _CLEAR_MAJORITY * first
