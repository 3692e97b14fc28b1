"""Our copy of ruff must not stop a project whose settings are for another version."""

import pytest

from support.projects import GOOD

UNDEFINED = GOOD + "\n\ndef broken():\n    return nothing\n"


@pytest.mark.parametrize("settings", ["required-version = '==0.1.0'", "lint.select = ['E999']"])
def test_settings_that_it_refuses_leave_the_real_errors(sample, settings):
    sample.environment()  # It has no ruff of its own.
    result = sample.ages(UNDEFINED).write({"ruff.toml": settings}).ask("check")
    assert [finding["code"] for finding in result["findings"]] == ["F821"]
    assert result["tests_run"] == 3


def test_a_tracked_file_that_git_would_ignore_is_linted_on_neither_side(sample):
    files = {"ruff.toml": "", "_version.py": "import os\n\nVERSION = 1\n"}
    sample.ages(GOOD).write(files).commit_all().write({".gitignore": "_version.py\n"}).commit_all()
    sample.replace("_version.py", "1", "2")
    assert sample.ask("verify", "--against", "HEAD")["findings"] == []
