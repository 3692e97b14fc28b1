"""Each subproject runs as it would by hand: in its folder, with its environment and settings."""

import pytest

from support.projects import BAD, FAILING, GOOD, TESTS, Sample


def subproject(name, source=GOOD):
    """All have the same names for their modules, which one pytest process could not import."""
    return {
        f"{name}/pyproject.toml": "[project]\n",
        f"{name}/src/ages.py": source,
        f"{name}/tests/__init__.py": "",
        f"{name}/tests/conftest.py": f"import os\nassert os.getcwd().endswith({name[-3:]!r})\n",
        f"{name}/tests/test_ages.py": TESTS,
    }


def failing(result):
    return [each["id"] for each in result["findings"]]


def services(sample):
    for name, source in (("services/api", GOOD), ("services/web", BAD)):
        packages = sample.write(subproject(name, source)).environment(
            f"{name}/.venv", [f"{name}/src"]
        )
        (packages / f"only_in_{name[-3:]}.py").touch()
        (packages / "__pycache__").mkdir()  # or its first import would look like an installation
        sample.write(
            {f"{name}/tests/test_own.py": f"def test_it():\n    import only_in_{name[-3:]}\n"}
        )
    return sample.write({"pytest.ini": "[pytest]\n", "test_top.py": "def test_top():\n    pass\n"})


def test_subprojects_with_environments_of_their_own(sample):
    checked = services(sample).ask("check")
    assert (failing(checked), checked["tests_total"]) == ([f"services/web/tests/{FAILING}"], 9)
    assert "from services/web/.venv" in sample.cli("doctor").out

    fixed = sample.ask("fix", "--apply")
    assert (fixed["outcome"], fixed["files"]) == ("verified", ["services/web/src/ages.py"])
    again = sample.ask("check", "--quick")
    assert (again["outcome"], again["scope"]) == ("passed", "3 likely of 9 tests")
    broken = sample.verify({"services/api/src/ages.py": BAD})
    assert (broken["outcome"], failing(broken)) == ("failed", [f"services/api/tests/{FAILING}"])


async def test_a_save_in_a_subproject(sample, editors):
    editor = await editors(services(sample).root)
    editor.open("services/web/src/ages.py")
    await editor.save_and_check("services/web/src/ages.py")
    await editor.warm()
    for old, new, lines in (
        ("> 18", ">= 18", []),
        (">= 18", "> 16", [4]),
        ("def", "X = 1\ndef", [4]),
    ):
        editor.type("services/web/src/ages.py", old, new)
        assert (await editor.save_and_check("services/web/src/ages.py"))["tests_total"] == 9
        marks = editor.marks("services/web/tests/test_ages.py")
        assert [mark.range.start.line for mark in marks] == lines
        await editor.warm()


def test_a_uv_workspace_shares_one_environment_and_a_change_reaches_across(sample):
    files = subproject("packages/one") | subproject("packages/two")
    del files["packages/two/src/ages.py"]
    files["pyproject.toml"] = "[tool.uv.workspace]\nmembers = ['packages/*']\n"
    sample.write(files).environment(editable=["packages/one/src"])
    assert sample.ask("check")["summary"] == "No findings (all 6 tests)."
    broken = sample.verify({"packages/one/src/ages.py": BAD})
    assert failing(broken) == [f"packages/{name}/tests/{FAILING}" for name in ("one", "two")]


def test_an_example_within_a_project_is_no_subproject(sample):
    sample.ages(GOOD).write(subproject("examples/one", BAD))
    sample.write({"pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = ['test_ages.py']\n"})
    assert sample.ask("check")["summary"] == "No findings (all 3 tests)."


@pytest.mark.parametrize("name", ["setup.py", "pyproject.toml", "pytest.ini"])
def test_a_project_file_above_the_cache_is_not_the_projects(name, sample, home):
    (home / name).write_text("[pytest]\naddopts = -k child\n" if name == "pytest.ini" else "")
    (home / "conftest.py").write_text("raise SystemExit\n")
    assert failing(sample.ages().ask("check")) == ["test_ages.py::test_eighteen"]


def test_a_member_that_is_opened_alone_has_the_settings_above_it(sample):
    above = "[tool.pytest.ini_options]\npython_functions = ['check_*']\n"
    above += "testpaths = ['elsewhere']\nfilterwarnings = ['error']\n"
    sample.write({"pyproject.toml": above + "[tool.ruff.lint]\nselect = ['T201']\n"})
    member = Sample(sample.root / "packages" / "one").ages(BAD + "print()\n")
    member.write(
        {"pyproject.toml": "[project]\n", "test_ages.py": TESTS.replace("test_", "check_")}
    )
    assert failing(member.ask("check")) == ["test_ages.py::check_eighteen", "ages.py:3:1:T201"]
    assert member.ask("fix")["outcome"] == "verified"
