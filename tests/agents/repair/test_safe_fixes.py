"""Ruff's safe fixes come before any search, and are taken unasked only if they cure the tests."""

import greenloop

# `is` compares identity, which ruff reports as F632 and can safely make `==`.
SOURCE = """\
def is_empty(items):
    return tuple(items) is ()


def is_yes(answer):
    return answer.lower() is "yes"


def is_adult(age):
    return is_empty([]) and age > 18
"""


def fix(sample, assertion):
    test = f"from m import is_adult, is_yes\n\n\ndef test_it():\n    assert {assertion}\n"
    sample.write({"m.py": SOURCE, "test_m.py": test})
    return greenloop.run("Fix the failing tests", sample.root, apply=True)


def test_a_safe_fix_that_turns_the_tests_green_is_taken_with_no_search(sample):
    state = fix(sample, "is_yes('YES')")
    assert (state.outcome, state.searched) == ("verified", False)
    assert state.executor_output.output == "Applied ruff's safe fixes."
    assert sample.read("m.py") == SOURCE.replace('is "yes"', '== "yes"')


def test_a_safe_fix_that_cures_nothing_is_left_out_of_the_patch(sample):
    state = fix(sample, "is_adult(18) and not is_adult(17)")
    assert (state.outcome, state.searched) == ("verified", True)
    assert sample.read("m.py") == SOURCE.replace("> 18", ">= 18")
