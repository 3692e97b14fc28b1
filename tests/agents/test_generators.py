"""What a model's commands write, and the packages that its patch needs."""

import subprocess
import sys
import zipfile

import pytest

from support.programs import need, put_on_path
from support.projects import GOOD
from support.standin import DONE, call, edit, plan

USING = [edit("ages.py", "def is_adult", "from lawbook import LIMIT\n\n\ndef is_adult")]
USING += [edit("ages.py", ">= 18", ">= LIMIT"), DONE]
PROJECT = '[project]\nname = "ages"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = []\n'


def test_a_migration_is_generated_kept_and_not_paid_for_twice(sample, model):
    field = "    owner = models.CharField(max_length=9, default='')\n    is_closed ="
    model.script(
        planner=[plan("tickets/models.py")],
        executor=[
            edit("tickets/models.py", "    is_closed =", field),
            call("run_command", command=["python", "manage.py", "makemigrations"]),
            call(
                "run_command",
                command=["./manage.py", "migrate", "&&", "manage.py", "showmigrations"],
            ),
            DONE,
        ],
    )
    before = sample.helpdesk().contents()
    result = sample.ask("run", "Give a ticket an owner")
    assert result["outcome"] == "verified", result["summary"]
    assert result["files"] == ["tickets/migrations/0002_ticket_owner.py", "tickets/models.py"]
    _, made, migrated = (each["content"] for each in model.tool_results())
    assert "migrations.AddField" in made
    assert "[X] 0002_ticket_owner" in migrated and migrated.endswith("It changed no file.")
    assert sample.contents() == before


def test_a_command_is_held_to_the_guard_and_kept_from_secrets(sample, model):
    scripts = {
        "bend.py": "open('test_ages.py', 'w').write('def test_child(): pass')",
        "copy.py": "open('notes.txt', 'w').write(open('.env').read())",
    }
    sample.ages().write({".env": "TOKEN=very-secret-value\n", **scripts})
    commands = [["cat", "ages.py"], ["python", "-m", "base64", ".env"], ["copy.py"], ["bend.py"]]
    model.script(executor=[*(call("run_command", command=each) for each in commands), DONE])
    (sample.root.parent / "home" / "config.toml").write_text("max_iters = 1")
    assert sample.ask("fix", "--executor", "claude")["outcome"] == "rejected"
    shell, named, copied, bent = (each["content"] for each in model.tool_results())
    assert "none of the project's programs" in shell and "holds secrets" in named
    assert "It wrote a secret into notes.txt" in copied and "deletes test_forty" in bent


@pytest.fixture
def index(sample, tmp_path, monkeypatch):
    """A folder of wheels in place of PyPI. Returns the sample's site-packages."""
    (folder := tmp_path / "index").mkdir()
    for name, code, needs in (
        ("lawbook", "from statute import *", "statute"),
        ("statute", "LIMIT = 18", ""),
    ):
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n"
        with zipfile.ZipFile(folder / f"{name}-1.2-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", code)
            records = {
                "METADATA": about + f"Requires-Dist: {needs}\n" * bool(needs),
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                "RECORD": "",
            }
            for record, text in records.items():
                wheel.writestr(f"{name}-1.2.dist-info/{record}", text)
    for tool in ("PIP", "UV"):
        monkeypatch.setenv(f"{tool}_FIND_LINKS", str(folder))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("UV_OFFLINE", "1")
    put_on_path(monkeypatch, "uv")
    return sample.ages(GOOD).write({".gitignore": ".venv\n"}).environment()


@pytest.mark.parametrize("listing", ["requirements.txt", "pyproject.toml", "uv.lock"])
def test_a_missing_package_is_one_question_and_is_installed_only_at_apply(
    sample, model, index, listing
):
    sample.write(
        {listing: b"# none\r\n"} if listing.endswith("txt") else {"pyproject.toml": PROJECT}
    )
    if listing == "uv.lock":
        subprocess.run(["uv", "lock"], cwd=sample.root, check=True)
    model.script(planner=[plan("ages.py")], executor=USING)
    asked = sample.ask("run", "Take the limit from the law", "--allow", "package")
    assert (asked["outcome"], len(asked["attempts"])) == ("blocked", 1), asked["summary"]
    (item,) = asked["consent"]
    assert item["package"] == "lawbook"

    result = sample.ask("resume", "--allow", item["id"])
    assert result["outcome"] == "verified", result["summary"]
    assert listing in result["files"] and not (index / "lawbook.py").exists()
    assert "Applying it installs lawbook==1.2, statute==1.2." in result["proof"]["notes"]

    assert sample.ask("apply")["applied"] and "lawbook" in sample.read(listing)
    assert sample.ask("check")["outcome"] == "passed"


def test_a_package_that_the_user_has_installed_meanwhile_is_just_used(sample, model, index):
    model.script(planner=[plan("ages.py")], executor=USING)
    assert sample.ask("run", "Take the limit from the law")["outcome"] == "blocked"
    (index / "lawbook.py").write_text("LIMIT = 18\n")
    assert sample.ask("resume")["outcome"] == "verified"


def test_a_test_that_the_package_itself_breaks_is_not_called_old(sample, model, index, home):
    (home / "config.toml").write_text("max_iters = 1")
    test = """
        from importlib.util import find_spec

        def test_alone():
            assert not find_spec("statute")
    """
    sample.write({"test_alone.py": test})
    model.script(planner=[plan("ages.py")], executor=USING)
    sample.ask("run", "Take the limit from the law")
    result = sample.ask("resume", "--allow", "package")
    assert result["outcome"] == "failed" and "test_alone" in result["summary"]


def test_a_package_that_a_model_names_can_be_refused(sample, model, index):
    def needing(name):
        return {"answer": {"status": "BLOCKED", "output": "", "packages": [name]}}

    turns = [needing("x @ https://example.invalid/x.zip"), needing("lawbook>=1")]
    model.script(
        planner=[plan("ages.py")], executor=[*turns, edit("ages.py", ">= 18", "> 17"), DONE]
    )
    assert "lawbook>=1" in sample.ask("run", "Take the limit from the law")["summary"]
    result = sample.ask("resume", "--refuse", "It is not maintained.")
    assert (result["outcome"], result["files"]) == ("verified", ["ages.py"])
    _, second, third = model.openings("executor")
    assert "is not a package of the index" in second and "It is not maintained." in third


def test_a_slip_in_a_template_is_cited_at_its_own_line(sample, model):
    view = """
        import jinja2

        def page():
            return jinja2.Environment(loader=jinja2.FileSystemLoader(".")).get_template("a.html")
    """
    test = "from view import page\ndef test_page():\n    assert page().render(name='ann')\n"
    template = "<p>\n" * 40 + "{{ name.titel() }}\n"
    sample.write({"view.py": view, "test_view.py": test, "a.html": template})
    model.script(executor=[edit("a.html", "titel", "title"), DONE])
    result = sample.ask("fix", "--executor", "claude", "--python", sys.executable)
    assert (result["outcome"], result["proof"]["lines_run"]) == ("verified", ["a.html:41"])
    assert "- Evidence: a.html:41," in model.openings("executor")[0]


def test_fix_does_all_that_ruff_would_and_says_what_is_left(sample):
    code = "from typing import List, Optional\n\n\ndef f(l: Optional[List[int]]):\n    return l\n"
    settings = 'target-version = "py311"\nlint.select = ["F", "UP", "E741"]\n'
    test = "def test_text():\n    assert '{}'.format(1) == '1'\n"
    sample.ages(GOOD).write({"old.py": code, "ruff.toml": settings, "test_old.py": test})
    result = sample.ask("fix", "--apply")
    assert result["applied"] and "1 diagnostic with no safe fix is left." in result["summary"]
    assert result["files"] == ["old.py", "test_old.py"]
    by_ruff = [need("ruff"), "check", "--fix", "--stdin-filename=old.py", "-"]
    fixed = subprocess.run(by_ruff, cwd=sample.root, input=code, text=True, capture_output=True)
    assert sample.read("old.py").strip() == fixed.stdout.strip() != code.strip()
