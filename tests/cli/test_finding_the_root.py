"""Every command judges the project, from whichever of its folders it is started."""

import os

from support.projects import BAD, GOOD, TESTS, Sample

LAYOUT = {"pytest.ini": "[pytest]\npythonpath = .\n", "tests/test_ages.py": TESTS, "ages.py": GOOD}


def test_from_a_subfolder(sample):
    sample.write(LAYOUT).commit_all().write({"ages.py": BAD})
    inside = Sample(sample.root / "tests")
    (failure,) = inside.ask("check", "test_ages.py")["findings"]
    assert failure["id"] == "tests/test_ages.py::test_eighteen"
    assert inside.ask("verify", "--against", "HEAD")["outcome"] == "failed"
    assert inside.ask("fix", "--apply")["applied"]
    assert sample.read("ages.py") == GOOD
    assert sample.ask("undo")["outcome"] == "passed"


def test_a_project_within_a_repository_keeps_its_place_in_it(sample):
    asks_git = """
        import subprocess

        def test_place():
            assert subprocess.check_output(["git", "rev-parse", "--show-prefix"]) == b"backend/\\n"
            assert b"ages.py" in subprocess.check_output(["git", "ls-files"])
    """
    backend = Sample(sample.root / "backend").write(LAYOUT | {"tests/test_git.py": asks_git})
    sample.commit_all()
    assert backend.ask("check")["summary"] == "No findings (all 4 tests)."


def test_an_earlier_pass_does_not_stand_for_another_value_of_a_variable(sample):
    sample.ages("import os\n\ndef is_adult(age):\n    return age >= int(os.getenv('ADULT', 18))\n")
    assert sample.ask("check")["outcome"] == "passed"
    assert sample.ask("check", env=os.environ | {"ADULT": "21"})["outcome"] == "failed"
