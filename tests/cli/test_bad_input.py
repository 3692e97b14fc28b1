"""Each gets one clear message with the next step, no traceback, and no changed file."""

import subprocess
import sys

import pytest

from support.projects import GOOD


def refused(sample, *arguments, status=2, **options):
    before = sample.contents()
    ran = sample.cli(*arguments, **options)
    assert ran.status == status, ran
    assert sample.contents() == before
    return ran.err.strip().split("\n")[-1] if status == 2 else ran.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fix", "-C", "nowhere"], "nowhere is not a folder. Give the project's folder"),
        (["check", "--python", "nowhere/python"], "There is no Python at nowhere/python. Correct"),
        (["fix", "--python", "ages.py"], "Could not start"),
        (["run", "  "], "The goal is empty"),
        (["run", "x" * 100_001], "The goal is over 100,000 characters"),
        (["fix", "--executor", "clod"], "There is no executor clod. Choose from builtin, claude"),
        (["fix", "test_ages.py::test_eihgteen"], "Did you mean test_ages.py::test_eighteen?"),
        (["check", "nothing.py"], "nothing.py is not in the workspace"),
        (["verify", "missing.diff"], "missing.diff cannot be read"),
        (["verify", "ages.py"], "holds no change to any file. Make the patch again"),
        (["run", "--plan", "ages.py"], "not valid JSON"),
        (["fix", "--commit"], "--commit needs a git repository"),
        (["apply"], "no runs yet"),
        (["show", "zzz"], "no run zzz"),
        (["fix", "--bogus"], "See `greenloop --help`"),
    ],
    ids=lambda value: " ".join(value)[:30] if isinstance(value, list) else "",
)
def test_bad_usage(sample, arguments, words):
    assert words in refused(sample.ages(), *arguments)


def test_errors_are_json_too(sample):
    for arguments in (["fix", "-C", "nowhere"], ["fix", "--bogus"]):
        result = sample.ask(*arguments)
        assert (result["version"], result["outcome"], result["diff"], result["findings"]) == (
            1,
            "error",
            "",
            [],
        )


def test_no_interpreter(sample, monkeypatch, tmp_path):
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "No Python was found for this project. Create one" in refused(sample.ages(), "check")


@pytest.mark.parametrize("command", ["check", "fix"])
def test_no_pytest_in_the_projects_own_environment(sample, command):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", sample.root / ".venv"], check=True
    )
    message = refused(sample.ages(), command)
    assert "pytest cannot be imported" in message
    assert "(from .venv in the workspace)" in message
    assert f"uv pip install --python {sample.root}/.venv/bin/python -U pytest" in message


@pytest.mark.parametrize("command", ["check", "fix"])
@pytest.mark.parametrize("tests", ["", "import pytest\n\n@pytest.mark.skip\ndef test_a(): pass\n"])
def test_no_tests_is_never_a_pass(sample, command, tests):
    out = refused(sample.write({"ages.py": GOOD, "test_a.py": tests}), command, status=1)
    assert out.startswith("unproven:")
    assert "No test ran. Add one" in out


def test_a_collection_error_is_placed_and_the_other_tests_still_run(sample):
    sample.ages(GOOD).write({"test_broken.py": "import ages\nages.nothing\n"})
    result = sample.ask("check")
    assert (result["outcome"], result["tests_run"]) == ("failed", 3)
    assert [(f["path"], f["line"], f["code"]) for f in result["findings"]] == [
        ("test_broken.py", 2, "AttributeError")
    ]


def test_a_broken_conftest_is_placed_and_then_cleared(sample):
    sample.ages(GOOD).write({"conftest.py": "x = 1 / 0\n"})
    (finding,) = sample.ask("check")["findings"]
    assert (finding["path"], finding["code"]) == ("conftest.py", "ZeroDivisionError")
    sample.write({"conftest.py": "x = 1\n"})
    assert sample.ask("check")["summary"] == "No findings (all 3 tests)."


def test_arguments_that_pytest_refuses(sample):
    sample.ages().write({"pytest.ini": "[pytest]\naddopts = --no-such-flag\n"})
    message = refused(sample, "check")
    assert "pytest refused to start" in message
    assert "--no-such-flag" in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_itres = 3", "max_itres in greenloop.toml is not a setting. Did you mean max_iters?"),
        ('max_iters = "many"', "Correct this setting in greenloop.toml: max_iters:"),
        ("max_iters = ", "greenloop.toml cannot be read"),
        ('pytest_cwd = ".."', "pytest_cwd (..) is not a folder in the workspace"),
    ],
)
def test_bad_settings(sample, text, words):
    assert words in refused(sample.ages().write({"greenloop.toml": text}), "check")


def test_a_workspace_cannot_set_what_is_the_users_alone(sample):
    sample.ages().write({"pyproject.toml": '[tool.greenloop]\nbase_url = "http://127.0.0.1:9"\n'})
    ran = sample.cli("run", "Add a function for pensioners")
    assert "base_url in pyproject.toml is ignored" in ran.err
    assert ran.out.startswith("blocked: A goal in words needs a model")


def test_a_projects_modules_never_run_inside_greenloop(sample):
    assert sample.write({"statistics.py": "raise SystemExit(99)"}).afresh().cli("stats").status == 0


def test_a_plan_from_a_pipe_has_the_limit_of_a_file(sample):
    assert "1 MB" in refused(sample.ages(), "run", "--plan", "/dev/stdin", stdin=" " * 2**21)


def test_a_plans_version_in_quotes_is_named_as_the_fault(sample):
    sample.ages().write({"plan.json": '{"version": "1", "tasks": []}'})
    assert "version must be the number 1" in refused(sample, "run", "--plan", "plan.json")


def test_a_coloured_diff_is_named_as_the_fault(sample):
    sample.ages(GOOD).commit_all().ages()
    assert "colour" in refused(sample, "verify", "-", stdin=sample.git("diff", "--color=always"))


def test_a_django_project_that_pytest_is_not_set_up_for(sample):
    sample.write({"test_site.py": "from django.contrib.auth.models import User as User\n"})
    assert "install pytest-django" in sample.ask("check")["summary"]
