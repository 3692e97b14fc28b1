"""Which tests a change runs, through `greenloop check`, which keeps its map across restarts."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.projects import FAILING, GOOD, GREENLOOP

OTHER = {
    "other.py": "def double(x):\n    return 2 * x\n",
    "test_other.py": "from other import double\n\ndef test_double():\n    assert double(2) == 4\n",
}


def failing(result):
    return sorted(finding["id"].rpartition("::")[2] for finding in result["findings"])


def test_only_what_changed_or_failed_runs(sample):
    assert sample.ages(GOOD).write(OTHER).ask("check", "--quick")["scope"] == "all 4 tests"
    assert sample.ask("check", "--quick")["scope"] == "0 affected of 4"
    sample.write({"README.md": "Words."}).replace("other.py", "def", "# A comment.\ndef")
    assert sample.ask("check", "--quick")["scope"] == "0 affected of 4"

    sample.replace("ages.py", ">=", ">")
    result = sample.ask("check", "--quick")
    assert (result["scope"], failing(result)) == ("3 affected of 4", ["test_eighteen"])
    assert sample.ask("check", "--quick")["scope"] == "1 affected of 4"
    named = sample.ask("check", "other.py")
    assert (named["scope"], named["outcome"]) == ("1 affected of 4", "passed")
    assert sample.ask("check", "--all")["scope"] == "all 4 tests"

    (sample.root / "test_ages.py").unlink()
    result = sample.ask("check", "--quick")
    assert (result["outcome"], result["tests_total"]) == ("passed", 1)


def test_pytests_settings_and_a_damaged_map_run_everything(sample, home):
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
    scope = "all 4 tests" if "--cov" in addopts else "3 affected of 4"  # Coverage is of them all.
    assert sample.ask("check", "--quick")["summary"].startswith(f"No findings ({scope}).")


def test_an_xdist_host_is_given_the_sandboxes_code(sample, tmp_path):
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
    with subprocess.Popen(
        [sys.executable, "-c", serve], cwd=host, stdout=subprocess.PIPE
    ) as server:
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


def test_workers_share_a_long_check(sample, outside):
    test = (
        "import os, pathlib, pytest\n\n@pytest.mark.parametrize('n', range(40))\ndef test_n(n):\n"
    )
    test += "    process = os.readlink('/proc/self/ns/pid') + str(os.getpid())\n"
    test += f"    pathlib.Path({str(outside)!r}, process).touch()\n"
    sample.write({"test_a.py": test, "test_b.py": test, "greenloop.toml": "workers = 2"})
    with subprocess.Popen(
        [*GREENLOOP, "check", "--watch"], cwd=sample.root, stdout=subprocess.PIPE
    ) as watch:
        first = watch.stdout.readline()
        watch.terminate()
    assert first == b"passed: No findings (all 80 tests).\n"
    assert len(list(outside.iterdir())) == 2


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
    assert sample.ask("check", "--quick")["summary"] == "No findings (all 5 tests)."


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
    assert sample.ask("check", "--quick")["scope"] == "1 affected of 2"


def test_a_test_that_needs_its_neighbour_is_not_blamed(sample):
    sample.write(OTHER).write(
        {
            "test_order.py": """
            from other import double
            seen = []

            def test_first():
                seen.append(1)

            def test_second():
                assert double(seen[0]) == 2
            """
        }
    )
    assert sample.ask("check", "--quick")["outcome"] == "passed"
    sample.replace("other.py", "2 * x", "x * 2")
    result = sample.ask("check", "--quick")
    assert result["outcome"] == "passed"
    assert "now runs whole and in order" in result["disagreement"]
    sample.replace("other.py", "x * 2", "x + x")
    result = sample.ask("check", "--quick")
    assert (result["outcome"], result["disagreement"], result["tests_run"]) == ("passed", None, 3)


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


@pytest.mark.parametrize(("version", "wanted"), [("3.9", "pytest==7.0.1"), ("3.13", "pytest")])
async def test_an_old_python_and_one_with_sys_monitoring(sample, editors, version, wanted):
    install_pytest(sample.ages(GOOD).write(OTHER).root, version, wanted)
    editor = await editors(sample.root)
    editor.open("ages.py")
    assert (await editor.finish("check"))["outcome"] == "passed"
    await editor.warm()
    editor.type("ages.py", ">=", ">")
    result = await editor.save_and_check("ages.py")
    assert (result["scope"], [f["id"] for f in result["findings"]]) == (
        "3 affected of 4",
        [FAILING],
    )
    assert (await editor.finish("fix"))["outcome"] == "verified"


@pytest.mark.parametrize("version", ["3.9", "3.13", None])
def test_a_docstring_runs_only_the_tests_that_can_read_it(sample, version):
    if version:
        install_pytest(sample.root, version, "pytest")
    test = """
    import inspect
    import words

    def test_directly():
        assert words.hello.__doc__ == "Greets."

    def test_through_a_library():
        assert inspect.getdoc(words.hello) == "Greets."

    def test_first():
        assert words.usage() == "Greets."

    def test_from_the_cache():
        assert words.usage() == "Greets."

    def test_call():
        assert words.hello() == 1
    """
    source = """
    "A module."
    import functools

    def hello():
        "Greets."
        return 1

    @functools.cache
    def usage():
        return hello.__doc__
    """
    assert (
        sample.write({"words.py": source, "test_words.py": test}).ask("check", "--quick")[
            "tests_run"
        ]
        == 5
    )
    sample.replace("words.py", "Greets", "Waves")
    result = sample.ask("check", "--quick")
    assert (result["scope"], len(failing(result))) == ("4 affected of 5", 4)


@pytest.mark.parametrize("reader", ["doctests", "an import", "a finder"])
def test_a_docstring_that_is_read_before_the_tests_is_followed(sample, reader):
    source = 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n'
    test = "import number\n\ndef test_help():\n    assert '1' in number.HELP\n"
    if reader == "doctests":
        sample.write({"number.py": source, "pytest.ini": "[pytest]\naddopts = --doctest-modules"})
    elif reader == "a finder":
        test = """
            import doctest
            import sys

            import number

            (FOUND,) = doctest.DocTestFinder().find(sys.modules["num" + "ber"])

            def test_example():
                assert FOUND.examples[0].want == "1\\n"
            """
        sample.write({"number.py": source, "test_number.py": test, "ruff.toml": "lint.select = []"})
    else:
        sample.write({"number.py": source + "HELP = one.__doc__\n", "test_number.py": test})
    assert sample.ask("check", "--quick")["outcome"] == "passed"
    sample.replace("number.py", "    1", "    2")
    assert len(failing(sample.ask("check", "--quick"))) == 1


def test_an_example_that_nothing_runs_affects_no_test(sample):
    source = 'def one():\n    """\n    >>> one()\n    """\n\n\nHELP = len.__doc__\n'
    test = "import number\n\ndef test_help():\n    assert number.HELP\n"
    sample.write({"number.py": source, "test_number.py": test}).ask("check", "--quick")
    sample.replace("number.py", ">>> one()", ">>> one() or 1")
    assert sample.ask("check", "--quick")["tests_run"] == 0


def test_a_doctest_and_a_test_class_do_not_run_their_neighbours(sample):
    tests = """
        import unittest

        import number


        class Ones(unittest.TestCase):
            expected = 1

            def test_one(self):
                "Counts."
                assert (number.one(), self.shortDescription()) == (self.expected, "Counts.")


        class AlsoOnes(Ones):
            pass


        class Others(unittest.TestCase):
            def test_other(self):
                assert number.one()
        """
    source = 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n'
    settings = "[pytest]\naddopts = --doctest-modules"
    sample.write({"number.py": source, "test_number.py": tests, "pytest.ini": settings})
    assert sample.ask("check", "--quick")["tests_run"] == 4
    for path, old, new, count in (
        ("number.py", "    1", "    2", 1),
        ("test_number.py", "expected = 1", "expected = 2", 2),
        ("test_number.py", "Counts.", "Adds.", 2),
    ):
        sample.replace(path, old, new)
        result = sample.ask("check", "--quick")
        assert (result["tests_run"], len(failing(result))) == (count, count), new
        sample.replace(path, new, old)
        assert sample.ask("check", "--quick")["outcome"] == "passed"


def test_a_member_of_an_abstract_class_runs_only_the_tests_that_can_tell(sample):
    source = """
        import abc


        class Shape(abc.ABC):
            def name(self):
                return type(self).__dict__.get("label", "shape")

            @abc.abstractmethod
            def area(self): ...


        class Dot(Shape):
            def __init__(self):
                pass

            def area(self):
                return 0


        class Square(Shape):
            def area(self):
                return 1
        """
    tests = """
        import pytest
        from shapes import Dot, Square


        @pytest.mark.parametrize("make", [next(iter([Dot]))])
        def test_dot(make):
            assert make().name() == "shape"


        def test_square():
            assert Square().name() == "shape"
        """
    sample.write({"shapes.py": source, "test_shapes.py": tests}).ask("check", "--quick")
    for old, new, runs, fails in (
        ("    def name(", "    def unused(self): ...\n\n    def name(", 0, 0),
        ("__init__(self)", "__init__(self, size)", 1, 1),
        ("(Shape):\n    def area", "(Shape):\n    label = 'square'\n\n    def area", 2, 1),
        (
            "    def name(",
            "    @abc.abstractmethod\n    def edge(self): ...\n\n    def name(",
            2,
            2,
        ),
        ("area(self):\n        return 1", "size(self):\n        return 1", 2, 1),
    ):
        sample.replace("shapes.py", old, new)
        result = sample.ask("check", "--quick")
        assert len(failing(result)) == fails, new
        assert result["tests_run"] <= runs, new
        sample.replace("shapes.py", new, old)
        assert sample.ask("check", "--quick")["outcome"] == "passed"


def test_a_function_that_no_longer_runs_at_import_no_longer_runs_everything(sample):
    sample.ages(GOOD + "print(is_adult(1))\n").write(OTHER).ask("check", "--quick")
    sample.replace("ages.py", "age >= 18", "18 <= age")
    assert sample.ask("check", "--quick")["scope"] == "all 4 tests"
    sample.ages(GOOD).ask("check", "--quick")
    sample.replace("ages.py", ">=", ">")
    assert sample.ask("check", "--quick")["scope"] == "3 affected of 4"


async def test_from_python_3_12_a_body_selects_by_the_lines_that_ran(sample, editors):
    install_pytest(sample.root, "3.13", "pytest")
    source = """
        def price(kind):
            if kind == "a":
                return 1
            if kind == "b":
                return 2
            return len(kind)
    """
    tests = """
        import pytest
        from prices import price

        @pytest.mark.parametrize(("kind", "wanted"), [("a", 1), ("b", 2), ("ccc", 3)])
        def test_price(kind, wanted):
            assert price(kind) == wanted
    """
    editor = await editors(sample.write({"prices.py": source, "test_prices.py": tests}).root)
    editor.open("prices.py")
    await editor.save_and_check("prices.py")
    for old, new, runs, fails in (
        ("return 2", "# Two.\n        two = 2\n        return two", 1, 0),
        ("return len(kind)", "return len(kind) + 0", 1, 0),
        ('== "b"', 'in "bc"', 2, 0),
        ("return 1", "len = 1\n        return len", 3, 1),  # Now `len` is local on every path.
    ):
        await editor.warm()
        editor.type("prices.py", old, new)
        verdict = await editor.save_and_check("prices.py")
        assert (verdict["tests_run"], len(verdict["findings"])) == (runs, fails), new
