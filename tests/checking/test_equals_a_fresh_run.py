"""Plain pytest is the oracle for every final answer."""

import random
import sys

import pytest

from support import agreement, final_answers
from support.agreement import HAZARDS

WITH_OPTIONS = [name for name, hazard in HAZARDS.items() if "options" in hazard]
PLAIN = [name for name in HAZARDS if name not in WITH_OPTIONS]
PROJECTS = {f"habits {n}": PLAIN[n::3] for n in range(3)} | {name: [name] for name in WITH_OPTIONS}


@pytest.fixture(autouse=True)
def only_the_plugins_that_a_project_names(monkeypatch):
    """These projects use our own environment, which has them all."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)


@pytest.mark.parametrize("project", PROJECTS)
async def test_no_habit_of_a_program_misleads_a_check(sample, project):
    """The likely tests may miss a failure, but must not make one up."""
    files = agreement.set_up(sample, PROJECTS[project])
    editor = await agreement.open_for_agreement(sample)
    try:
        for name in PROJECTS[project]:
            edit = agreement.edits_of(name)[0]
            path, text = agreement.after(edit, files)
            edited = await agreement.compare(editor, path, text)
            assert edited.plain.is_red == (edit in HAZARDS[name].get("breaks", ())), edit
            assert edited.settled == edited.plain, edit
            assert edited.plain.is_red or not edited.quick.is_red, edit
            await agreement.change(editor, path, files.get(path))
    finally:
        await editor.quit()


async def test_random_edits_to_a_random_project(sample):
    async for each in agreement.edit_at_random(sample, random.Random(0), count=5):
        assert each.settled == each.plain, each.edit


@pytest.mark.parametrize(("seed", "command"), list(enumerate(final_answers.COMMANDS)))
def test_no_command_gives_an_answer_that_plain_pytest_contradicts(sample, seed, command):
    for each in final_answers.edit_at_random(sample, random.Random(seed), 2, command):
        assert not each.contradiction, each.edit
