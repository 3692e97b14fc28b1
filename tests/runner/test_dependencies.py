"""A package that the interpreter lacks is told from a mistake in the project."""

import pytest

from greenloop.config import Settings
from greenloop.core.errors import Action, GreenloopError
from greenloop.runner.dependencies import require_dependencies
from greenloop.runner.interpreter import find_interpreter
from greenloop.runner.launch import Setup
from greenloop.runner.requests import WholeSuite
from greenloop.runner.runner import Runner
from greenloop.workspace.tree import Tree
from support.environment import PYTHON
from support.projects import GOOD

PROJECT = "[project]\nname = 'shop'\ndependencies = ['python-barcode']\n"
IN_A_FIXTURE = "import pytest\n@pytest.fixture\ndef db():\n    import zodb\ndef test_it(db): ...\n"
IN_A_TEST = "def test_it():\n    import zodb\ndef test_other():\n    assert False\n"
ADVICE = {  # By the text of a file of tests. None is for what an edit can mend.
    "import barcode\n": "Install python-barcode, which the project declares",
    IN_A_FIXTURE: "Install the package that provides it",
    "import shop\n": "Install the project",
    IN_A_TEST: None,
    "import agess\n": None,
    "import pytets\n": None,
    "import ages.limits\n": None,
    "import billing\n": None,
}


async def test_only_a_missing_package_is_an_error(sample):
    files = {f"test_{number}.py": text for number, text in enumerate(ADVICE)}
    sample.ages(GOOD).write({"pyproject.toml": PROJECT, "src/shop/__init__.py": ""})
    sample.write({"billing.py": "", **files}).commit_all()
    (sample.root / "billing.py").unlink()
    tree = Tree(sample.root)
    snapshot, python = tree.snapshot({}), await find_interpreter(sample.root, PYTHON)
    runner = await Runner.open(Setup(tree, python, Settings()), snapshot, for_patches=False)
    try:
        run = await runner.run(snapshot, WholeSuite())
    finally:
        await runner.close()

    for path, text in files.items():
        findings = [each for each in run.findings if each.path == path]
        assert any(each.id in run.missing_modules for each in findings), text
        judging = require_dependencies(run.about(findings), python, snapshot)
        if ADVICE[text] is None:
            await judging
            continue
        with pytest.raises(GreenloopError, match=ADVICE[text]) as raised:
            await judging
        assert raised.value.remedies == (Action.CHOOSE_PYTHON,)
        assert PYTHON in str(raised.value)


def test_doctor_names_what_is_declared_and_absent_and_green_tests_stay_green(sample):
    declared = """
        [project]
        name = "shop"
        dependencies = ["PyYAML", "python-barcode", "tomli-w; python_version < '3.9'"]
        [dependency-groups]
        test = ["zodb", "freezegun"]
        docs = ["sphinx"]
        """
    sample.ages(GOOD).write({"pyproject.toml": declared, "tool.py": "import zodb\nimport sphinx\n"})
    (row,) = [row for row in sample.ask("doctor")["rows"] if row["state"] == "problem"]
    assert "-U python-barcode zodb`" in row["detail"]
    assert sample.ask("check")["outcome"] == "passed"
