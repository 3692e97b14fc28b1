"""Plain pytest is the oracle for the quick verdict and for the settled one."""

import random

import pytest

from support import agreement
from support.agreement import HAZARDS


@pytest.mark.parametrize("name", HAZARDS)
async def test_no_habit_of_a_program_misleads_the_quick_verdict(sample, name):
    files = agreement.files_with([name])
    editor = await agreement.open_for_agreement(sample.write(files))
    try:
        for edit in agreement.edits_of(name):
            path, text = agreement.after(edit, files)
            edited = await agreement.compare(editor, path, text)
            assert edited.plain.is_red == (edit in HAZARDS[name].get("breaks", ())), edit
            assert edited.quick == edited.settled == edited.plain, edit
            await editor.warm()
            restored = await agreement.change(editor, path, files.get(path))
            assert restored["findings"] == [], edit
    finally:
        await editor.quit()


@pytest.mark.parametrize("seed", range(3))
async def test_random_edits_to_random_projects(sample, seed):
    async for each in agreement.edit_at_random(sample, random.Random(seed), edits=12):
        assert each.quick == each.settled == each.plain, each.edit
