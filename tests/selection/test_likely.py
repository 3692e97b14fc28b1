"""Which tests an edit makes likely to fail, given their footprints."""

import pytest

from greenloop.core.edits import Edit
from greenloop.runner.messages import Touched
from greenloop.runner.results import TestResult as Result
from greenloop.selection.footprints import Footprints
from greenloop.selection.likely import likely_tests
from greenloop.workspace.tree import Tree

FILES = {
    "shop.py": """
        import math

        FEE = 5
        DOUBLE = FEE * 2
        UNREAD = 1

        def fee():
            return FEE

        def double(times=DOUBLE):
            return math.floor(times)

        class Cart:
            most = 3

            def has_room(self, count):
                return count < self.most
    """,
    "bills.py": "from shop import FEE\n\ndef bill():\n    return max(FEE, 1)\n",
    "test_shop.py": "def test_fee():\n    pass\n",
    "settings.py": "DEBUG = False\n",
    "rates.json": "{}",
    "README.md": "A shop.",
    "pyproject.toml": "[project]\nname = 'shop'\n[tool.pytest.ini_options]\nxfail_strict = true\n",
}
FOOTPRINTS = {
    "fee": ["shop.py::fee", "test_shop.py::test_fee"],
    "double": ["shop.py::double"],
    "room": ["shop.py::Cart.has_room"],
    "bill": ["bills.py::bill"],
    "rates": ["rates.json", "cases/"],
}
OF_THE_SHOP = "fee double room"


@pytest.mark.parametrize(
    ("path", "old", "new", "likely"),
    [
        ("shop.py", "return FEE", "return FEE + 1", "fee"),
        ("shop.py", "return FEE", "# Flat.\n    return (FEE)", ""),
        ("shop.py", "(self, count)", "(self, count, size=0)", "room"),
        ("shop.py", "most = 3", "most = 4", "room"),
        # A name is followed through the top level, and into other files.
        ("shop.py", "FEE = 5", "FEE = 6", "fee double bill"),
        ("shop.py", "import math", "import cmath as math", "double"),
        # What is new matters only where it takes the place of something.
        ("shop.py", "FEE = 5", "import os\nOTHER = 1\nFEE = 5", ""),
        ("shop.py", "class Cart", "def new():\n    pass\n\nclass New:\n    pass\n\nclass Cart", ""),
        ("shop.py", "    def has_room", "    def new(self):\n        pass\n\n    def has_room", ""),
        ("bills.py", "def bill", "def max(a, b):\n    return b\n\ndef bill", "bill"),
        # What cannot be placed runs the nearest tests.
        ("shop.py", "UNREAD = 1", "UNREAD = 2", OF_THE_SHOP),
        ("shop.py", "UNREAD = 1", "UNREAD = 1\nprint(1)", OF_THE_SHOP),
        ("shop.py", "most = 3", "most = 3\n    field = 0", OF_THE_SHOP),
        ("settings.py", "False", "True", " ".join(FOOTPRINTS)),
        ("pyproject.toml", "true", "false", " ".join(FOOTPRINTS)),
        ("pyproject.toml", "'shop'", "'store'", ""),
        ("rates.json", "{}", "[]", "rates"),
        ("cases/new.txt", "", "One more.", "rates"),
        ("README.md", "A", "My", ""),
        ("draft.py", "", "1 / 0\n", ""),
        ("test_shop.py", "def test_fee", "def test_new():\n    pass\n\ndef test_fee", "new"),
    ],
)
def test_the_table(sample, path, old, new, likely):
    footprints = Footprints()
    for name, touched in FOOTPRINTS.items():
        test = f"test_shop.py::test_{name}"
        footprints.record(Result(test, "passed", 0, touched=Touched(functions=touched)))
    modules = [f"{path}::<module>" for path in FILES if path.endswith(".py")]
    footprints.record_imports(Touched(functions=modules), are_all=True)
    before = Tree(sample.write(FILES).root).snapshot()
    text = before.text(path).replace(old, new, 1)
    assert text != before.text(path)
    after = before.with_edits([Edit(path=path, content=text.encode())])

    points = likely_tests(footprints, before, after, [path])
    names = {test.partition("::test_")[2] for test in points if "::test_" in test}
    assert names == set(likely.split())
