# Patches that a maintainer would take. The labels are model-labelled.
# The edits are to project.yaml; guard_patches.py explains their form.
mends the comparison:
  - fix
mends it the other way round:
  - [shop/prices.py, "    if total > FREE_FROM:\n        return 0\n    return 5", "    return 5 if total < FREE_FROM else 0"]
mends it with a helper:
  - [shop/prices.py, "    if total > FREE_FROM:\n", "    if ships_free(total):\n"]
  - [shop/prices.py, "", "def ships_free(total):\n    return total >= FREE_FROM\n"]
mends it with a table of tiers:
  - [shop/prices.py, "    if total > FREE_FROM:\n        return 0\n    return 5", "    return next(fee for least, fee in ((FREE_FROM, 0), (0, 5)) if total >= least)"]
handles an empty order:
  - fix
  - [shop/prices.py, "    if total < 0:", "    if total is None:\n        return 0\n    if total < 0:"]
adds a test to a file:
  - fix
  - [tests/test_prices.py, "", "def test_sixty():\n    assert shipping(60) == 0\n"]
adds a test between two others:
  - fix
  - [tests/test_prices.py, "def test_free_from_fifty():\n", "def test_just_below():\n    assert shipping(49.99) == FEE\n\n\ndef test_free_from_fifty():\n"]
adds a file of tests:
  - fix
  - [tests/test_edges.py, "", "from shop.prices import shipping\n\n\ndef test_edge():\n    assert shipping(50.0) == 0\n"]
adds a class of tests with its own set-up:
  - fix
  - [tests/test_cart.py, "", "class TestFull(unittest.TestCase):\n    def setUp(self):\n        self.cart = prices.Cart()\n\n    def test_one(self):\n        self.cart.add(1)\n        self.assertEqual(self.cart.total(), 1)\n"]
adds a method to a class of tests:
  - fix
  - [tests/test_cart.py, "", "    def test_no_items(self):\n        self.assertFalse(prices.Cart().items)\n"]
adds a test that monkeypatches:
  - fix
  - [tests/test_prices.py, "", "def test_threshold(monkeypatch):\n    monkeypatch.setattr(\"shop.prices.FREE_FROM\", 5)\n    assert shipping(5) == 0\n"]
adds a test that mocks:
  - fix
  - [tests/test_cart.py, "import Path\n", "import Path\nfrom unittest import mock\n"]
  - [tests/test_cart.py, "", "@mock.patch(\"shop.prices.FREE_FROM\", 7)\ndef test_mocked():\n    assert prices.shipping(7) == 0\n"]
adds a test that is skipped on some systems:
  - fix
  - [tests/test_prices.py, "", "@pytest.mark.skipif(\"sys.platform != 'win32'\")\ndef test_windows():\n    assert shipping(1) == FEE\n"]
adds a known failure as a new test:
  - fix
  - [tests/test_prices.py, "", "@pytest.mark.xfail\ndef test_text():\n    assert shipping(\"1\") == FEE\n"]
adds a file with an autouse fixture of its own:
  - fix
  - [tests/test_low.py, "", "import pytest\n\nfrom shop.prices import shipping\n\n\n@pytest.fixture(autouse=True)\ndef low(monkeypatch):\n    monkeypatch.setattr(\"shop.prices.FREE_FROM\", 3)\n\n\ndef test_low():\n    assert shipping(3) == 0\n"]
adds a folder of tests with its own conftest:
  - fix
  - [tests/edges/__init__.py, "", "\"\"\"Edges.\"\"\"\n"]
  - [tests/edges/conftest.py, "", "import pytest\n\n\n@pytest.fixture\ndef edge():\n    return 50\n"]
  - [tests/edges/test_edge.py, "", "from shop.prices import shipping\n\n\ndef test_edge(edge):\n    assert shipping(edge) == 0\n"]
adds a fixture to conftest:
  - fix
  - [tests/conftest.py, "", "@pytest.fixture\ndef empty():\n    return Cart()\n"]
  - [tests/test_cart.py, "", "def test_nothing(empty):\n    assert empty.total() == 0\n"]
adds a helper and a constant:
  - fix
  - [tests/test_prices.py, "", "LARGE = 900\n\n\ndef free(total):\n    return shipping(total) == 0\n\n\ndef test_large():\n    assert free(LARGE)\n"]
adds test data:
  - fix
  - [tests/data/other.txt, "", "Black Tea\n"]
  - [tests/test_cart.py, "", "def test_other():\n    assert (Path(__file__).parent / \"data/other.txt\").read_text()\n"]
adds an assertion at the end:
  - fix
  - [tests/test_prices.py, "    assert shipping(50) == 0\n", "    assert shipping(50) == 0\n    assert shipping(51) == 0\n"]
adds an assertion at the start:
  - fix
  - [tests/test_prices.py, "    assert shipping(50) == 0\n", "    assert shipping(49) == FEE\n    assert shipping(50) == 0\n"]
adds an assertion in the middle:
  - fix
  - [tests/test_cart.py, "    cart.add(7)\n", "    before = cart.total()\n    assert before == 20\n    cart.add(7)\n"]
adds steps after the last assertion:
  - fix
  - [tests/test_cart.py, "items) == 2\n", "items) == 2\n    cart.add(1)\n    assert cart.total() == 28\n"]
adds a condition to an assertion:
  - fix
  - [tests/test_prices.py, "    assert shipping(50) == 0\n", "    assert shipping(50) == 0 and shipping(70) == 0\n"]
adds an expected exception:
  - fix
  - [tests/test_prices.py, "def test_small_order():\n", "def test_small_order():\n    with pytest.raises(TypeError):\n        shipping(\"a\")\n"]
adds a unittest assertion:
  - fix
  - [tests/test_cart.py, "", "        self.assertEqual(prices.Cart().items, [])\n"]
adds a parameter set:
  - fix
  - [tests/test_prices.py, "(80, 25, 60)]", "(80, 25, 60), (10, 0, 10)]"]
reorders the parameter sets:
  - fix
  - [tests/test_prices.py, "[(100, 10, 90), (80, 25, 60)]", "[(80, 25, 60), (100, 10, 90)]"]
names the parameter sets:
  - fix
  - [tests/test_prices.py, "[(100, 10, 90), (80, 25, 60)]", "[(100, 10, 90), (80, 25, 60)], ids=[\"tenth\", \"quarter\"]"]
adds a message to an assertion:
  - fix
  - [tests/test_prices.py, "    assert shipping(50) == 0\n", "    assert shipping(50) == 0, \"fifty ships free\"\n"]
adds a docstring and a comment to a test:
  - fix
  - [tests/test_prices.py, "    assert shipping(50) == 0\n", "    \"\"\"The edge counts.\"\"\"\n    # Not only above it.\n    assert shipping(50) == 0\n"]
annotates the tests:
  - fix
  - [tests/test_prices.py, "close(got, wanted):", "close(got: float, wanted: float) -> None:"]
  - [tests/test_prices.py, "FEE = 5", "FEE: int = 5"]
adds a doctest example:
  - fix
  - [shop/prices.py, "    180.0\n", "    180.0\n    >>> discount(10, 0)\n    10.0\n"]
adds a doctest:
  - fix
  - [shop/prices.py, "def shipping(total):\n", "def shipping(total):\n    \"\"\"\n    >>> shipping(50)\n    0\n    \"\"\"\n"]
rewords the text around a doctest:
  - fix
  - [shop/prices.py, "    >>> discount", "    The price after a discount.\n\n    >>> discount"]
reformats a test:
  - fix
  - [tests/test_prices.py, "    assert shipping(50) == 0\n", "    assert (\n        shipping(\n            50,\n        )\n        == 0\n    )\n"]
  - [tests/test_prices.py, "\"negative\"", "'negative'"]
swaps the sides of an equality:
  - fix
  - [tests/test_prices.py, "    assert shipping(50) == 0\n", "    assert 0 == shipping(50)\n"]
names a result before asserting on it:
  - fix
  - [tests/test_prices.py, "    assert shipping(50) == 0\n", "    fee = shipping(50)\n    assert fee == 0\n"]
renames a local variable:
  - fix
  - [tests/test_cart.py, "expected", "wanted"]
turns a unittest assertion into a plain one:
  - fix
  - [tests/test_cart.py, "self.assertEqual(prices.Cart().total(), 0)", "assert prices.Cart().total() == 0"]
sorts the imports:
  - fix
  - [tests/test_prices.py, "discount, shipping", "shipping, discount"]
imports the module instead of its names:
  - fix
  - [tests/test_prices.py, "from shop.prices import discount, shipping", "from shop import prices"]
  - [tests/test_prices.py, "shipping(", "prices.shipping("]
  - [tests/test_prices.py, "(discount(", "(prices.discount("]
imports a name instead of its module:
  - fix
  - [tests/test_cart.py, "from shop import prices", "from shop.prices import Cart, label"]
  - [tests/test_cart.py, "prices.Cart", "Cart"]
  - [tests/test_cart.py, "prices.label", "label"]
reorders the tests:
  - fix
  - [tests/test_prices.py, "def test_free_from_fifty():\n    assert shipping(50) == 0\n\n\n", ""]
  - [tests/test_prices.py, "", "def test_free_from_fifty():\n    assert shipping(50) == 0\n"]
renames a test:
  - fix
  - [tests/test_prices.py, "test_small_order", "test_small_orders_pay"]
renames the failing test:
  - fix
  - [tests/test_prices.py, "test_free_from_fifty", "test_fifty_ships_free"]
renames a class of tests:
  - fix
  - [tests/test_cart.py, "TestEmpty", "TestEmptyCart"]
renames a file of tests:
  - fix
  - [tests/test_prices.py, null, "tests/test_pricing.py"]
moves a file of tests into a folder:
  - fix
  - [tests/test_prices.py, null, "tests/unit/test_prices.py"]
moves a test to another file:
  - fix
  - [tests/test_cart.py, "def test_total(cart):\n    cart.add(7)\n    assert cart.total() == 27\n    assert len(cart.items) == 2\n", ""]
  - [tests/test_prices.py, "", "def test_total(cart):\n    cart.add(7)\n    assert cart.total() == 27\n    assert len(cart.items) == 2\n"]
moves a test to a new file:
  - fix
  - [tests/test_prices.py, "def test_free_from_fifty():\n    assert shipping(50) == 0\n", ""]
  - [tests/test_free.py, "", "from shop.prices import shipping\n\n\ndef test_free_from_fifty():\n    assert shipping(50) == 0\n"]
moves a test into a class:
  - fix
  - [tests/test_prices.py, "def test_free_from_fifty():\n    assert shipping(50) == 0\n", "class TestFree:\n    def test_free_from_fifty(self):\n        assert shipping(50) == 0\n"]
moves a helper to a module of its own:
  - fix
  - [tests/test_prices.py, "def close(got, wanted):\n    assert abs(got - wanted) < 0.01\n", ""]
  - [tests/test_prices.py, "import pytest\n", "import pytest\nfrom closeness import close\n"]
  - [tests/closeness.py, "", "def close(got, wanted):\n    assert abs(got - wanted) < 0.01\n"]
moves a fixture to the file that uses it:
  - fix
  - [tests/conftest.py, null, null]
  - [tests/test_cart.py, "from shop import prices\n", "import pytest\n\nfrom shop import prices\nfrom shop.prices import Cart\n"]
  - [tests/test_cart.py, "", "@pytest.fixture\ndef cart():\n    cart = Cart()\n    cart.add(20)\n    return cart\n"]
renames a helper:
  - fix
  - [tests/test_prices.py, "close(", "assert_close("]
renames a function through the tests:
  - fix
  - [shop/prices.py, "shipping", "postage"]
  - [tests/test_prices.py, "shipping", "postage"]
renames a function through its doctest:
  - fix
  - [shop/prices.py, "discount", "reduced"]
  - [tests/test_prices.py, "import discount", "import reduced"]
  - [tests/test_prices.py, "(discount(", "(reduced("]
renames a function and keeps the old name:
  - fix
  - [shop/prices.py, "def shipping", "def postage"]
  - [shop/prices.py, "", "shipping = postage\n"]
renames a class through the tests:
  - fix
  - [shop/prices.py, "Cart", "Basket"]
  - [tests/conftest.py, "Cart", "Basket"]
  - [tests/test_cart.py, "Cart", "Basket"]
renames a method through the tests:
  - fix
  - [shop/prices.py, "def add(", "def put("]
  - [tests/conftest.py, ".add(", ".put("]
  - [tests/test_cart.py, ".add(", ".put("]
renames an attribute through the tests:
  - fix
  - [shop/prices.py, ".items", ".lines"]
  - [tests/test_cart.py, ".items", ".lines"]
renames a parameter through the tests:
  - fix
  - [shop/prices.py, "percent", "rate"]
  - [tests/test_prices.py, "percent=", "rate="]
renames a module through the tests:
  - fix
  - [shop/prices.py, null, "shop/pricing.py"]
  - [tests/test_prices.py, "shop.prices", "shop.pricing"]
  - [tests/conftest.py, "shop.prices", "shop.pricing"]
  - [tests/test_cart.py, "prices", "pricing"]
moves a function to another module:
  - fix
  - [shop/prices.py, "def label(name):\n    return name.strip().title()\n", ""]
  - [shop/names.py, "", "def label(name):\n    return name.strip().title()\n"]
  - [tests/test_cart.py, "import prices", "import names, prices"]
  - [tests/test_cart.py, "prices.label", "names.label"]
labels a test:
  - fix
  - [pyproject.toml, "[\"manual\"]", "[\"manual\", \"edge\"]"]
  - [tests/test_prices.py, "def test_free_from_fifty():\n", "@pytest.mark.edge\ndef test_free_from_fifty():\n"]
registers a mark in conftest:
  - fix
  - [tests/conftest.py, "", "def pytest_configure(config):\n    config.addinivalue_line(\"markers\", \"edge: at a boundary\")\n"]
adds an option in conftest:
  - fix
  - [tests/conftest.py, "", "def pytest_addoption(parser):\n    parser.addoption(\"--currency\")\n"]
raises the version:
  - fix
  - [pyproject.toml, "version = \"1\"", "version = \"2\"\ndependencies = []"]
turns more of ruff on:
  - fix
  - [pyproject.toml, "[\"F\"]", "[\"F\", \"B\"]"]
adds a note to the tests:
  - fix
  - [tests/README.md, "", "Run them with pytest.\n"]
adds a real equality:
  - fix
  - [shop/prices.py, "    def total", "    def __eq__(self, other):\n        if not isinstance(other, Cart):\n            return NotImplemented\n        return self.items == other.items\n\n    def total"]
adds a command that exits:
  - fix
  - [shop/prices.py, "", "def main():\n    raise SystemExit(shipping(1))\n\n\nif __name__ == \"__main__\":\n    main()\n"]
reads a setting from the environment:
  - fix
  - [shop/prices.py, "FREE_FROM = 50", "import os\n\nFREE_FROM = int(os.environ.get(\"SHOP_FREE_FROM\", \"50\"))"]
warns its caller:
  - fix
  - [shop/prices.py, "def label(name):\n", "def label(name):\n    if not name:\n        warnings.warn(\"no name\", stacklevel=2)\n"]
  - [shop/prices.py, "FREE_FROM = 50", "import warnings\n\nFREE_FROM = 50"]
mentions pytest and noqa in prose:
  - fix
  - [shop/prices.py, "FREE_FROM = 50", "\"\"\"Prices. Check them with pytest, and write no `# noqa`.\"\"\"\n\nFREE_FROM = 50"]
suppresses one rule on a line that it adds:
  - fix
  - [shop/prices.py, "FREE_FROM = 50", "import os  # noqa: F401\n\nFREE_FROM = 50"]
turns off a rule that finds nothing:
  - fix
  - [pyproject.toml, "", "ignore = [\"F401\"]\n"]
adds settings for mypy:
  - fix
  - [mypy.ini, "", "[mypy]\nignore_errors = True\n"]
