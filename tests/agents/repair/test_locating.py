"""Which line comes first, where coverage alone cannot tell."""

import greenloop


def first_suspect(sample, source, tests):
    files = {"m.py": source, "test_m.py": tests, "greenloop.toml": "search_seconds = 1\n"}
    state = greenloop.run("Fix the failing tests", sample.write(files).root)
    return sample.read("m.py").splitlines()[state.baseline.suspects[0].line - 1].strip()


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
