"""What each of a model's tools answers, through the real SDK and on real files."""

import os
from types import SimpleNamespace

import pytest

from greenloop.agents.tools import reading
from greenloop.core.errors import Refused
from greenloop.runner.confinement import confinement
from support.projects import GOOD
from support.standin import DONE, call, edit, plan

GIVE_UP = {"answer": {"status": "BLOCKED", "output": "Stop.", "blockers": [{"reason": "Enough."}]}}
confined = pytest.mark.skipif(confinement().tool != "namespaces", reason="needs user namespaces")


@pytest.fixture
def use(sample, model):
    """Has an executor that may edit these files make these calls, and returns their answers."""
    sample.ages(GOOD)

    def run(*calls, files=("**",), ending=GIVE_UP, flags=()):
        model.script(planner=[plan(*files)], executor=[*calls, ending])
        run.result = sample.ask("run", "Change it", *flags)
        return [block["content"] for block in model.tool_results()]

    return run


def test_tests_run_by_folder_or_all_with_counts_skips_and_output(sample, use):
    sample.write(
        {
            "more/test_some.py": """
                import pytest

                def test_talks():
                    print("hello there")

                @pytest.mark.skip(reason="needs a printer")
                def test_prints(): ...

                def test_old():
                    assert 1 > 2
            """,
            "more/test_none.py": "import pytest\npytest.importorskip('no_such_package')\n",
        }
    )
    folder, skips, typo, _, everything = use(
        call("run_tests", tests=["more/"]),
        call("run_tests", tests=["more/test_none.py"]),
        call("run_tests", tests=["test_ages.py::test_fourty"]),
        edit("ages.py", ">= 18", "> 18"),
        call("run_tests", tests=[]),
    )
    assert folder.startswith("1 failed, 1 passed, 1 skipped.")
    assert "needs a printer (more/test_some.py::test_prints)" in folder
    assert "test_talks printed:\nhello there" in folder
    assert "(This was there before your edits.) more/test_some.py::test_old" in folder
    assert "no_such_package" in skips
    assert "fail" not in skips
    assert "No test is found for test_ages.py::test_fourty" in typo
    assert everything.startswith("2 failed, 3 passed, 1 skipped")
    assert "\n\ntest_ages.py::test_eighteen" in everything


@confined
def test_a_snippet_sees_the_edits_and_reaches_nothing_else(sample, use, model):
    sample.write({".env": "PLAIN=hidden-words\n"})
    port = model.url.rpartition(":")[2]
    _, edited, raised, own, users, _, connected, flood = use(
        edit("ages.py", ">= 18", ">= 21"),
        call("run_python", code="import ages; print(ages.is_adult(20))"),
        call("run_python", code="print('so far')\n1 / 0"),
        call("run_python", code="print(open('.env').read())"),
        call("run_python", code=f"print(open({str(sample.root / '.env')!r}).read())"),
        call("run_python", code=f"open({str(sample.root / 'stray')!r}, 'w')"),
        call("run_python", code=f"import socket; socket.create_connection(('127.0.0.1', {port}))"),
        call("run_python", code="while True: print('x' * 1000)"),
    )
    assert edited == "False"
    assert all(part in raised for part in ("so far", "1 / 0", "ZeroDivision", "exited with 1"))
    assert "hidden-words" not in own + users
    assert not (sample.root / "stray").exists()
    assert "ConnectionRefusedError" in connected
    assert "bytes are cut" in flood
    assert flood.endswith("it printed too much.")


@confined
@pytest.mark.settings(test_timeout=3)
def test_a_snippet_that_hangs_is_stopped(use):
    (answer,) = use(
        call("run_python", code="print('begun'); import threading as t; t.Event().wait()")
    )
    assert answer == "begun\nIt was stopped after 3 s."


def test_searching_by_text_by_expression_and_by_name(sample, use):
    sample.write({"dos.py": b"from json import dumps\r\nLIMIT = dumps(1)\r\n"})
    sample.write({"many.txt": "row\n" * 100})
    literal, pattern, broken, many, own, imported, dotted, packages = use(
        call("search", text="(17)"),
        call("search", text=r"^LIMIT = .*\)$", is_regex=True),
        call("search", text="(", is_regex=True),
        call("search", text="row"),
        call("find_name", name="is_adult"),
        call("find_name", name="dumps"),
        call("find_name", name="pytest.importorskip"),
        call("list_packages"),
    )
    assert literal == "test_ages.py:5: assert not is_adult(17)"
    assert pattern == "dos.py:2: LIMIT = dumps(1)"
    assert broken.startswith("That is not a regular expression")
    assert many.endswith("[… 20 more are cut …]")
    assert own.startswith("Defined at:\nages.py:1: def is_adult(age):\n\nThe word is also at:")
    assert "test_ages.py:9: assert is_adult(18)" in own
    assert "def dumps(" in imported
    assert "dos.py:2" in imported
    assert "def importorskip(" in dotted
    assert f"\npytest {pytest.__version__}\n" in packages


async def test_an_expression_that_backtracks_without_end_is_given_up(monkeypatch):
    monkeypatch.setattr(reading, "_SEARCH_SECONDS", 0.2)
    draft = SimpleNamespace(say=str, paths=lambda _: ["a.txt"], text=lambda _: "a" * 60 + "b")
    with pytest.raises(Refused, match="That search takes too long"):
        await reading.Search(text="(a|aa)+$", is_regex=True).run(draft)


def test_a_model_traces_lines_sees_values_and_compares_calls_with_its_edits_in_place(sample, use):
    source = "def is_adult(age):\n    if age > 30:\n        return True\n    return age >= 18\n"
    sample.write({"ages.py": source})
    test = "test_ages.py::test_eighteen"
    branch, header, beyond, _, seen, compared = use(
        *(call("tests_for_line", path="ages.py", line=n) for n in (3, 1, 9)),
        edit("ages.py", "    return age >= 18", "    limit = 21\n    return age >= limit"),
        call("inspect", test=test, at="ages.py:5", expression="age - limit"),
        call("compare", calls=["import ages\nages.is_adult(20)"]),
    )
    assert branch == "test_ages.py::test_forty"
    assert len(header.splitlines()) == 3
    assert "is not a line" in beyond
    assert seen == f"{test} failed, and reached ages.py:5 1 time.\n1: -3"
    assert compared == "ages.is_adult(20)\n  old: True\n  new: False"


def test_the_checkers_show_what_the_edits_add(sample, use):
    sample.write({"mypy.ini": "[mypy]\n", "old.py": "x: int = 'old'\n"})
    _, found, _, clean = use(
        call("write_file", path="new.py", content="y: int = 'new'\nprint(missing)\n"),
        call("run_checkers"),
        call("discard_edits", paths=["new.py"]),
        call("run_checkers"),
    )
    assert "new.py:1" in found
    assert "F821" in found
    assert "old.py" not in found
    assert clean == "They find nothing that was not there before."


@confined
@pytest.mark.settings(behaviour_seconds=60)
def test_comparing_behaviour(use):
    early, _, found = use(
        call("compare_behaviour"),
        edit("ages.py", ">= 18", "in (18, 40)"),
        call("compare_behaviour"),
    )
    assert "nothing to compare" in early
    assert "was True, is now False" in found


def test_a_rename_and_a_move_keep_line_ends_encodings_and_modes(sample, use):
    script = "# coding: latin-1\r\n# \xe9 is_adult, is_adult_too\r\n".encode("latin-1")
    sample.write({"tool.py": script, "notes.md": "is_adult\n"})
    os.chmod(sample.root / "tool.py", 0o755)
    renamed, clash, _, _ = use(
        call("replace_all", old="is_adult", new="is_grown", pattern="*", whole_word=True),
        call("move_file", path="tool.py", to="ages.py"),
        call("move_file", path="tool.py", to="bin/tool.py"),
        call("read_file", path="bin/tool.py"),
        files=["*.py"],
        ending=DONE,
        flags=["--apply"],
    )
    assert "test_ages.py: 4 times" in renamed
    assert "still in notes.md, outside this task" in renamed
    assert "exists already" in clash
    assert use.result["applied"], use.result["summary"]
    assert (sample.root / "bin/tool.py").read_bytes() == script.replace(b"is_adult,", b"is_grown,")
    assert os.access(sample.root / "bin/tool.py", os.X_OK)
    assert not (sample.root / "tool.py").exists()


def test_a_block_moves_as_it_is_within_a_file_or_to_a_new_one(sample, use):
    sample.write({"list.txt": b"a\r\nb\r\nc\r\nd"})
    down, out, inside, *_ = use(
        call("move_block", path="list.txt", first=1, last=2, to="list.txt", after=3),
        call("move_block", path="list.txt", first=3, last=4, to="rest.txt", after=0),
        call("move_block", path="list.txt", first=1, last=2, to="list.txt", after=1),
    )
    assert down.endswith("list.txt:2-3.") and out.endswith("rest.txt:1-2.")
    assert "outside the block" in inside
    assert "+c\r\n a\r\n-b" in use.result["diff"] and "+b\r\n+d\r\n" in use.result["diff"]
