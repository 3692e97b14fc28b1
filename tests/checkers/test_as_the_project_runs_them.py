"""A checker runs in the project's version and on its paths, or else leaves it green."""

import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from greenloop.checkers.checker_set import CheckerSet
from greenloop.checkers.invocations import invocations
from greenloop.checkers.versions import find_copy
from greenloop.config import Settings
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.launch import Setup
from greenloop.workspace.templates import templates_among
from greenloop.workspace.tree import Tree
from support.projects import GOOD

HOOKS = ".pre-commit-config.yaml"
WORKFLOW = ".github/workflows/ci.yml"
WRONG_TYPE = "SIZE: int = 'large'\n"
PYTHON = Interpreter(Path(sys.executable), "", (3, 11), ())


def hook(rest="", rev="v0.4.10", more=""):
    repository = f"- repo: https://github.com/astral-sh/ruff-pre-commit\n  rev: {rev}\n"
    return f"{more}repos:\n{repository}  hooks:\n  - id: ruff\n{rest}"


def snapshot(sample):
    return Tree(sample.root).snapshot({})


def found(result):
    return [(each["path"], each["code"]) for each in result["findings"]]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (HOOKS, hook(rev="vVERSION")),
        (HOOKS, hook(rev="12ab34  # frozen: vVERSION")),
        ("uv.lock", '[[package]]\nname = "ruff"\nversion = "VERSION"\n'),
        ("pixi.lock", "- conda: linux-64/ruff-VERSION-h1_0.conda\n"),
        ("Pipfile.lock", '{"develop": {"ruff": {"hashes": [], "version": "==VERSION"}}}'),
        ("requirements/dev.txt", "pytest-ruff==0.1\nruff==VERSION  # or ruff==0.2\n"),
        ("pyproject.toml", "[dependency-groups]\nlint = ['ruff>=0.1,<=VERSION']\n"),
        ("pyproject.toml", "[tool.poetry.group.dev.dependencies]\nruff = '^VERSION'\n"),
        ("ruff.toml", "required-version = 'VERSION'\n"),
        ("Makefile", "lint:\n\tuvx ruff@VERSION check\n"),
        (WORKFLOW, "- uses: astral-sh/ruff-action@v3\n  with:\n    version: 'VERSION'\n"),
    ],
)
def test_only_a_copy_of_the_stated_version_is_the_projects(file, text, sample):
    for stated, is_projects in ("0.4.10", False), (version("ruff"), True):
        sample.write({file: text.replace("VERSION", stated).encode()})
        copy = find_copy("ruff", PYTHON, snapshot(sample))
        assert (copy.is_projects, copy.stated.file) == (is_projects, file)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (HOOKS, hook("    files: ^app/\n")),
        (HOOKS, hook("    args: [--fix]\n", more="exclude: ^tests/\n")),
        (HOOKS, "repos:\n- repo: local\n  hooks:\n  - {id: a, entry: uv run ruff check app}\n"),
        ("Makefile", "SRC := app\nlint:\n\t@$(BIN)/ruff check \\\n\t  $(SRC)\n"),
        ("Makefile", "lint:\n\truff check app\nfix:\n\truff check --fix .\n\truff format .\n"),
        ("justfile", "lint:\n    uv run --with ruff ruff check app && echo tests\n"),
        ("scripts/check", 'pip install ruff tests\nexport A="app"\n${PREFIX}ruff check $A "$@"\n'),
        ("hack/lint.sh", "python -m ruff app/*.py  # not tests\n"),
        ("tox.ini", "[testenv]\ndeps = ruff\ncommands =\n  lint: ruff check {posargs:app}\n"),
        ("pyproject.toml", "[tool.tox.env.lint]\ncommands = [['ruff', 'check', 'app']]\n"),
        ("pyproject.toml", "[tool.hatch.envs.default.scripts]\nlint = 'ruff check {args:app}'\n"),
        (
            "noxfile.py",
            "A = ['app']\ndef lint(s):\n    s.run('ruff', 'check', *(s.posargs or A))\n",
        ),
        (WORKFLOW, "steps:\n- name: ruff check tests\n  run: |\n    poetry run ruff check app\n"),
        (WORKFLOW, "steps:\n- uses: astral-sh/ruff-action@v3\n  with: {src: ./app}\n"),
    ],
)
def test_the_paths_are_read_from_the_projects_command(file, text, sample):
    sample.write({file: text.encode(), "app/a.py": "", "tests/b.py": ""})
    (run,) = invocations(snapshot(sample), "ruff check")
    assert (run.folder, run.covers("app/a.py"), run.covers("tests/b.py")) == ("", True, False)


def test_another_version_of_ruff_blames_only_real_errors_and_what_a_patch_adds(sample):
    source = GOOD + "\n\nprint()\n"
    settings = "lint.select = ['RUF022', 'T201']\nlint.ignore = ['F822']\n"
    sample.ages(source).write({HOOKS: hook(), "ruff.toml": "target-version = 'py39'\n" + settings})
    sample.write({"newer.py": "match 1:\n    case _: ...\n"})
    assert sample.ask("check")["outcome"] == "passed"
    assert "asks for ruff==0.4.10" in sample.cli("doctor").out
    # The rule that wants `__all__` sorted is newer than the project's ruff.
    result = sample.verify({"ages.py": f"__all__ = ['z', 'is_adult']\n{source}print(1)\n"})
    assert (result["outcome"], found(result)) == ("failed", [("ages.py", "T201")])
    sample.write({"script.py": "print(nothing)\n"})
    assert found(sample.ask("check")) == [("script.py", "F821")]


def test_settings_may_drop_what_only_another_version_finds_but_not_what_the_patch_adds(sample):
    sample.ages("import os\n" + GOOD).write({HOOKS: hook(), "ruff.toml": "line-length = 99\n"})
    quieter = {"ruff.toml": "lint.ignore = ['F401']\n"}
    assert sample.verify(quieter)["outcome"] == "passed"
    assert sample.verify(quieter | {"ages.py": "import os\nimport re\n" + GOOD})["consent"]


def test_ruff_has_the_projects_paths_and_options_until_they_change(sample):
    files = {"app/a.py": "import os\nprint()\n", "docs/conf.py": "import os\ntags.add('a')\n"}
    sample.ages(GOOD).write({"ruff.toml": "lint.select = ['F', 'T201']\n", **files})
    sample.write({"scripts/lint.sh": "ruff check --ignore T201 app\n"})
    assert found(sample.ask("check")) == [("app/a.py", "F401")]
    sample.write({"scripts/lint.sh": "ruff check --ignore F401 app\n"})
    assert found(sample.ask("check")) == [("app/a.py", "T201")]


def test_a_type_checker_has_the_projects_paths(sample):
    commands = {"scripts/lint.sh": "ty check app\n", "Makefile": "types:\n\tmypy -p app\n"}
    sample.ages(GOOD + WRONG_TYPE).write({"pyproject.toml": "[tool.ty]\n[tool.mypy]\n", **commands})
    findings = sample.write({"app/__init__.py": WRONG_TYPE}).ask("check")["findings"]
    places = sorted((each["source"], each["path"]) for each in findings)
    assert places == [("mypy", "app/__init__.py"), ("ty", "app/__init__.py")]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (WORKFLOW, "steps:\n- run: ty check .\n"),
        ("scripts/check", "ty check .\n"),
        ("requirements-dev.txt", "ty==0.0.1\n"),
    ],
)
async def test_a_type_checker_follows_an_edit_to_its_command_or_its_version(file, text, sample):
    tree = Tree(sample.ages().write({"ty.toml": ""}).root)
    checkers = CheckerSet(Setup(tree, PYTHON, Settings()), for_patches=False)
    await checkers.discover(tree.snapshot())
    (first,) = checkers.installed
    sample.ages(GOOD)
    await checkers.discover(tree.snapshot())
    assert checkers.installed == [first]
    sample.write({file: text})
    await checkers.discover(tree.snapshot())
    (now,) = (*checkers.installed, *checkers.missing)
    assert file in now.detail + now.missing


def test_a_type_checker_of_another_version_does_not_judge_the_project(sample):
    sample.ages(GOOD + WRONG_TYPE).write({"ty.toml": "", "requirements-dev.txt": "ty==0.0.1\n"})
    assert sample.ask("check")["outcome"] == "passed"
    assert "is not the version in requirements-dev.txt" in sample.cli("doctor").out


def test_a_template_has_placeholders_in_its_code_and_is_not_imported(sample):
    templates = {
        "{{cookiecutter.name}}/app.py": "print(nothing)\n",
        "skeleton/settings.py": "{% if debug %}\nDEBUG = True\n{% endif %}\n",
        "skeleton/port.py": "PORT = {{ port }}\n",
        "templates/view.py": "class $name:\n    pass\n",
    }
    source = {
        "main.py": "import settings\nfrom shop.prices import RATE\n",
        "src/shop/prices.py": "RATE = {{ rate }}\n",
        "in_a_string.py": "PAGE = '{{ name }}'  # {% if %}\ndef broken(:\n",
        "unclosed.py": 'A = """\ndef f():\n    """Renders {{ name }}."""\n',
        "habit.py": "total = $price\n",
    }
    sample.write(templates | source)
    assert templates_among(snapshot(sample), templates | source) == templates.keys()


def test_a_template_hides_nothing_from_ruff_or_mypy(sample):
    sample.ages(GOOD + WRONG_TYPE).write({"mypy.ini": "[mypy]\n", "new/__init__.py": ""})
    sample.write({"new/settings.py": "import {{ package }}\n"})
    assert found(sample.ask("check")) == [("ages.py", "assignment")]
    assert ("script.py", "syntax") in found(sample.write({"script.py": "def f(:\n"}).ask("check"))
