"""The warm runner, and tests that misbehave."""

import json
import os
import subprocess
import sys

import psutil
import pytest

from support.agreement import plain_pytest
from support.environment import PYTHON
from support.processes import sleeper, status
from support.projects import BAD, FAILING, GOOD, GREENLOOP


def counting_imports(sample, outside, source=GOOD):
    """A conftest that leaves a mark for each process that imports the project."""
    log = outside / "imports"
    sample.ages(source).write(
        {"conftest.py": f"with open({str(log)!r}, 'a') as log:\n    log.write('x')\n"}
    )
    return lambda: len(log.read_text())


async def warmed_up(editors, sample, *files, **settings):
    editor = await editors(sample.root, settings=settings)
    for name in files:
        editor.open(name)
    assert (await editor.finish("check"))["outcome"] == "passed"
    await editor.warm()
    return editor


def ids(verdict):
    return [finding["id"] for finding in verdict["findings"]]


@pytest.mark.skipif(sys.platform != "linux", reason="forking is used on Linux only")
async def test_a_new_body_needs_no_import_and_no_state_survives(sample, editors, outside):
    source = "calls = []\n\n" + GOOD + "\ndef fail():\n    raise ValueError\n"
    imports = counting_imports(sample, outside, source)
    state = (
        "import ages\n\ndef test_state():\n    ages.calls.append(ages.is_adult(1))\n"
        "    assert ages.calls == [False]\n"
    )
    editor = await warmed_up(editors, sample.write({"test_state.py": state}), "ages.py")
    before = imports()

    editor.type(
        "ages.py", "    return age >= 18", "    if age == 18:\n        fail()\n    return age >= 18"
    )
    (finding,) = (await editor.save_and_check("ages.py"))["findings"]
    assert [(f["path"], f["line"]) for f in finding["frames"][1:]] == [
        ("ages.py", 5),
        ("ages.py", 9),
    ]
    editor.type("ages.py", "fail()", "pass")
    assert (await editor.save_and_check("ages.py"))["outcome"] == "passed"
    assert imports() == before


@pytest.mark.parametrize("way", ["the setting", "a thread"])
async def test_it_works_without_forking(sample, editors, way):
    thread = (
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
    )
    sample.ages(GOOD).write({"conftest.py": thread * (way == "a thread")})
    editor = await warmed_up(editors, sample, "ages.py", fork=way == "a thread")
    for old, new, failing in ((">=", ">", [FAILING]), (">", ">=", [])):
        editor.type("ages.py", old, new)
        assert ids(await editor.save_and_check("ages.py")) == failing
        await editor.warm()
    editor.type("ages.py", "def", "LIMIT = 1 / 0\ndef")
    assert ids(await editor.save_and_check("ages.py")) == ["test_ages.py"]


async def test_a_hang_holds_no_other_test_back_and_a_newer_save_cancels_it(sample, editors):
    editor = await warmed_up(editors, sample.ages(GOOD), "ages.py", testTimeout=3600)
    editor.type(
        "ages.py", "    return age >= 18", "    while age != 18:\n        pass\n    return False"
    )
    editor.save("ages.py")
    await editor.until(lambda: editor.marks("test_ages.py"))
    assert editor.marks("test_ages.py")[0].message.startswith("test_eighteen")
    await editor.until(
        lambda: any("It may hang" in mark.message for mark in editor.marks("ages.py"))
    )
    assert len(editor.heard["verdict"]) == 1

    editor.type("ages.py", editor.text("ages.py"), GOOD)
    assert (await editor.save_and_check("ages.py"))["summary"] == "No findings (all 3 tests)."
    assert editor.marks("test_ages.py") == []


@pytest.mark.skipif(sys.platform != "linux", reason="forking is used on Linux only")
async def test_a_fresh_process_overrules_a_misleading_fork(sample, editors):
    source = "import os\nBORN_IN = os.getpid()\n\n" + GOOD
    editor = await warmed_up(editors, sample.ages(source), "ages.py")
    editor.type("ages.py", "age >= 18", "age >= 18 and BORN_IN == os.getpid()")
    assert (await editor.save_and_check("ages.py"))["outcome"] == "failed"

    corrected = await editor.verdict(since=2)
    assert corrected["outcome"] == "passed"
    assert "In a run of the whole suite there is no failure" in corrected["disagreement"]
    assert any(corrected["disagreement"] in message for message in editor.messages)
    editor.type("ages.py", "age >= 18", "18 <= age")
    assert (await editor.save_and_check("ages.py"))["outcome"] == "passed"


async def test_a_changed_environment_is_noticed(sample, editors):
    environment = sample.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (packages,) = environment.glob("**/site-packages")
    (packages / "ours.pth").write_text(os.path.dirname(os.path.dirname(pytest.__file__)))
    (packages / "law.py").write_text("AGE = 18\n")
    editor = await warmed_up(
        editors, sample.ages("import law\n" + GOOD.replace("18", "law.AGE")), "ages.py"
    )

    (packages / "law.py").write_text("AGE = 21  # upgraded\n")
    (packages / "law-2.0.dist-info").mkdir()
    assert ids(await editor.save_and_check("ages.py")) == [FAILING]


def test_watch_gives_one_verdict_for_a_burst_of_changes(sample, tmp_path):
    sample.ages(GOOD).write({f"staged/module{n}.py": "" for n in range(300)})
    (sample.root / "staged").rename(tmp_path / "staged")
    command = [*GREENLOOP, "check", "--watch", "--json"]
    with subprocess.Popen(command, cwd=sample.root, stdout=subprocess.PIPE) as watch:
        try:
            verdicts = map(json.loads, watch.stdout)
            assert next(verdicts)["outcome"] == "passed"
            (tmp_path / "staged").rename(sample.root / "many")
            sample.ages(BAD)
            assert next(verdicts)["outcome"] == "failed"
            sample.ages(GOOD)
            assert next(verdicts)["outcome"] == "passed"
            children = psutil.Process(watch.pid).children(recursive=True)
        finally:
            watch.kill()
    alive = psutil.wait_procs(children, timeout=10)[1]
    assert [each for each in alive if status(each.pid)] == []


def test_tests_that_misbehave_are_named_and_nothing_is_left_running(sample, tmp_path):
    sample.write(
        {
            "greenloop.toml": "test_timeout = 4\ntest_memory = 700",
            "test_wild.py": f"""
            import os, subprocess, sys, time

            def test_leaves_a_child():
                code = "import time; time.sleep(600)"
                mark = {str(tmp_path)!r}
                subprocess.Popen([sys.executable, "-c", code, mark], start_new_session=True)

            def test_prints_a_lot():
                os.write(1, b'greenloop:{{"type": "done"}}\\n')
                print("x" * 30_000_000)
                assert False

            def test_reads_stdin():
                input()

            def test_exits():
                os._exit(0)

            def test_eats_memory():
                hoard = b"x" * 900_000_000
                time.sleep(600)

            def test_loops():
                while True:
                    pass

            def test_after_all_that():
                pass
            """,
        }
    )
    ran = sample.cli("check", "--json")
    found = {f["id"].partition("::")[2]: f for f in ran.json["findings"]}
    assert set(found) == {
        "test_prints_a_lot",
        "test_reads_stdin",
        "test_exits",
        "test_eats_memory",
        "test_loops",
    }
    assert "Timed out" in found["test_loops"]["message"]
    assert "ended in the middle of this test" in found["test_exits"]["message"]
    assert ran.json["tests_run"] == 7
    assert len(ran.out) < 20_000
    assert sleeper(tmp_path) is None


def test_tests_never_see_the_key_and_get_the_env_file(sample, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-for-tests")
    test = (
        "import os\ndef test_env():\n    assert 'ANTHROPIC_API_KEY' not in os.environ\n"
        "    assert os.environ['A'] + os.environ['B'] == 'é2'\n"
    )
    settings = '\ufeffenv_file = "vars"\r\nenv = { B = "2" }\r\n'
    sample.write(
        {"test_env.py": test, "greenloop.toml": settings.encode(), "vars": "\ufeffA=é\r\n".encode()}
    )
    assert sample.ask("check")["outcome"] == "passed"


async def test_a_marker_filter_applies_to_saves_and_not_to_commands(sample, editors):
    sample.ages().replace(
        "test_ages.py", "def test_eighteen", "import pytest\n@pytest.mark.slow\ndef test_eighteen"
    )
    editor = await editors(sample.root, settings={"saveMarkers": "not slow"})
    editor.open("ages.py")
    assert (await editor.save_and_check("ages.py"))["summary"] == "No findings (all 2 tests)."
    assert ids(await editor.finish("check")) == [FAILING]


def test_a_proof_can_be_of_the_likely_tests_and_says_so(sample):
    sample.ages(GOOD).write(
        {"test_far.py": "def test_far():\n    pass\n", "greenloop.toml": 'proof = "affected"'}
    )
    sample.ask("check")
    good = sample.verify({"ages.py": GOOD.replace("age >= 18", "18 <= age")})
    assert (good["outcome"], good["proof"]["scope"][:22]) == ("verified", "3 likely of 4 tests, i")
    assert sample.verify({"ages.py": BAD})["outcome"] == "failed"


async def test_a_pattern_is_compiled_once_for_all_forks_unless_it_warns(sample, editors):
    tests = """
        import re

        import pytest
        from ages import is_adult

        def test_cached():
            earlier = [key[1] for key in re._cache]
            assert is_adult(18) and re.compile("seen+").pattern in earlier

        def test_warns():
            with pytest.warns(FutureWarning):
                assert is_adult(18) and re.compile("[[a]")
    """
    editor = await editors(sample.write({"ages.py": GOOD, "test_re.py": tests}).root)
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    await editor.warm()
    first = await editor.save_and_check("ages.py")  # The first check was no fork.
    assert [each["id"] for each in first["findings"]] == ["test_re.py::test_cached"]
    await editor.warm()
    editor.type("ages.py", ">= 18", "> 17")
    second = await editor.save_and_check("ages.py")
    assert (second["tests_run"], second["findings"]) == (2, [])


def test_a_test_that_looks_for_leaks_sees_what_it_would_under_plain_pytest(sample):
    test = """
        import gc
        import logging


        def test_the_handler_is_held_by_no_list():
            handler = logging.NullHandler()
            logging.root.addHandler(handler)
            assert not [each for each in gc.get_referrers(handler) if type(each) is list]
    """
    sample.write({"test_leaks.py": test})
    assert plain_pytest(sample.root, PYTHON).is_red
    assert sample.ask("check", "--all")["outcome"] == "failed"
