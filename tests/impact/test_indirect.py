"""A quick check finds the tests that depend on something only indirectly."""

import textwrap
from pathlib import Path

import pytest
import yaml

from support import agreement

CASES = yaml.safe_load(Path(__file__).with_name("indirect.yaml").read_bytes())
ALONE = [name for name, case in CASES.items() if case.get("alone")]
SHARED = [name for name in CASES if name not in ALONE]
IMPORTS = """import glob, importlib.util, inspect, operator, os, sys, typing, warnings
from pathlib import Path

import pytest
"""


def module_of_its_test(case, package):
    own = "from HERE import code" if "code.py" in case.get("files", ()) else ""
    body = textwrap.indent(case["test"], "    ")
    text = f"{IMPORTS}{own}\n{case.get('head', '')}\n\ndef test_it(tmp_path):\n{body}\n"
    return text.replace("HERE", package)


@pytest.mark.parametrize("names", [SHARED, *([name] for name in ALONE)], ids=["shared", *ALONE])
def test_each_fails_after_its_edit(sample, names):
    packages = {name: f"case{number}" for number, name in enumerate(names)}
    sample.write({"test_far.py": "def test_far():\n    pass\n"})
    for name, package in packages.items():
        files = {"__init__.py": "", **CASES[name].get("files", {})}
        sample.write({f"{package}/{path}": text for path, text in files.items()})
        sample.write({f"test_{package}.py": module_of_its_test(CASES[name], package)})
    assert sample.ask("check", "--quick")["findings"] == []

    for name, package in packages.items():
        path, old, new = CASES[name]["edit"]
        if old is None:
            sample.write({f"{package}/{path}": new})
        else:
            sample.replace(f"{package}/{path}", old, new)
    result = sample.ask("check", "--quick")

    tests = {f"test_{package}.py::test_it": name for name, package in packages.items()}
    assert agreement.plain_pytest(sample.root).failing == tests.keys()
    failing = {finding["id"] for finding in result["findings"]}
    assert [name for test, name in tests.items() if test not in failing] == []
    if names is SHARED:  # If one edit ran everything, it would hide what the others miss.
        assert result["tests_run"] == len(names)
