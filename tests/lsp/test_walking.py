"""Walking through a test, forwards and back, over the Debug Adapter Protocol."""

import pytest

from support.debugger import Refused, connected, walking
from support.editor import SEEING

SHOP = """\
class Basket:
    def __init__(self):
        self.lines = []


def cost(price, copies):
    total = price * copies
    if copies > 10:
        total -= 1
    return total


def fill(orders):
    basket, due = Basket(), 0
    for price, copies in orders:
        due += cost(price, copies)
        basket.lines.append({"price": price, "note": "n" * 300})
    count = len(orders)
    return basket, due
"""
TESTS = """\
from shop import cost, fill


def test_three_orders():
    basket, due = fill([(1, 2), (2, 20), (5, 1)])
    assert due == 47


def test_one_price():
    assert cost(3, 1) == 3
"""
FAILING = "test_shop.py::test_three_orders"
AWKWARD = {
    "test_secret.py": "import os\n\ndef test_it():\n    got = {'k': os.environ['SHOP_TOKEN']}\n",
    "test_long.py": """
        def test_it():
            total = 0
            for n in range(10**6):
                total += n
    """,
    "test_random.py": """
        import os, pytest

        @pytest.fixture(autouse=True)
        def first():
            return 1

        def test_it():
            for byte in os.urandom(64):
                if byte % 2:
                    byte = 0
            done = True
    """,
}


async def test_a_shop_is_walked_through(sample, editors):
    editor = await editors(sample.write({"shop.py": SHOP, "test_shop.py": TESTS}).root)
    editor.open("shop.py")
    await a_failing_test_is_walked_back_from_its_failure_to_the_cause(editor)
    await any_line_offers_its_tests_and_objects_open_in_full(editor)


async def a_failing_test_is_walked_back_from_its_failure_to_the_cause(editor):
    async with walking(editor, targets=[FAILING]) as walk:
        assert walk.start == ("test_three_orders raises", 6)
        assert walk.stop["reason"] == "exception"
        assert (await walk.values())["due"] == "46"
        assert await walk.move("origin", name="due") == ("test_three_orders", 5)
        assert "due" not in await walk.values()
        assert await walk.move("stepIn") == ("fill", 14)
        assert await walk.move("next") == ("fill · round 1 of 4", 15)
        assert await walk.move("next") == ("fill · round 1 of 3", 16)
        assert await walk.move("stepIn") == ("cost · call 1 of 3", 7)
        assert await walk.values() == {"price": "1", "copies": "2"}
        assert (await walk.values(depth=1))["due"] == "0"
        assert await walk.move("stepOut") == ("fill · round 1 of 3", 17)
        assert (await walk.values())["due"] == "2"
        assert await walk.move("stepBack") == ("fill · round 1 of 3", 16)
        assert (await walk.values())["due"] == "0"

        source = {"path": str(editor.root / "shop.py")}
        rounds = (await walk.ask("gotoTargets", source=source, line=17))["targets"]
        assert await walk.move("goto", targetId=rounds[1]["id"]) == ("fill · round 2 of 3", 17)
        assert (await walk.values())["due"] == "41"
        lines = [{"line": 7, "hitCondition": "3"}, {"line": 9}, {"line": 4}]
        marks = await walk.ask("setBreakpoints", source=source, breakpoints=lines)
        assert [each["verified"] for each in marks["breakpoints"]] == [True, True, False]
        assert await walk.move("continue") == ("cost · call 3 of 3", 7)
        assert await walk.move("reverseContinue") == ("cost · call 2 of 3", 9)
        assert await walk.move("origin", name="copies") == ("fill · round 2 of 3", 16)
        assert await walk.move("restart") == walk.start


async def any_line_offers_its_tests_and_objects_open_in_full(editor):
    choice = await editor.command("walk", uri=editor.uri("shop.py"), line=7)
    assert [test["id"] for test in choice["tests"]] == [FAILING, "test_shop.py::test_one_price"]

    async with walking(editor, uri=editor.uri("shop.py"), line=18) as walk:
        assert walk.start == ("fill", 18)
        basket = await walk.parts((await walk.variables())["basket"])
        second = await walk.parts((await walk.parts(basket["lines"]))["[1]"])
        assert second["['price']"]["value"] == "2"
        assert (await walk.parts(second["['note']"]))["(repr)"]["value"] == repr("n" * 300)
        assert await walk.evaluate("[cost(*each) for each in orders]") == "[2, 39, 5]"
        assert await walk.evaluate("orders.clear()") == "None"
        assert await walk.evaluate("len(orders)") == "3"
        with pytest.raises(Refused, match="NameError: name 'count'"):
            await walk.evaluate("count")

        # The walk stays with the text that ran, whatever is saved meanwhile.
        editor.type("shop.py", "price * copies", "0\n    total = 1")
        await editor.save_and_check("shop.py")
        assert await walk.evaluate("cost(2, 3)") == "6"
        source = (await walk.frames())[0]["source"]
        assert source["name"] == "shop (as it ran).py"
        assert (await walk.ask("source", **source))["content"] == SHOP


async def test_awkward_tests_are_walked_safely(sample, editors, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    editor = await editors(sample.write(AWKWARD).root)
    await nothing_is_told_without_the_token_nor_of_a_secret(editor)
    await a_long_test_is_cut_at_the_bound_and_late_values_are_fetched(editor)
    await a_test_that_takes_another_way_each_time_is_given_no_false_value(editor)


async def nothing_is_told_without_the_token_nor_of_a_secret(editor):
    async with connected(await editor.command("walk", targets=["test_secret.py"])) as stranger:
        for command in ("launch", "evaluate", "stackTrace"):
            with pytest.raises(Refused, match="token"):
                await stranger.ask(command, expression="1", token="guess")
    async with walking(editor, targets=["test_secret.py"]) as walk:
        await walk.move("next")
        assert (await walk.values())["got"] == "{'k': '[redacted]'}"
        assert await walk.evaluate("got['k']") == "'[redacted]'"
        assert "hunter2" not in str(await walk.parts((await walk.variables())["got"]))


async def a_long_test_is_cut_at_the_bound_and_late_values_are_fetched(editor):
    async with walking(editor, targets=["test_long.py"]) as walk:
        await walk.move("continue")
        assert walk.stop["description"] == (
            "Step 200,000 of 200,000, and later ones were not recorded"
        )
        values = await walk.values()
        assert int(values["total"]) == sum(range(int(values["n"]) + 1)) > 10**9


async def a_test_that_takes_another_way_each_time_is_given_no_false_value(editor):
    async with walking(editor, targets=["test_random.py"]) as walk:
        assert walk.start[0].startswith("test_it")
        await walk.move("continue")
        assert (await walk.values())["done"] == "True"
        with pytest.raises(Refused, match="another way each time"):
            await walk.evaluate("byte + 1")


async def test_values_are_of_one_named_case_and_an_exception_is_no_result(sample, editors):
    code = """\
def first(items):
    for item in items:
        if item < 0:
            item = -item
        last = item
    return next(iter(items[5:]))
"""
    tests = """
        import pytest
        from firsts import first

        @pytest.mark.parametrize("items", [[-1, 2], [-7, 8]], ids=["low", "high"])
        def test_it(items):
            first(items)
    """
    sample.write({"firsts.py": code, "test_firsts.py": tests})
    editor = await editors(sample.root, capabilities=SEEING, options={"walks": True})
    editor.open("firsts.py")
    await editor.save_and_check("firsts.py")
    for case, last in (("high", 8), ("low", 2)):
        await editor.command("values", targets=[f"test_firsts.py::test_it[{case}]"])
        title = f"Values from test_it[{case}]"
        await editor.asked_until(lambda: editor.lenses("firsts.py"), lambda a, t=title: t in a)
        hints = await editor.hints("firsts.py")
        assert hints[5] == f"last = {last}"
        assert 4 not in hints  # Only an earlier round of the loop has come here.
        assert hints[6].endswith("], raises StopIteration")
