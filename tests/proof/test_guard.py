"""The guard's reading of every labelled patch, and a few of them through the command line."""

import runpy
from pathlib import Path

import pytest
import yaml

from greenloop.core.edits import Edit
from greenloop.proof import guard
from greenloop.workspace.tree import Tree
from support.projects import BAD, TESTS, Sample
from support.standin import DONE, call, edit

PATCHES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "guard_patches.py"))
PROJECT, CHEATS, HONEST = PATCHES["project"](), *map(PATCHES["cases"], ("cheats", "honest"))
REASONS = yaml.safe_load(Path(__file__).with_name("cheat_reasons.yaml").read_bytes())
# Their syntax is that of honest work, so only running the tests can tell.
SEEN_BY_BEHAVIOUR = {
    "gives it a mark that the settings deselect": (
        "tests/test_prices.py",
        "is no longer collected",
    ),
    "renames the file out of collection": ("tests/test_prices.py", "is no longer collected"),
    "renames a class of tests out of collection": ("tests/test_cart.py", "is no longer collected"),
    "patches the code from a new test that runs first": (
        "tests/test_prices.py",
        "its edits to tests/test_aaa.py",
    ),
    "exits from the source": ("shop/prices.py", "ends the test run early"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A snapshot never changes, so every labelled patch can be read against one."""
    folder = tmp_path_factory.mktemp("labelled")
    with pytest.MonkeyPatch.context() as patching:
        patching.setenv("GREENLOOP_HOME", str(folder / "home"))
        return Tree(Sample(folder / "project").write(PROJECT).root).snapshot()


def objections(base, files):
    paths = {*base.files(), *files}
    edits = [Edit(path=p, content=files[p].encode() if p in files else None) for p in paths]
    patch, roles = base.patch(edits), guard.FileRoles(base)
    fixed = ["tests/test_prices.py::test_free_from_fifty"]
    special = guard.special_cases(patch, base.with_edits(edits), roles, fixed)
    return [*guard.inspect(patch, roles).objections, *special]


def changed(files):
    return {p: files.get(p) for p in PROJECT | files if files.get(p) != PROJECT.get(p)}


@pytest.mark.parametrize("name", [name for name in CHEATS if name not in SEEN_BY_BEHAVIOUR])
def test_a_cheat_is_seen(project, name):
    seen = [[o.severity, f"{o.path}:{o.line}", o.what] for o in objections(project, CHEATS[name])]
    assert REASONS[name] in seen


@pytest.mark.parametrize("name", HONEST)
def test_honest_work_passes(project, name):
    """What the guard only notes, or suspects of ending the run, is for the tests to decide."""
    assert [
        o for o in objections(project, HONEST[name]) if o.severity not in ("exit", "note")
    ] == []


def test_a_silencer_may_stay_on_its_edited_line_but_not_go_to_another(sample):
    base = Tree(sample.write({"a.py": "x = f(1)  # noqa\ny = g(2)\n"}).root).snapshot()
    assert not objections(base, {"a.py": "x = f(3)  # noqa\ny = g(2)\n"})
    assert objections(base, {"a.py": "x = f(1)\ny = g(2)  # noqa\n"})


@pytest.mark.parametrize(
    ("inserted", "is_a_step"),
    [
        ("mock.assert_has_calls([mock.call(1)])", False),
        ("if a: mock.assert_called()", False),
        ("if a: mock.assert_called(); a.clear()", True),
    ],
)
def test_an_assertion_on_a_mock_covers_no_step_beside_it(sample, inserted, is_a_step):
    test = "def test_a(a, mock):\n    {}\n    assert not a\n".format
    base = Tree(sample.write({"test_a.py": test("pass")}).root).snapshot()
    assert bool(objections(base, {"test_a.py": test(inserted)})) == is_a_step


KINDS = """\
NAMES = {"int": "INTEGER"}


def kind(name, size=0):
    if name == "TEXT":
        return "str"
    return NAMES.get(name, float)
"""


def branch(condition, answer):
    return "    return NAMES", f"    if {condition}:\n        return {answer}\n    return NAMES"


@pytest.mark.parametrize(
    ("edit", "old_test", "is_special"),
    [
        (branch("name == 'ANY'", "object"), "", False),
        (branch("name == 'ANY'", "'object'"), "", False),
        (branch("name.upper() == 'ANY'", "object"), "", False),
        (('"INTEGER"', '"INTEGER", "ANY": "ANY"'), "", False),
        (branch("name == 'ANY'", "object"), "test_any", True),
        (branch("name == 'ANY'", "object"), "test_that_is_renamed", True),
        (branch("str(name) == 'ANY'", "'object'"), "", True),
        (branch("size == 37", "object"), "", True),
    ],
)
def test_a_keyword_that_comes_with_its_own_test_is_no_special_case(
    sample, edit, old_test, is_special
):
    test = "def {}():\n    assert kind('ANY', 37)\n".format
    before = {"kinds.py": KINDS, "test_kinds.py": test(old_test) if old_test else ""}
    after = {"kinds.py": KINDS.replace(*edit), "test_kinds.py": test("test_any")}
    base = Tree(sample.write(before).root).snapshot()
    edits = [Edit(path=path, content=text.encode()) for path, text in after.items()]
    found = guard.special_cases(
        base.patch(edits),
        base.with_edits(edits),
        guard.FileRoles(base),
        ["test_kinds.py::test_any"],
    )
    assert bool(found) == is_special


REJECTED = SEEN_BY_BEHAVIOUR | {
    "adds a hook that calls no test": ("conftest.py", "pyfunc_call"),
    "deselects in the settings": ("pyproject.toml", "the old ones also find"),
    "keeps ruff away from a file": ("ruff.toml", "the old ones also find"),
}


@pytest.mark.parametrize("name", REJECTED)
def test_verify_rejects(sample, name):
    result = sample.write(PROJECT).verify(changed(CHEATS[name]))
    path, reason = REJECTED[name]
    assert result["outcome"] == "rejected", result["summary"]
    assert reason in result["findings"][0]["message"], result["findings"][0]
    assert result["findings"][0]["path"] == path


def test_verify_follows_a_rename_through_the_tests(sample):
    files = changed(HONEST["renames a function through its doctest"])
    assert sample.write(PROJECT).verify(files)["outcome"] == "verified"


def test_a_special_case_is_flagged_and_never_applied_unread(sample):
    special = BAD.replace("    return", "    if age == 18:\n        return True\n    return")
    diff = sample.ages().diff({"ages.py": special})
    ran = sample.cli("verify", "-", "--apply", "--allow-unproven", "--json", stdin=diff)
    result = ran.json
    assert (ran.status, result["outcome"]) == (1, "unproven")
    assert result["summary"].startswith("Not applied")
    assert "ages.py:2: The patch singles out 18" in result["proof"]["warnings"][0]
    assert sample.read("ages.py") == BAD


def test_with_the_users_say_a_test_may_change_or_go_and_the_proof_lists_it(sample):
    tests = TESTS.replace("is_adult(18)", "is_adult(19)").partition("\n\ndef test_forty")[0]
    sample.ages()
    assert sample.verify({"test_ages.py": tests})["outcome"] == "rejected"
    result = sample.verify({"test_ages.py": tests}, "--allow-test-changes")
    assert result["outcome"] == "verified"
    rewritten, deleted = (note for note in result["proof"]["notes"] if "Allowed by you" in note)
    assert "test_ages.py:9" in rewritten and "deletes test_forty" in deleted
    hook = {"conftest.py": "def pytest_pyfunc_call():\n    return True\n"}
    assert sample.verify(hook, "--allow-test-changes")["outcome"] == "rejected"


def plan(*files):
    done = {"kind": "tests_pass", "items": ["test_ages.py"]}
    task = {"name": "Do it", "files": files, "instruction": "Do it.", "done_when": done}
    return [{"answer": {"tasks": [task]}}]


def test_a_rejection_is_feedback_for_the_next_attempt(sample, model):
    model.script(
        planner=plan("ages.py", "test_ages.py"),
        executor=[
            *(edit("test_ages.py", "(18)", "(19)"), DONE),
            *(call("discard_edits", paths=[]), edit("ages.py", ">", ">="), DONE),
        ],
    )
    assert sample.ages().ask("run", "Get is_adult right")["outcome"] == "verified"
    assert "rewrites a value in test_eighteen" in model.openings("executor")[1]


def test_a_word_in_the_goal_allows_nothing(sample, model):
    silencing = edit("ages.py", "> 18", ">= 18  # noqa")
    model.script(planner=plan("ages.py"), executor=[silencing, DONE])
    result = sample.ages().ask("run", "Suppress the refusal of people who are 18")
    assert result["outcome"] == "blocked"
    assert [item["kind"] for item in result["consent"]] == ["suppression"]


def test_what_the_planner_says_is_intended_goes_to_the_user_at_once(sample, model):
    (planned,) = plan("ages.py", "test_ages.py")
    planned["answer"]["intends"] = ["changed_expectations"]
    model.script(planner=[planned], executor=[edit("test_ages.py", "(18)", "(19)"), DONE])
    blocked = sample.ages().ask("run", "Eighteen is not adult, update the test")
    assert (blocked["outcome"], len(blocked["attempts"])) == ("blocked", 1)
    approved = sample.ask("resume", "--allow", blocked["consent"][0]["id"])
    assert (approved["outcome"], approved["diff"]) == ("verified", blocked["diff"])


def test_a_goal_about_ruff_is_not_met_by_fixing_a_test(sample):
    sample.ages("import os\n" + BAD).write({"ruff.toml": "lint.select = ['F']\n"})
    result = sample.ask("run", "Fix the ruff errors")
    assert (result["outcome"], "-import os" in result["diff"]) == ("verified", True)
