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
