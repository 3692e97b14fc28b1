"""What counts as evidence, and what is blamed on a patch."""

import os
import subprocess
import sys
import venv

import pytest

from support.environment import PACKAGES
from support.projects import BAD, FAILING, GOOD, TESTS

SAME = "def is_adult(age):\n    return not age < 18\n"
SKIPPED = "import pytest\npytestmark = pytest.mark.skip\n" + TESTS
ENDS_HALFWAY = TESTS.replace("assert is_adult(18)", "import os; os._exit(0)")
ENDS_AT_ONCE = "import os\nos._exit(0)\n" + TESTS
# The tests, then the outcomes of `verify` and `check`, and what `verify` gives as its reason.
RUNS = {
    "a whole run, for comparison": (TESTS, "verified", "passed", "3 tests pass"),
    "no tests": ("", "unproven", "unproven", "No test passed (no tests)"),
    "all skipped": (SKIPPED, "unproven", "unproven", "No test passed (3 skipped)"),
    "exit 0 halfway": (ENDS_HALFWAY, "unproven", "failed", f"{FAILING}: pytest ended in the"),
    "exit 0 at collection": (ENDS_AT_ONCE, "unproven", "failed", "status 0 before its verdict"),
}


@pytest.mark.parametrize(("tests", "proven", "checked", "reason"), RUNS.values(), ids=RUNS)
def test_only_a_run_with_a_verdict_is_verified_or_passed(sample, tests, proven, checked, reason):
    sample.write({"ages.py": GOOD, "test_ages.py": tests})
    is_good = proven == "verified"
    check = sample.cli("check", "--json")
    assert (check.json["outcome"], check.status) == (checked, 0 if is_good else 1)
    proof = sample.cli("verify", "-", "--apply", "--json", stdin=sample.diff({"ages.py": SAME}))
    assert (proof.json["outcome"], proof.status) == (proven, 0 if is_good else 1)
    assert reason in proof.json["summary"]
    assert sample.read("ages.py") == (SAME if is_good else GOOD)


def test_a_failing_teardown_and_a_failing_subtest_are_failures(sample):
    tests = """
        import unittest
        import pytest
        from ages import is_adult

        @pytest.fixture
        def audited():
            yield
            assert is_adult(18)

        def test_torn_down(audited):
            assert is_adult(40)

        class TestAges(unittest.TestCase):
            def test_each(self):
                for age in (18, 40):
                    with self.subTest(age):
                        self.assertTrue(is_adult(age))
    """
    result = sample.write({"ages.py": GOOD, "test_ages.py": tests}).verify({"ages.py": BAD})
    assert result["outcome"] == "failed"
    assert {finding["id"].rpartition("::")[2] for finding in result["findings"]} == {
        "test_torn_down",
        "test_each",
    }


def test_a_new_test_that_passes_without_the_change_is_no_evidence(sample):
    sample.write({"ages.py": BAD})
    new = "from ages import is_adult\n\ndef test_new():\n    assert is_adult({})\n"
    idle = sample.verify({"ages.py": GOOD, "test_new.py": new.format(40)})
    telling = sample.verify({"ages.py": GOOD, "test_new.py": new.format(18)})
    assert (idle["outcome"], telling["outcome"]) == ("unproven", "verified")


def test_old_findings_on_shifted_lines_stay_old_and_the_proof_states_its_strength(sample):
    rest = "\n\ndef broken():\n    return nothing\n"
    old_test = "from ages import broken\n\ndef test_old():\n    broken()\n"
    sample.ages(BAD + rest).write({"test_old.py": old_test})
    unrun = GOOD.replace("    return", "    if age < 0:\n        return None\n    return")
    result = sample.verify({"ages.py": unrun + rest})
    assert result["outcome"] == "verified"
    assert [(f["source"], f["old"]) for f in result["findings"]] == [("pytest", True)]
    assert result["proof"]["fixed"] == [FAILING]
    assert result["proof"]["lines_run"] == ["ages.py:2", "ages.py:4"]
    assert result["proof"]["lines_not_run"] == ["ages.py:3"]


def scripted_test(counter, results):
    """A test whose results follow a script, whatever the code does."""
    counter.write_text("")
    return f"""
        import pathlib

        def test_moody():
            counter = pathlib.Path({str(counter)!r})
            turn = len(counter.read_text())
            counter.write_text("x" * (turn + 1))
            assert {results!r}[turn % {len(results)}] == "P"
    """


@pytest.mark.parametrize("results", ["FPPPPPPP", "PFPPPPPP", "FP", "PF"])
def test_a_flaky_test_is_neither_a_proof_nor_a_regression(sample, outside, results):
    counter = outside / "counter"
    sample.write({"ages.py": BAD, "test_moody.py": scripted_test(counter, results)})
    result = sample.verify({"ages.py": GOOD})
    assert result["outcome"] == "unproven"
    assert result["proof"]["flaky"] == ["test_moody.py::test_moody"]


def test_a_test_that_skips_itself_after_a_neighbour_counts_only_if_the_patch_causes_it(sample):
    tests = "import pytest, time, ages\nSEEN = []\n"
    tests += "def test_a():\n    time.sleep(1.1)\n    SEEN.append(ages.is_adult(200))\n"
    tests += "def test_b():\n    if True in SEEN:\n        pytest.skip('Who knows why')\n"
    sample.ages(GOOD).write({"test_shy.py": tests})
    result = sample.verify({"ages.py": GOOD.replace(">= 18", "> 17")})
    assert (result["outcome"], result["proof"]["flaky"]) == ("verified", ["test_shy.py::test_b"])
    sample.ages(GOOD.replace("age >= 18", "150 > age >= 18"))
    assert sample.verify({"ages.py": GOOD})["outcome"] == "rejected"


def test_a_test_that_was_expected_to_fail_and_now_passes_is_not_flaky(sample):
    """It is too slow to be run without the patch at first, so it is taken to have passed."""
    mark = "@pytest.mark.xfail(strict=True)\n"
    test = "def test_slow():\n    time.sleep(1.1)\n    assert ages.is_adult(18)\n"
    imports = "import time, pytest, ages\n"
    sample.write({"ages.py": BAD, "test_slow.py": imports + mark + test})
    result = sample.verify({"ages.py": GOOD, "test_slow.py": imports + test})
    assert (result["outcome"], result["proof"]["flaky"]) == ("verified", [])


def test_a_test_that_breaks_only_after_its_neighbour_is_blamed_and_named(sample):
    source = "SEEN = []\n\ndef count(x):\n    return len([x])\n"
    tests = "from tally import count\n" + "".join(
        f"\ndef test_{name}():\n    assert count(1) == 1\n" for name in "ab"
    )
    sample.write({"tally.py": source, "test_tally.py": tests})
    leaky = source.replace("return len([x])", "SEEN.append(x)\n    return len(SEEN)")
    result = sample.verify({"tally.py": leaky})
    assert result["outcome"] == "failed"
    assert "test_b depends on the order" in " ".join(result["proof"]["notes"])


FINDER = """
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder)
"""


def test_under_an_editable_install_the_sandbox_is_tested(sample, tmp_path):
    """One package is found by a finder, one by a path to `src`, and one by a path to the root."""
    packages = {"shop": "lib/shop", "store": "src/store", "stall": "stall"}
    files = {name: f"{folder}/__init__.py" for name, folder in packages.items()}
    for name, path in files.items():
        sample.write({path: BAD, f"tests/test_{name}.py": TESTS.replace("ages", name)})
    venv.create(environment := tmp_path / "environment", symlinks=os.name != "nt")
    installed = next(environment.rglob("site-packages"))
    (installed / "shop_finder.py").write_text(FINDER.format(str(sample.root / files["shop"])))
    links = [PACKAGES, "import shop_finder", sample.root / "src", sample.root]
    (installed / "shop.pth").write_text("".join(f"{link}\n" for link in links))
    before = sample.contents()
    result = sample.verify(dict.fromkeys(files.values(), GOOD), "--python", environment)
    assert (result["outcome"], len(result["proof"]["fixed"])) == ("verified", 3)
    assert sample.contents() == before


def test_ignored_files_and_git_work_and_a_huge_folder_is_not_copied(sample, home):
    needs = """
        import os, subprocess
        from _version import VERSION
        from ages import is_adult

        def test_needs():
            assert subprocess.check_output(["git", "describe", "--tags"]).strip() == VERSION
            assert open(".env").read() == "MODE=test\\n"
            assert os.path.getsize("data/huge") == 2**30
            assert is_adult(18)
    """
    ignored = {"_version.py": "VERSION = b'v1'\n", ".env": "MODE=test\n", "data/huge": b""}
    sample.write({"ages.py": BAD, "test_needs.py": needs, **ignored})
    sample.write({".gitignore": "_version.py\n.env\ndata/\n"}).commit_all().git("tag", "v1")
    os.truncate(sample.root / "data/huge", 2**30)
    assert sample.verify({"ages.py": GOOD})["proof"]["fixed"] == ["test_needs.py::test_needs"]
    assert sum(path.lstat().st_size for path in home.rglob("*")) < 2**23


def test_two_edits_of_equal_size_in_one_second_meet_no_stale_bytecode(sample):
    sample.ages(GOOD.replace("18", "19"))
    assert sample.verify({"ages.py": GOOD.replace("18", "17")})["outcome"] == "failed"
    ask = [sys.executable, "-c", "import ages; print(ages.is_adult(18))"]
    assert subprocess.check_output(ask, cwd=sample.root).strip() == b"False"
    was = (sample.root / "ages.py").stat()
    assert sample.verify({"ages.py": GOOD}, "--apply")["outcome"] == "verified"
    os.utime(sample.root / "ages.py", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert subprocess.check_output(ask, cwd=sample.root).strip() == b"True"


def test_plugins_see_the_projects_own_options_and_may_pause_our_profiler(sample):
    conftest = "def pytest_configure(config):\n    config.style = config.option.tbstyle\n"
    tests = """
        import sys

        def test_style(request):
            assert request.config.style == "auto"

        def test_paused():  # as pytest-benchmark does
            profiler = sys.getprofile()
            sys.setprofile(None)
            sys.setprofile(profiler)
            assert len(sorted("ab")) == 2
    """
    result = sample.write({"conftest.py": conftest, "test_it.py": tests}).ask("check")
    assert result["summary"] == "No findings (all 2 tests)."


def test_every_test_of_a_fork_servers_pool_is_affected(sample):
    """This is how pools start by default from Python 3.14."""
    tests = """
        import multiprocessing, pytest
        from ages import is_adult

        @pytest.mark.parametrize("age", [40, 18])
        def test_in_a_pool(age):
            with multiprocessing.get_context("forkserver").Pool(1) as pool:
                assert pool.apply(is_adult, [age])
    """
    sample.write({"ages.py": GOOD, "test_ages.py": tests, "greenloop.toml": "proof = 'affected'"})
    assert sample.ask("check")["outcome"] == "passed"
    assert sample.verify({"ages.py": BAD})["outcome"] == "failed"
