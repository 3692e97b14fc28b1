"""`greenloop mcp`, through the official client."""

import asyncio
import json
import subprocess

from support.mcp_client import tools
from support.processes import HANGS, sleeper
from support.projects import BAD, FAILING, GOOD, TESTS


async def test_from_a_slip_through_its_explanation_and_its_fix_to_a_proof(sample):
    source = "def is_adult(age):\n    if age is None:\n        return False\n    return age >= 18\n"
    sample.ages(source).commit_all()
    async with tools(sample) as ask:
        listed = (await ask.client.list_tools()).tools
        required = {tool.name: tool.input_schema.get("required") for tool in listed}
        assert required == dict.fromkeys(("check", "verify", "fix")) | {
            "explain": ["test"],
            "tests_for": ["target"],
            "inspect": ["test", "at", "expression"],
            "compare": ["calls"],
        }
        assert (await ask("check"))["outcome"] == "passed"
        assert "Nothing differs" in (await ask("verify"))["text"]

        sample.replace(
            "ages.py", "    return age >= 18", "    years = int(age)\n    return years >= 18"
        )
        assert (await ask("check"))["outcome"] == "passed"
        sample.replace("ages.py", ">= 18", "> 18")
        sample.replace("ages.py", "return False", "return bool()")
        checked = await ask("check")
        assert (checked["outcome"], checked["bad"]) == ("failed", False)
        assert checked["findings"] == sample.ask("check")["findings"]
        assert FAILING in checked["text"]

        explained = await ask("explain", test="test_eighteen")
        assert "-    return years >= 18\n+    return years > 18\n" in explained["culprit"]
        assert "-        return False" not in explained["culprit"]
        assert explained["lines"]["ages.py"] == [2, 4, 5]
        assert "years = int(age)  » years = 18" in explained["text"]

        before = sample.contents()
        fixed = await ask("fix")
        assert (fixed["outcome"], sample.contents()) == ("verified", before)
        assert "+    return years >= 18" in fixed["text"]
        subprocess.run(["git", "apply"], input=fixed["diff"].encode(), cwd=sample.root, check=True)
        sample.git("commit", "-qam", "The agent commits")
        proof = await ask("verify")
        assert (proof["outcome"], proof["files"]) == ("verified", ["ages.py"])
        assert "no passing test ran: ages.py:3" in proof["text"]


async def test_the_tests_of_a_file_a_function_and_a_line(sample):
    source = """
        def price(age):
            if age < 18:
                return min(
                    5,
                    age,
                )
            return 10


        def unused():
            return 0
    """
    tests = """
        from shop import price

        def test_child():
            assert price(7) == 5

        def test_adult():
            assert price(30) == 10
    """
    sample.write({"shop.py": source, "test_shop.py": tests})
    child, adult = "test_shop.py::test_child", "test_shop.py::test_adult"
    async with tools(sample) as ask:
        for target, expected in {
            "shop.py": [adult, child],
            "shop.py::price": [adult, child],
            "shop.py::unused": [],
            "shop.py:4": [child],
            f"{sample.root / 'shop.py'}:7": [adult],
        }.items():
            assert (await ask("tests_for", target=target))["tests"] == expected, target
        sample.replace("shop.py", "< 18", "< 40")
        assert (await ask("tests_for", target="shop.py:7"))["tests"] == []

        for tool, arguments, advice in (
            ("tests_for", {"target": "shob.py"}, "Did you mean shop.py?"),
            ("tests_for", {"target": "shop.py::cost"}, "Name one of: price, unused."),
            ("tests_for", {"target": "shop.py:99"}, "has no line 99"),
            ("explain", {"test": "test_shop.py::test_chlid"}, f"Did you mean {child}?"),
            ("verify", {"against": "--help"}, "git"),
        ):
            answer = await ask(tool, **arguments)
            assert (answer["bad"], advice in answer["text"]) == (True, True), answer["text"]

        explained = await ask("explain", test=adult)
        assert (explained["expected"], explained["actual"]) == ("10", "5")
        sample.replace("shop.py", "< 40:", "< 40")
        assert "Correct that first" in (await ask("explain", test=adult))["text"]


async def test_the_text_is_short_and_grouped_however_many_tests_fail(sample):
    tests = "import pytest\nfrom ages import is_adult\n\n"
    tests += "@pytest.mark.parametrize('n', range(150))\ndef test_text(n):\n    is_adult(str(n))\n"
    for number in range(40):
        tests += (
            f"def test_{number}():\n    raise OSError({'x' * number + '长' * 900 + chr(27)!r})\n"
        )
    sample.write({"ages.py": GOOD, "test_ages.py": tests})
    async with tools(sample) as ask:
        first = await ask("check", exitfirst=True)
        assert (first["outcome"], len(first["findings"])) == ("failed", 1)
        checked = await ask("check")
        assert len(checked["findings"]) == 190
        assert len(checked["text"].encode()) < 4500
        assert "raised at ages.py:2, in is_adult" in checked["text"].split("\n- ")[1]
        assert "149 more like it" in checked["text"]
        assert "more causes" in checked["text"]
        sample.write({"test_more.py": "def test_new():\n    assert 1 == 2\n"})
        assert "test_new" in (await ask("check"))["text"].split("\n- ")[1]
        explained = (await ask("explain", test="test_3"))["text"]
        assert (len(explained.encode()) < 4500, chr(27) in explained) == (True, False)


async def test_an_agent_cannot_consent_and_answers_only_for_its_own_changes(sample):
    sample.ages().commit_all().write({"stray.py": "def mine():\n    return 1\n"})
    start = {"hook_event_name": "SessionStart", "session_id": "1", "cwd": str(sample.root)}
    sample.cli("hook", stdin=json.dumps(start))
    async with tools(sample, "--text-only") as ask:
        sample.write({"test_ages.py": TESTS.replace("assert is_adult(18)", "pass")})
        answer = await ask("verify", allow=["test-change"], allow_test_changes=True)
        assert answer.keys() == {"text", "bad"}
        assert answer["text"].startswith("rejected")
        assert ("Only the user" in answer["text"], "--allow" in answer["text"]) == (True, False)
        sample.ages(GOOD)
        ours, all_of_it = await asyncio.gather(ask("verify"), ask("verify", against="HEAD"))
        assert (ours["text"][:8], all_of_it["text"][:8]) == ("verified", "unproven")


async def test_a_long_call_reports_progress_and_ends_its_tests_when_cancelled(sample, tmp_path):
    sample.ages(BAD).write({"test_waits.py": HANGS.format(str(tmp_path))})
    async with tools(sample) as ask:
        is_waiting = asyncio.Event()

        async def progress(_, __, message):
            if sleeper(tmp_path) and message:
                is_waiting.set()

        call = asyncio.create_task(ask.client.call_tool("check", {}, progress_callback=progress))
        await asyncio.wait_for(is_waiting.wait(), 60)
        process = sleeper(tmp_path)
        call.cancel()
        await asyncio.to_thread(process.wait, 20)
        (sample.root / "test_waits.py").unlink()
        assert [each["id"] for each in (await ask("check"))["findings"]] == [FAILING]


TOTAL = """
def total(prices):
    so_far = 0
    for price in prices:
        with open(__file__):
            so_far += max(
                price, 0
            )
    return so_far
"""
IN_A_THREAD = """
    from concurrent.futures import ThreadPoolExecutor
    from shop import total

    def test_total():
        assert ThreadPoolExecutor().submit(total, [1, 2, 3]).result() == 6
"""


async def test_expressions_are_inspected_and_calls_compared_with_no_secret(sample, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a-long-secret-value")
    sample.ages(GOOD).write({".env": "KEY=a-long-secret-value\n", ".gitignore": ".env\n"})
    before = sample.write({"shop.py": TOTAL, "test_shop.py": IN_A_THREAD}).commit_all().contents()
    async with tools(sample) as ask:

        async def inspect(line, expression, test="test_shop.py::test_total"):
            return await ask("inspect", test=test, at=f"shop.py:{line}", expression=expression)

        for line in (4, 5, 6):
            assert (await inspect(line, "so_far, price"))["values"] == [
                "(0, 1)",
                "(1, 2)",
                "(3, 3)",
            ]
        assert "raises NameError" in (await inspect(2, "so_far"))["text"]
        assert "terces" not in (await inspect(8, "str(__import__('os').environ)[::-1]"))["text"]
        await inspect(8, f"open({str(sample.root / 'shop.py')!r}, 'w')")
        for bad in ((99, "1"), (2, "x ="), (2, "1", "test_shop.py::test_none")):
            assert (await inspect(*bad))["bad"], bad
        assert sample.contents() == before

        sample.ages(BAD)
        calls = [f"from ages import is_adult\nis_adult({age})" for age in (18, 40, None)]
        answer = await ask("compare", calls=[*calls, "open('.env').read()[::-1]"])
        results = [(each["old"][:16], each["new"][:16]) for each in answer["results"]]
        assert results[:3] == [("True", "False"), ("True", "True"), ("raises TypeError",) * 2]
        assert "terces" not in answer["text"]
        assert (await ask("compare", calls=[]))["bad"]
