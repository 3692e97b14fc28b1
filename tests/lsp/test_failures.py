"""What the editor is told of a failure: its two sides, its values, and all that it printed."""

import pytest

from support.editor import SEEING

LONG = list(range(60))
# A test's body, and the expected and the actual that it is to show.
SIDES = {
    "assert two() == 3": ("3", "2"),
    "assert 3 == two()": ("3", "2"),
    'n = 3; assert f"count is {n}" == "count is 2"': ("'count is 2'", "'count is 3'"),
    'assert "a == b" == str(two())': ("'a == b'", "'2'"),
    "expected, n = 3, two(); assert expected == n": ("3", "2"),
    "assert [two(), 3] == list(range(two()))": ("[2, 3]", "[0, 1]"),
    "assert two() is None": ("None", "2"),
    "assert two() == 2 and two() == 4": ("4", "2"),
    "assert two() == pytest.approx(3, abs=0.5)": ("3 ± 0.5", "2"),
    'assert "a\\nb\\n".upper() == "A\\nC\\n"': ("A\nC\n", "A\nB\n"),
    "assert (\n        two()\n        == 5\n    ), 'why'": ("5", "2"),
    "assert two() == 2 and not two()": None,
    "assert not two() == 2": None,
    "assert two() != 2": None,
    "assert bool(two() == 3)": None,
    "with pytest.raises(AssertionError): assert two() == 3\n    assert not two()": None,
}
OF_UNITTEST = {
    "self.assertEqual(two(), 3)": ("3", "2"),
    "self.assertEqual(3, two())": ("3", "2"),
    "self.assertEqual(self.items, [2])": ("[2]", "[1]"),  # Its teardown empties the list.
    "self.assertDictEqual({'a': 1}, dict(a=two()))": ("{'a': 1}", "{'a': 2}"),
    "self.assertNotEqual(two(), 2)": None,
    "self.assertTrue(two() == 3)": None,
}
HEADER = "import unittest\n\nimport pytest\n\n\ndef two():\n    return 2\n"
CASE = """
class TestIt(unittest.TestCase):
    def setUp(self):
        self.items = [1]

    def tearDown(self):
        self.items.clear()
"""
BASKET = """\
class Basket:
    def __init__(self):
        self.total = 0

    def add(self, price, copies):
        cost = price * copies
        if copies > 10:
            cost -= 1
        self.total += cost
        return self.total
"""
BASKET_TESTS = """\
from basket import Basket


def test_two_items():
    basket = Basket()
    basket.add(3, 1)
    total = basket.add(5, 2)
    assert total == 14


def test_many():
    assert Basket().add(2, 20) == 39
"""


async def failures(editor):
    await editor.command("check")
    await editor.until(lambda: any(not each["is_running"] for each in editor.heard["tests"]))
    return {t["id"]: t["failure"] for batch in editor.heard["tests"] for t in batch["tests"]}


async def test_the_sides_come_from_the_comparison_and_not_from_its_message(sample, editors):
    cases = {f"test_{n}": pair for n, pair in enumerate(SIDES.items())}
    methods = {f"test_{n}": pair for n, pair in enumerate(OF_UNITTEST.items())}
    source = HEADER + "".join(f"def {name}():\n    {body}\n" for name, (body, _) in cases.items())
    source += f"def test_long():\n    assert list(range(61)) == {LONG}\n"
    source += 'def test_huge():\n    assert "x" * 10**5 + str(two()) == "x" * 10**5 + "3"\n'
    source += CASE + "".join(f"    def {n}(self):\n        {b}\n" for n, (b, _) in methods.items())
    editor = await editors(sample.write({"test_it.py": source}).root, options={"showsTests": True})
    found = await failures(editor)

    for prefix, table in (("test_it.py", cases), ("test_it.py::TestIt", methods)):
        for name, (body, sides) in table.items():
            failure = found[f"{prefix}::{name}"]
            assert (failure["expected"], failure["actual"]) == (sides or (None, None)), body
    long, huge = found["test_it.py::test_long"], found["test_it.py::test_huge"]
    assert (eval(long["expected"]), eval(long["actual"])) == (LONG, [*LONG, 60])
    assert (huge["expected"][-3:], huge["actual"][-3:]) == ("x3'", "x2'")
    assert "that are the same on both sides" in huge["actual"]

    editor.open("test_it.py")
    line = source.split("\n").index("    assert 3 == two()")
    hover = await editor.hover("test_it.py", line)
    assert hover.startswith("test_it.py::test_1\n")
    assert "```text\nexpected: 3\nactual:   2" in hover


async def test_a_failure_is_told_in_full_but_for_secrets(sample, editors, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    source = """
        import json, os

        def test_noisy():
            for number in range(300):
                print("line", number, "of a long and dull story", "<b>```")
            json.loads("{")

        def test_secret():
            got = os.environ["SHOP_TOKEN"]
            assert got == ""
    """
    sample.write({"test_it.py": source})
    editor = await editors(sample.root, capabilities=SEEING, options={"showsTests": True})
    editor.open("test_it.py")
    assert "hunter2" not in str(await failures(editor))
    assert (await editor.asked_until(lambda: editor.hints("test_it.py")))[9] == "got = '[redacted]'"

    await editor.take(await editor.actions("test_it.py", 5), "Explain this failure")

    page = editor.shown[-1].read_text()
    assert [n for n in range(300) if f"line {n} of" not in page] == []
    assert "decoder.py" in page
    assert "_pytest" not in page


@pytest.mark.parametrize("fork", [True, False])
async def test_values_stand_by_the_lines_of_a_failing_test_or_of_any(sample, editors, fork):
    sample.write({"basket.py": BASKET, "test_basket.py": BASKET_TESTS})
    editor = await editors(sample.root, capabilities=SEEING, settings={"fork": fork})
    editor.open("basket.py")
    editor.open("test_basket.py")
    await editor.save_and_check("basket.py")

    in_the_code = await editor.asked_until(lambda: editor.hints("basket.py"))
    assert in_the_code == {
        3: "self.total = 0",
        5: "price = 5, copies = 2",
        6: "cost = 10",
        7: "copies = 2",
        9: "self.total = 13",
        10: "returns 13",
    }
    assert await editor.hints("test_basket.py") == {7: "total = 13", 8: "total = 13"}
    editor.type("basket.py", "        cost = price", "        # Moved.\n        cost = 1 * price")
    moved = await editor.hints("basket.py")
    assert (moved.get(7), moved[11]) == (None, "before your edit: returns 13")

    editor.type("test_basket.py", "14", "13")
    editor.save("basket.py")
    editor.save("test_basket.py")
    await editor.status("green")
    assert await editor.hints("basket.py") == {}
    title = "Show the values here in a test"
    actions = await editor.asked_until(lambda: editor.actions("basket.py", 8), lambda a: title in a)
    await editor.take(actions, title)
    assert (await editor.asked_until(lambda: editor.hints("basket.py")))[9] == "cost = 39"

    await editor.command("values", targets=["test_basket.py::test_two_items"])
    assert (await editor.asked_until(lambda: editor.hints("basket.py")))[11] == "returns 13"
    await editor.take(await editor.actions("basket.py", 0), "Hide the values")
    assert await editor.hints("basket.py") == {}
