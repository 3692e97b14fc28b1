"""What the search must not offer, and what it must own up to."""

import re

import greenloop


def project(sample, source, *assertions):
    tests = "".join(f"\ndef test_{n}():\n    assert {each}\n" for n, each in enumerate(assertions))
    files = {"m.py": source, "test_m.py": f"from m import f\n{tests}"}
    return greenloop.run("Fix the failing tests", sample.write(files).root)


def assert_searched_in_vain(state):
    """A search that crashed, or that tried nothing, would also leave no diff."""
    assert (state.outcome, state.diff) == ("failed", "")
    said = state.executor_output.output
    assert re.fullmatch(r"None of [1-9]\d* small edits makes test_m.py::test_0 pass.", said)


def test_patches_that_the_tests_cannot_tell_apart_are_named(sample):
    state = project(sample, "def f(a, b):\n    return a - b\n", "f(2, 2) == 4")
    assert "+    return a + b" in state.diff
    assert state.executor_output.alternatives[0].startswith("`-` → `*` at m.py:2")


def test_another_spelling_of_the_same_patch_is_no_alternative(sample):
    source = "def f(age):\n    return age > 18\n"
    state = project(sample, source, "f(18) is True", "f(17) is False", "f(40) is True")
    assert "+    return age >= 18" in state.diff
    assert state.executor_output.alternatives == ()
    assert state.executor_output.output.startswith("Found by search")


def test_a_tests_literal_is_never_copied(sample):
    state = project(sample, "def f():\n    return 7\n", "f() == 4711")
    assert_searched_in_vain(state)


def test_a_raise_is_neither_removed_nor_swallowed(sample):
    source = """
        def f():
            try:
                raise KeyError(f.__name__.upper)
            except ZeroDivisionError:
                pass
            raise RuntimeError
    """
    state = project(sample, source, "f() is None")
    assert_searched_in_vain(state)


def test_a_patch_that_breaks_a_passing_test_is_passed_over(sample):
    source = "def f(a, b):\n    return a - b\n"
    state = project(sample, source, "f(2, 2) == 4", "f(3, 0) == 3", "f(2, 1) == 3")
    assert "+    return a + b" in state.diff
    assert "`-` → `*` at m.py:2" not in state.executor_output.alternatives


def test_candidates_that_loop_and_eat_memory_do_not_hold_up_the_search(sample):
    source = """
        def f(n):
            made = []
            while n != 0:
                made.append("x" * 100_000)
                n -= 1
            return len(made) + len(made)
    """
    state = project(sample, source, "f(3) == 9", "f(4) == 16", "f(5) == 25")
    assert "+    return len(made) * len(made)" in state.diff
