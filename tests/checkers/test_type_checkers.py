"""The real mypy, pyright and ty, used when the project configures them."""

import pytest

from support.programs import put_on_path, use_agent

SOURCE = """\
def old() -> int:
    return "wrong from the start"


def is_adult(age: int) -> bool:
    return age >= 18
"""
WORSE = SOURCE.replace("(age: int) -> bool", "(age: int) -> str")
CONFIGS = {
    "mypy": {"mypy.ini": b"[mypy]\r\n"},
    "ty": {"pyproject.toml": "[tool.ty.src]\ninclude = ['ages.py']\n"},
}


@pytest.fixture(autouse=True)
def node(monkeypatch):
    put_on_path(monkeypatch, "node")


def sources(result):
    return [(each["source"], each["path"], each["line"]) for each in result["findings"]]


def test_a_new_error_fails_a_patch_and_an_old_one_does_not(sample):
    """One of the new errors shows only if an editable package is read from the sandbox."""
    library, code = "libraries/sizes/code/sizes/__init__.py", "def size() -> int:\n    return 1\n"
    checked = '["ages.py", "app.py"]'
    sample.ages(SOURCE).write(
        {
            "mypy.ini": b"[mypy]\r\nfiles = ages.py, app.py\r\n",
            "pyrightconfig.json": f'{{"include": {checked}}}',
            "pyproject.toml": f"[tool.ty.src]\ninclude = {checked}\n",
            library: code,
            "libraries/sizes/code/sizes/py.typed": "",
            "app.py": "from sizes import size\n\nSIZE: int = size()\n",
        }
    ).environment(editable=["libraries/sizes/code"])
    retyped = code.replace("int", "str").replace("1", "'1'")
    worse = sample.verify({"ages.py": WORSE, library: retyped})
    places = ("ages.py", 6), ("app.py", 3)
    expected = [(name, path, line) for name in ("mypy", "pyright", "ty") for path, line in places]
    assert (worse["outcome"], sorted(sources(worse))) == ("failed", expected)
    moved = sample.verify({"ages.py": "import os\n\n\n" + SOURCE.replace("age >= 18", "18 <= age")})
    assert moved["outcome"] == "verified"
    assert moved["proof"]["scope"].endswith("; mypy; pyright; ty")


def test_an_error_is_placed_and_its_going_is_evidence(sample, home):
    sample.ages(SOURCE).write(CONFIGS["ty"])
    assert sources(sample.ask("check")) == [("ty", "ages.py", 2)]
    use_agent(home, "advance('ages.py', '\"wrong from the start\"', 'None', '1')")
    fixed = sample.ask("fix", "--executor", "mine")
    assert [each["verdict"] for each in fixed["attempts"]] == ["failure", "success"]
    assert (fixed["outcome"], fixed["proof"]["evidence"]) == ("verified", "red_to_green")


def test_errors_that_a_syntax_error_hid_are_not_blamed_on_its_fix(sample):
    sample.ages(SOURCE.replace("-> bool:", "-> bool")).write(CONFIGS["mypy"])
    assert sample.verify({"ages.py": SOURCE})["outcome"] == "verified"


def test_one_that_is_not_configured_or_is_skipped_does_not_run(sample):
    assert sample.ages(SOURCE).ask("check")["outcome"] == "passed"
    sample.write(CONFIGS["mypy"] | {"greenloop.toml": "skip_checks = ['mypy']"})
    assert sample.ask("check")["outcome"] == "passed"


def test_one_that_is_not_installed_is_named_in_every_verdict(sample):
    sample.ages(SOURCE).write({"pyproject.toml": "[tool.basedpyright]\n"})
    assert "basedpyright is not installed" in sample.ask("check")["summary"]
    notes = sample.verify({"ages.py": WORSE})["proof"]["notes"]
    assert any(note.startswith("basedpyright did not run") for note in notes)
    doctor = sample.cli("doctor")
    assert doctor.status == 1
    assert "install -U basedpyright" in doctor.out


def test_one_that_cannot_run_is_no_pass(sample):
    sample.ages(SOURCE).write({"mypy.ini": "[mypy]\nfiles = nowhere.py\n"})
    result = sample.ask("check")
    assert result["outcome"] == "failed"
    assert "nowhere.py" in result["findings"][0]["message"]


async def test_a_save_asks_the_daemon_after_the_tests_have_had_their_say(sample, editors):
    editor = await editors(sample.ages(SOURCE).write(CONFIGS["mypy"]).root, program=sample.program)
    editor.open("ages.py")

    async def lines_after_a_save():
        first = await editor.save_and_check("ages.py")
        assert first["pending"] == ["mypy"]
        await editor.until(lambda: not editor.heard["verdict"][-1]["pending"])
        assert editor.heard["verdict"][-1]["run_id"] == first["run_id"]
        return [mark.range.start.line + 1 for mark in editor.marks("ages.py")]

    def daemons():
        return [c.pid for c in editor.children() if "daemon" in c.cmdline() and not c.children()]

    assert await lines_after_a_save() == [2]
    (daemon,) = daemons()
    # All of one size, and as a rule within one second.
    for old, new, lines in [("int", "str", []), ("str", "set", [2])]:
        editor.type("ages.py", f"old() -> {old}", f"old() -> {new}")
        assert await lines_after_a_save() == lines
    assert daemons() == [daemon]


async def test_a_pylance_squiggle_is_rechecked_with_pyright(sample, editors, home):
    use_agent(home, "edit('ages.py', '\"wrong from the start\"', '1')")
    editor = await editors(sample.ages(SOURCE).root)
    squiggle = {"source": "Pylance", "id": "it", "code": "reportReturnType", "message": "No."}
    squiggle |= {"path": "ages.py", "line": 2}
    result = await editor.finish("fix", diagnostics=[squiggle], executor="mine")
    assert result["outcome"] == "verified"
    assert result["proof"]["fixed"] == ["ages.py:2:12:pyright:reportReturnType"]
