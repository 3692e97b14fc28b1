"""What `check --quick` runs, from the footprints that it keeps between processes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.environment import PYTHON
from support.projects import FAILING, GOOD

OTHER = {
    "other.py": "def double(x):\n    return 2 * x\n",
    "test_other.py": "from other import double\n\ndef test_double():\n    assert double(2) == 4\n",
}


@pytest.fixture(autouse=True)
def without_a_daemon(monkeypatch):
    monkeypatch.setenv("GREENLOOP_NO_DAEMON", "1")


def failing(result):
    return sorted(finding["id"].rpartition("::")[2] for finding in result["findings"])


@pytest.mark.parametrize("no_daemon", ["", "1"])
def test_only_what_changed_or_failed_runs(sample, monkeypatch, no_daemon):
    monkeypatch.setenv("GREENLOOP_NO_DAEMON", no_daemon)
    assert sample.ages(GOOD).write(OTHER).ask("check", "--quick")["scope"] == "all 4 tests"
    assert sample.ask("check", "--quick")["scope"] == "0 likely of 4 tests"
    sample.write({"README.md": "Words."}).replace("other.py", "def", "# A comment.\ndef")
    assert sample.ask("check", "--quick")["scope"] == "0 likely of 4 tests"

    sample.replace("ages.py", ">=", ">")
    result = sample.ask("check", "--quick")
    assert (result["scope"], failing(result)) == ("3 likely of 4 tests", ["test_eighteen"])
    assert sample.ask("check", "--quick")["scope"] == "1 likely of 4 tests"
    named = sample.ask("check", "other.py")
    assert (named["scope"], named["outcome"]) == ("1 of 4 tests", "passed")
    assert sample.ask("check", "--all")["scope"] == "all 4 tests"

    (sample.root / "test_ages.py").unlink()
    result = sample.ask("check", "--quick")
    assert (result["outcome"], result["tests_total"]) == ("passed", 1)


def test_a_reader_that_has_gone_causes_no_traceback(sample, monkeypatch):
    monkeypatch.delenv("GREENLOOP_NO_DAEMON")
    reader, writer = os.pipe()
    os.close(reader)
    command = [*sample.ages(GOOD).quickest_program(), "check", "--quick"]
    done = subprocess.run(command, cwd=sample.root, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_only_likely_tests_are_collected_unless_their_file_has_changed(sample, tmp_path):
    conftest = f"""
        def pytest_itemcollected(item):
            with open({str(tmp_path / "collected")!r}, "a") as file:
                print(item.name, file=file)
    """
    cases = '@pytest.mark.parametrize("n", [1, 2])\ndef test_cases(n):\n    assert n\n'
    in_a_class = "class TestIt:\n    def test_four(self):\n        assert double(2) == 4\n\n"
    tests = f"import pytest\nfrom other import double\n\n{in_a_class}{cases}"
    sample.write({**OTHER, "test_other.py": tests, "conftest.py": conftest}).ask("check")
    (tmp_path / "collected").unlink()

    result = sample.write({"other.py": "def double(x):\n    return x\n"}).ask("check", "--quick")
    assert (result["scope"], failing(result)) == ("1 likely of 3 tests", ["test_four"]), result
    assert (tmp_path / "collected").read_text().split() == ["test_four"]
    sample.replace("test_other.py", cases, "")
    assert sample.ask("check", "--quick")["tests_total"] == 1


def test_new_settings_and_a_damaged_cache_are_noticed(sample, home):
    sample.ages().write({"pytest.ini": "[pytest]\naddopts = -k child\n"})
    assert sample.ask("check", "--quick")["outcome"] == "passed"
    sample.write({"pytest.ini": "[pytest]\n"})
    assert failing(sample.ask("check", "--quick")) == ["test_eighteen"]
    for cached in home.glob("cache/*/*.json"):
        cached.write_text('{"format": 1, "tests": 3')
    assert sample.ask("check", "--quick")["scope"] == "all 3 tests"


@pytest.mark.parametrize(
    "addopts", ["-x -m 'not slow' --lf --pdb", "-n 2", "--cov=ages --cov-fail-under=60"]
)
def test_addopts_work_and_the_verdict_is_complete(sample, addopts):
    sample.ages("def is_adult(age):\n    return False\n\ndef unused():\n    pass\n").write(OTHER)
    sample.write(
        {"pytest.ini": f"[pytest]\naddopts = -p xdist.plugin -p pytest_cov.plugin {addopts}\n"}
    )
    result = sample.ask("check", "--quick")
    assert (result["scope"], failing(result)) == ("all 4 tests", ["test_eighteen", "test_forty"])
    sample.replace("ages.py", "False", "age >= 18")
    assert sample.ask("check", "--quick")["summary"].startswith(
        "No findings (3 likely of 4 tests)."
    )


def test_a_crash_before_any_test_is_not_remembered_once_its_cause_has_gone(sample, tmp_path):
    conftest = f"open({str(tmp_path / 'licence')!r}).close()\n"
    assert sample.ages(GOOD).write({"conftest.py": conftest}).cli("check", "--quick").status
    (tmp_path / "licence").touch()
    assert sample.ask("check", "--quick")["outcome"] == "passed"


def test_an_xdist_host_is_given_the_sandboxes_code(sample, tmp_path, monkeypatch):
    monkeypatch.delenv("GREENLOOP_NO_DAEMON")  # It cannot reach the host, and must stand aside.
    (host := tmp_path / "host").mkdir()
    serve = (
        "from execnet.gateway_base import get_execmodel; from execnet.script import "
        "socketserver as s;"
        "s.execmodel = get_execmodel('thread');"
        "listening = s.bind_and_listen(('127.0.0.1', 0), s.execmodel);"
        "print(listening.getsockname()[1], flush=True); s.startserver(listening, loop=True)"
    )
    where = (
        f"import ages\n\ndef test_where():\n    assert ages.__file__.startswith({str(host)!r})\n"
    )
    with subprocess.Popen([PYTHON, "-c", serve], cwd=host, stdout=subprocess.PIPE) as server:
        try:
            addopts = (
                f"-p xdist.plugin --dist load --tx socket=127.0.0.1:{int(server.stdout.readline())}"
            )
            sample.ages().write(
                {"test_where.py": where, "pytest.ini": f"[pytest]\naddopts = {addopts}\n"}
            )
            result = sample.ask("check", "--quick")
        finally:
            server.kill()
    assert [(f["id"], f["line"]) for f in result["findings"]] == [(FAILING, 9)]
    assert result["tests_run"] == 4


def test_workers_share_tests_that_take_long(sample, outside):
    """The tests say that they have taken long."""
    conftest = """
        import pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport():
            report = yield
            report.duration = 1
            return report
    """
    test = f"""
        import os, pathlib

        def test_it():
            process = os.readlink("/proc/self/ns/pid") + str(os.getpid())
            pathlib.Path({str(outside)!r}, process).touch()
    """
    files = {"conftest.py": conftest, "test_a.py": test, "test_b.py": test}
    sample.write(files | {"greenloop.toml": "workers = 2"}).ask("check")
    assert len(list(outside.iterdir())) == 1
    assert sample.ask("check", "test_a.py", "test_b.py")["tests_run"] == 2
    assert len(list(outside.iterdir())) == 3


def test_odd_ids_and_ids_that_differ_between_runs(sample):
    sample.write(OTHER).write(
        {
            "a [b]/test_odd.py": """
            import uuid
            import pytest
            from other import double

            @pytest.mark.parametrize("x", ["a::b", "c d", "[é]", str(uuid.uuid4())])
            def test_odd(x):
                assert double(x) == x + x
            """
        }
    )
    assert sample.ask("check", "--quick")["scope"] == "all 5 tests"
    sample.replace("other.py", "2 *", "3 *")
    result = sample.ask("check", "--quick")
    assert (len(result["findings"]), result["tests_total"]) == (5, 5)
    sample.replace("other.py", "3 *", "(1 + 1) *")
    assert sample.ask("check", "--quick")["summary"].startswith("No findings (all 5 tests).")


def test_two_conftests_and_a_rootdir_below_the_workspace(sample):
    for name in "ab":
        sample.write(
            {
                f"sub/{name}/__init__.py": "",
                f"sub/{name}/conftest.py": (
                    f"import pytest\n@pytest.fixture\ndef who():\n    return '{name}'\n"
                ),
                f"sub/{name}/test_who.py": "def test_who(who):\n    assert who == 'a'\n",
            }
        )
    sample.write({"sub/pytest.ini": "[pytest]\n", "greenloop.toml": 'pytest_cwd = "sub"'})
    assert [f["id"] for f in sample.ask("check", "--quick")["findings"]] == [
        "sub/b/test_who.py::test_who"
    ]
    sample.replace("sub/b/conftest.py", "'b'", "'a'")
    assert sample.ask("check", "--quick")["outcome"] == "passed"


def test_a_python_that_a_test_starts_leaves_a_footprint(sample):
    test = """
        import subprocess, sys

        def test_child_process():
            code = "import other; assert other.double(2) == 4"
            subprocess.run([sys.executable, "-c", code], check=True)
    """
    sample.ages(GOOD).write({"other.py": OTHER["other.py"], "test_program.py": test}).ask("check")
    sample.replace("ages.py", "age >= 18", "18 <= age")
    assert sample.ask("check", "--quick")["scope"] == "3 likely of 4 tests"
    sample.replace("other.py", "2 *", "3 *")
    result = sample.ask("check", "--quick")
    assert (result["tests_run"], failing(result)) == (1, ["test_child_process"])


def test_a_route_runs_its_own_test_though_a_thread_serves_it(sample):
    source = """
        from concurrent.futures import ThreadPoolExecutor

        ROUTES, POOL = {}, ThreadPoolExecutor(1)

        def route(function):
            return ROUTES.setdefault(function.__name__, function)

        def get(name):
            return POOL.submit(ROUTES[name]).result()

        @route
        def north():
            return 1

        @route
        def south():
            return 2
    """
    tests = "import web\n" + "".join(
        f"\ndef test_{n}():\n    assert web.get({name!r}) == {n}\n"
        for n, name in ((1, "north"), (2, "south"))
    )
    sample.write({"web.py": source, "test_web.py": tests}).ask("check")
    sample.replace("web.py", "return 2", "return 3")
    result = sample.ask("check", "--quick")
    assert (result["tests_run"], failing(result)) == (1, ["test_2"])


def test_recording_leaves_a_debuggers_trace_function_alone(sample):
    conftest = """
    import sys
    import pytest

    def debugger(frame, event, argument):
        return None

    sys.settrace(debugger)

    @pytest.fixture(autouse=True)
    def still_there():
        assert sys.gettrace() is debugger
    """
    assert (
        sample.ages(GOOD).write({"conftest.py": conftest}).ask("check", "--quick")["outcome"]
        == "passed"
    )
    sample.replace("ages.py", ">=", ">")
    assert failing(sample.ask("check", "--quick")) == ["test_eighteen"]


def other_python(version):
    found = [
        shutil.which(f"python{version}"),
        *Path.home().glob(f".pyenv/versions/{version}.*/bin/python"),
    ]
    working = (
        p for p in found if p and not subprocess.run([p, "-V"], capture_output=True).returncode
    )
    return next(working, None) or pytest.skip(f"Python {version} is not installed")


def install_pytest(root, version, wanted):
    """With that Python's own pip, since ours may be too new for it."""
    subprocess.run([other_python(version), "-m", "venv", root / ".venv"], check=True)
    subprocess.run([root / ".venv/bin/python", "-m", "pip", "-q", "install", wanted], check=True)


@pytest.mark.parametrize(("version", "wanted"), [("3.9", "pytest==7.0.1")])
async def test_the_oldest_python_and_pytest(sample, editors, version, wanted):
    install_pytest(sample.ages(GOOD).write(OTHER).root, version, wanted)
    editor = await editors(sample.root)
    editor.open("ages.py")
    assert (await editor.finish("check"))["outcome"] == "passed"
    await editor.warm()
    editor.type("ages.py", ">=", ">")
    result = await editor.save_and_check("ages.py")
    assert (result["scope"], [f["id"] for f in result["findings"]]) == (
        "3 likely of 4 tests",
        [FAILING],
    )
    assert (await editor.finish("fix"))["outcome"] == "verified"
    await editor.warm()
    editor.open("test_other.py")
    added = "import pytest\n\n@pytest.fixture\ndef n():\n    return 1\n"
    added += "\ndef test_new(n):\n    assert n\n"
    editor.type("test_other.py", "def test_double", f"{added}\ndef test_double")
    result = await editor.save_and_check("test_other.py")
    assert (result["tests_total"], [f["id"] for f in result["findings"]]) == (5, [FAILING])


def test_a_doctest_runs_when_its_example_changes(sample):
    source = 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n'
    sample.write({"number.py": source, "pytest.ini": "[pytest]\naddopts = --doctest-modules"})
    sample.write(OTHER).ask("check")
    sample.replace("number.py", "    1", "    2")
    result = sample.ask("check", "--quick")
    assert (result["tests_run"], failing(result)) == (1, ["number.one"])
