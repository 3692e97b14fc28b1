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


def test_the_function_that_the_failing_test_is_named_after_comes_first(sample):
    source = """
        def area(n):
            return n * n

        def price(n):
            return n * 3

        def quote(n):
            size = area(n)
            return price(size)
    """
    tests = """
        from m import quote

        def test_price():
            assert quote(2) == 4711
    """
    assert first_suspect(sample, source, tests) == "return n * 3"
