"""Which line comes first, where coverage alone cannot tell."""

import greenloop


def first_suspect(sample, source, tests):
    files = {"m.py": source, "test_m.py": tests, "greenloop.toml": "search_seconds = 1\n"}
    state = greenloop.run("Fix the failing tests", sample.write(files).root)
    return sample.read("m.py").splitlines()[state.baseline.suspects[0].line - 1].strip()


def test_the_checks_that_a_long_test_got_past_clear_their_lines(sample):
    source = """
        def size(n, unit):
            if unit == 1:
                return max(abs(n) * 2 + 1, len(str(n)) - 1)
            return n
    """
    tests = """
        from m import size

        def test_all():
            assert size(2, 1) == 5
            assert size(2, 0) == 4711
    """
    assert first_suspect(sample, source, tests) == "return n"


def test_code_that_only_words_the_failure_is_not_blamed(sample):
    source = """
        class Box:
            def __init__(self, n):
                self.n = n

            def __repr__(self):
                return self.label()

            def label(self):
                return "Box " + str(abs(self.n) + 0)
    """
    tests = """
        from m import Box

        def test_some():
            assert Box(1).n == 1

        def test_other():
            assert Box(2).n == 4711
    """
    assert first_suspect(sample, source, tests) == "self.n = n"


def test_the_row_of_a_table_that_the_failing_test_names_comes_first(sample):
    source = """
        METRES = {
            "mile": 1609,
            "furlong": 5,
            "league": 4828,
        }

        def convert(text):
            return METRES[text.split()[1]]
    """
    tests = """
        from m import convert

        def test_one():
            assert convert("a mile") == 1609

        def test_two():
            assert convert("a furlong") == 201
    """
    assert first_suspect(sample, source, tests) == '"furlong": 5,'


def test_a_fault_in_a_step_that_sets_the_scene_is_still_found_and_fixed(sample):
    good = (
        "SEEN = []\n\ndef note(n):\n    SEEN.append(n + 1)\n\ndef last():\n    return SEEN[-1:]\n"
    )
    tests = """
        from m import last, note

        def test_it():
            assert last() == []
            note(4)
            assert last() == [5]
    """
    sample.write({"m.py": good.replace("n + 1", "n - 1"), "test_m.py": tests})
    assert greenloop.run("Fix the failing tests", sample.root, apply=True).outcome == "verified"
    assert sample.read("m.py") == good


def test_what_fills_a_cache_answers_for_all_the_tests_that_it_serves(sample):
    source = """
        _TABLE = {}

        def lookup(key):
            if "rate" not in _TABLE:
                _TABLE["rate"] = max(abs(-3) * 2 + 1, len("abc") - 1)
            return _TABLE[key]
    """
    tests = """
        import pytest
        from m import lookup

        @pytest.mark.parametrize("n", range(8))
        def test_rate(n):
            assert lookup("rate") == 4711
    """
    files = {"m.py": source, "test_m.py": tests, "greenloop.toml": "search_seconds = 1\n"}
    suspects = greenloop.run("Fix the failing tests", sample.write(files).root).baseline.suspects
    assert next(each.score for each in suspects if each.line == 5) > 0.5
