"""All that a release offered is still there. A file in `released/` may only gain lines."""

from pathlib import Path

import pytest

from support import surface
from support.projects import GOOD
from support.standin import DONE, edit

RELEASED = Path(__file__).with_name("released")
RIGHT = [edit("ages.py", "> 18", ">= 18"), DONE]
TASK = {
    "name": "Mend it",
    "files": ["ages.py"],
    "instruction": "Include 18",
    "done_when": {"kind": "tests_pass", "items": ["test_ages.py::test_eighteen"]},
}
PLAN = {"answer": {"summary": "One change.", "tasks": [TASK]}}

IN_THE_CHANGELOG = {"setting Settings.proof defaults to auto"}


def assert_kept(name, lines):
    released = (RELEASED / f"{name}.txt").read_text("utf-8").splitlines()
    assert released
    assert sorted(set(released) - set(lines) - IN_THE_CHANGELOG) == []


@pytest.mark.parametrize("name", ["python_names", "command_line", "settings", "lsp_commands"])
def test_names_and_arguments_are_kept(name):
    assert_kept(name, getattr(surface, name)())


def test_the_json_keeps_its_keys(sample, model):
    model.script(planner=[PLAN], executor=RIGHT)
    sample.ages()
    answers = {
        "check": sample.ask("check"),
        "verify": sample.verify({"ages.py": GOOD}),
        "plan": sample.ask("plan", "Adults are 18"),
        "resume": sample.ask("resume"),
    }
    for command in ("apply", "show", "undo", "history", "stats", "doctor", "--bogus"):
        answers[command] = sample.ask(command)
    answers["error"] = sample.ask("show", "nothing")
    assert_kept("json", surface.keys("json", answers))


async def test_notifications_keep_their_fields(sample, model, editors):
    model.script(planner=[PLAN], executor=RIGHT)
    options = {"showsRuns": True, "showsReviews": True}
    editor = await editors(sample.ages().root, options=options)
    editor.open("ages.py")
    await editor.finish("check")
    await editor.finish("plan", goal="Adults are 18")
    assert (await editor.finish("resume"))["outcome"] == "verified"
    answers = {
        "showRun": await editor.command("showRun", view="diff"),
        "history": await editor.command("history"),
        "apply": await editor.command("apply"),
        "undo": await editor.command("undo"),
        "error": await editor.command("undo"),
    }
    found = [*surface.keys("notification", editor.heard), *surface.keys("answer", answers)]
    assert_kept("lsp_messages", found)
