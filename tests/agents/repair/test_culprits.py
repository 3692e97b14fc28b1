"""After a green check, the part of an edit that broke the tests is found, and can be taken back."""

import greenloop

GREEN = """\
def initials(name):
    parts = name.split()
    letters = [part[0] for part in parts]
    return ".".join(letters)


def shout(name):
    return name.upper()
"""
TESTS = """\
from names import initials, shout


def test_two():
    assert initials("Ada King") == "A.K"


def test_three():
    assert initials("John von Neumann") == "J.v.N"


def test_shout():
    assert shout("a") == "A"
"""


def after_a_green_check(sample):
    sample.write({"names.py": GREEN, "test_names.py": TESTS})
    sample.write({"greenloop.toml": "search_seconds = 5\n"})
    assert sample.ask("check")["outcome"] == "passed"
    sample.replace("names.py", "name.split()", "name.strip().split()")
    sample.replace("names.py", "name.upper()", "str(name).upper()")


def test_only_the_breaking_line_is_blamed_and_its_revert_is_never_applied_unasked(sample):
    after_a_green_check(sample)
    sample.replace("names.py", "[part[0] for part in parts]", "[hex(id(parts))]")
    before = sample.contents()
    state = greenloop.run("Fix the failing tests", sample.root, apply=True)

    (culprit,) = state.baseline.culprits
    assert (culprit.path, culprit.line) == ("names.py", 3)
    assert culprit.message.startswith("this edit breaks 2 tests")
    assert state.baseline.suspects[0].line == 3
    assert (state.outcome, state.reverts) == ("verified", True)
    changed = [line for line in state.diff.splitlines()[2:] if line[0] in "+-"]
    assert changed == [
        "-    letters = [hex(id(parts))]",
        "+    letters = [part[0] for part in parts]",
    ]
    assert sample.contents() == before


def test_an_edit_is_not_blamed_for_a_new_test_that_would_fail_without_it(sample):
    after_a_green_check(sample)
    sample.write(
        {"test_new.py": "import names\n\ndef test_new():\n    assert names.whisper('A')\n"}
    )
    state = greenloop.run("Fix the failing tests", sample.root)
    assert (state.outcome, state.baseline.culprits) == ("failed", ())
