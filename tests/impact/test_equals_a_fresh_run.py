"""Plain pytest is the oracle for the quick verdict and for every final answer."""

import random

import pytest

from support import agreement, final_answers
from support.agreement import HAZARDS


@pytest.mark.parametrize("name", HAZARDS)
async def test_no_habit_of_a_program_misleads_the_quick_verdict(sample, name):
    files = agreement.set_up(sample, [name])
    editor = await agreement.open_for_agreement(sample)
    try:
        for edit in agreement.edits_of(name):
            path, text = agreement.after(edit, files)
            edited = await agreement.compare(editor, path, text)
            assert edited.plain.is_red == (edit in HAZARDS[name].get("breaks", ())), edit
            assert (edited.quick_differs, edited.settled) == (False, edited.plain), edit
            await editor.warm()
            restored = await agreement.change(editor, path, files.get(path))
            if HAZARDS[name].get("unseen"):
                restored = await editor.settled(restored)
            assert restored["findings"] == [], edit
    finally:
        await editor.quit()


@pytest.mark.parametrize("seed", range(2))
async def test_random_edits_to_random_projects(sample, seed):
    async for each in agreement.edit_at_random(sample, random.Random(seed), count=12):
        assert (each.quick_differs, each.settled) == (False, each.plain), each.edit


@pytest.mark.parametrize(("seed", "command"), list(enumerate(final_answers.COMMANDS)))
def test_no_command_gives_an_answer_that_plain_pytest_contradicts(sample, seed, command):
    for each in final_answers.edit_at_random(sample, random.Random(seed), 6, command):
        assert not each.contradiction, each.edit
