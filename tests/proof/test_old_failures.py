"""A test that fails on both sides is old only if that can be shown."""

from support.projects import BAD, GOOD, TESTS

SAME = "def is_adult(age):\n    return not age < 18\n"
AGAINST = ("verify", "--against", "HEAD")
USES_A_PACKAGE = "import widgets\n\ndef test_widget():\n    assert widgets.SIZE == 1\n"


def test_both_sides_of_an_upgrade_run_with_the_new_package(sample, tmp_path):
    packages = sample.environment(tmp_path / "environment")
    sample.ages(GOOD).write({"test_widgets.py": USES_A_PACKAGE, "requirements.txt": "widgets==1\n"})
    sample.commit_all().write({"requirements.txt": "widgets==2\n", "ages.py": SAME})
    (packages / "widgets.py").write_text("SIZE = 2\n")
    result = sample.ask(*AGAINST, "--python", tmp_path / "environment")
    assert result["outcome"] == "failed"
    assert "both sides ran with the new packages" in result["summary"]


def test_a_test_that_was_seen_to_pass_on_those_files(sample, tmp_path):
    packages, python = sample.environment(tmp_path / "environment"), tmp_path / "environment"
    (packages / "widgets.py").write_text("SIZE = 1\n")
    sample.ages(GOOD).write({"test_widgets.py": USES_A_PACKAGE}).commit_all()
    assert sample.ask("check", "--python", python)["outcome"] == "passed"
    (packages / "widgets.py").write_text("SIZE = 22\n")
    result = sample.write({"ages.py": SAME}).ask(*AGAINST, "--python", python)
    assert result["outcome"] == "failed"
    assert "it was seen to pass on those very files" in result["summary"]


def test_an_ignored_database_that_is_newer_than_the_commit(sample):
    tests = """
        from pathlib import Path

        def test_rows():
            assert not Path("test.db").exists() or Path("test.db").read_text() == "old columns"
    """
    sample.ages(GOOD).write({".gitignore": "*.db\n", "test_rows.py": tests}).commit_all()
    result = sample.write({"test.db": "new columns", "ages.py": SAME}).ask(*AGAINST)
    assert result["outcome"] == "failed"
    assert "newer, ignored files, such as test.db" in result["summary"]


def test_a_failure_that_the_commit_has_by_itself_is_old(sample):
    sample.ages(GOOD).write({"test_old.py": "def test_old():\n    assert False\n"}).commit_all()
    result = sample.write({"ages.py": SAME}).ask(*AGAINST)
    assert (result["outcome"], result["findings"][0]["old"]) == ("verified", True)


def test_a_failing_subtest_hides_no_other(sample):
    tests = """
        import unittest
        from ages import is_adult

        class TestAges(unittest.TestCase):
            def test_each(self):
                for age in (1, 18):
                    with self.subTest(age=age):
                        self.assertTrue(is_adult(age))

            def test_runs(self):
                is_adult(1)
    """
    sample.write({"ages.py": GOOD, "test_ages.py": tests})
    result = sample.verify({"ages.py": GOOD.replace(">=", ">")})
    assert result["outcome"] == "failed"
    assert "It failed before too, but now the subtest" in result["summary"]


def test_a_failing_parameter_that_gives_way_to_another_has_not_been_fixed(sample):
    tests = """
        import pytest, ages

        @pytest.mark.parametrize("age", ages.ADULTS)
        def test_adult(age):
            assert ages.is_adult(age)
    """
    sample.write({"ages.py": f"ADULTS = [17, 30]\n{GOOD}", "test_ages.py": tests})
    result = sample.verify({"ages.py": f"ADULTS = [20, 30]\n{GOOD}"})
    assert (result["outcome"], result["consent"][0]["kind"]) == ("rejected", "lost-test")


def test_a_test_that_could_not_be_collected_before_has_no_old_failure(sample):
    sample.write({"test_ages.py": TESTS, "test_other.py": "def test_other():\n    pass\n"})
    result = sample.verify({"ages.py": BAD})
    assert (result["outcome"], "could hide a break" in result["summary"]) == ("unproven", True)


def test_a_change_to_the_env_file_is_neither_old_nor_passed_untried(sample):
    test = "import os\n\ndef test_speed():\n    assert os.environ['SPEED'] == '3'\n"
    files = {"greenloop.toml": "env_file = 'vars'\n", "vars": "SPEED=3\n", "test_speed.py": test}
    sample.ages(GOOD).write(files).commit_all()
    assert sample.verify({"vars": "SPEED=4\n"})["outcome"] == "unproven"
    assert sample.write({"vars": "SPEED=4\n"}).ask(*AGAINST)["outcome"] == "failed"
