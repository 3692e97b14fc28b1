# Everyday edits to one project. Each is made in turn, and taken back. An edit is [path, old, new].
#
# Plain pytest then fails the tests in `fails` and `missed`. The likely tests find the first, and the
# second are left to the confirming run. `at_most` so many tests may run. With `warm`, the project
# must not be imported anew.

project:
  pyproject.toml: |
    [project]
    name = "shop"
    description = "A shop."

    [tool.pytest.ini_options]
    pythonpath = ["."]
  static/site.css: "h1 {}\n"
  pages/base.html: "<h1>{% block title %}{% endblock %}</h1>"
  pages/cart.html: "{% extends 'base.html' %}{% block title %}{{ cart.caption() }}{% endblock %}"
  shop/rates.json: '{"vat": 20}'
  shop/__init__.py: |
    from shop.prices import *
  shop/last.py: |
    import os

    with open(os.environ["IMPORTS"], "a") as log:
        log.write("x")
  shop/prices.py: |
    import functools
    from json import loads
    import re
    from pathlib import Path

    FEE = 5
    LIMIT = 50
    DOUBLE_LIMIT = LIMIT * 2
    CODE = re.compile("[A-Z]+")

    def shipping(total, express=False):
        return 0 if total >= LIMIT else FEE + express

    def is_bulk(total):
        return total >= DOUBLE_LIMIT

    def is_code(text):
        return bool(CODE.fullmatch(text))

    def squares():
        return [n * n for n in range(3)]

    SQUARES = squares()

    @functools.cache
    def rates():
        return loads(Path(__file__).with_name("rates.json").read_text())

    def longest(words):
        return max(words, key=len)
  shop/carts.py: |
    from dataclasses import dataclass

    from shop.prices import FEE

    class Cart:
        most = 3

        def fee(self):
            return self.__dict__.get("discounted", FEE)

        def has_room(self, count):
            return count < self.most

        def caption(self):
            return "Cart"

    class GiftCart(Cart):
        def wrap(self):
            return "paper"

    @dataclass
    class Line:
        count: int = 1

    class Visitor:
        def visit(self, kind):
            return getattr(self, "visit_" + kind, str)()
  shop/queues.py: |
    from collections.abc import MutableSequence

    class Lengths:
        def __set__(self, instance, value):
            known = instance.__dict__
            known["lengths"] = value

    class Queue(MutableSequence):
        lengths = Lengths()
        __getitem__ = __setitem__ = __delitem__ = None

        def __init__(self):
            self.lengths = []

        def __len__(self):
            return len(self.lengths)

        def __str__(self):
            return "A queue"

        def insert(self, at, value):
            self.lengths.insert(at, value)
  tests/conftest.py: |
    import pytest

    import shop

    @pytest.fixture(autouse=True)
    def for_examples(doctest_namespace):
        doctest_namespace["shop"] = shop
  shop/actions.py: |
    ACTIONS = []

    def action(function):
        ACTIONS.append(function)
        return function

    @action
    def buy():
        return 1
  shop/help.py: |
    def order():
        "Orders."

    def refund():
        "Refunds."

    class Receipt:
        "Prints."

        def show(self):
            "Shows."

    class Label:
        "Sticks."

        def peel(self):
            "Peels."

        HELP = peel.__doc__

    def usage(function):
        return function.__doc__

    USAGE = usage(order)
  shop/json.py: "SEPARATOR = ','\n"
  shop/options.py: "COLOUR = 'red'\n"
  shop/pages.py: |
    import jinja2

    PAGES = jinja2.Environment(loader=jinja2.FileSystemLoader("pages"), auto_reload=False)

    def render(cart):
        return PAGES.get_template("cart.html").render(cart=cart)
  tests/test_shop.py: |
    import types

    import pytest

    import shop
    from shop import actions, help, json, options, pages
    from shop.carts import Cart, GiftCart, Line, Visitor
    from shop.queues import Queue
    import shop.last

    TOTAL = 10

    def test_shipping():
        assert shop.shipping(TOTAL) == 5

    def test_bulk():
        assert shop.is_bulk(100)

    def test_code():
        assert shop.is_code("AB")

    def test_squares():
        assert shop.SQUARES == [0, 1, 4]

    def test_vat():
        assert shop.rates()["vat"] == 20

    def test_longest():
        assert shop.longest(["a", "bb"]) == "bb"

    def test_fee():
        assert GiftCart().fee() == 5

    def test_room():
        assert Cart().has_room(2)

    def test_truth():
        assert GiftCart()

    def test_line():
        assert repr(Line()) == "Line(count=1)"

    def test_visit():
        assert Visitor().visit("book") == ""

    def test_queue():
        queue = Queue()
        queue += [1]
        assert len(queue) == 1

    def test_queue_in_words():
        assert str(Queue()) == "A queue"

    def test_actions():
        assert len(actions.ACTIONS) == 1

    def test_options():
        assert [name for name in dir(options) if name.isupper()] == ["COLOUR"]

    def test_page():
        assert pages.render(Cart()) == "<h1>Cart</h1>"

    def test_page_again():
        assert pages.render(Cart()) == "<h1>Cart</h1>"

    def test_lookups_that_reach_nothing_of_ours():
        name = "upper"
        assert getattr(str, name)(types.SimpleNamespace(prices="a").prices) == "A"

    def test_usage():
        assert help.USAGE == "Orders."

    def test_label():
        assert help.Label.HELP == "Peels."

    def test_refund():
        assert help.refund() is help.Receipt().show()

    @pytest.mark.skip
    def test_later():
        assert False

edits:
  an unused function:
    {edit: [shop/prices.py, "def is_bulk", "def unused(a=re.I):\n    return a\n\ndef is_bulk"], at_most: 0, warm: true}
  an unused constant:
    {edit: [shop/prices.py, "FEE = 5", "FEE = 5\nOTHER = frozenset('ab')"], at_most: 0, warm: true}
  an unused class:
    {edit: [shop/carts.py, "class Visitor", "@dataclass\nclass New:\n    size: int = 0\n\nclass Visitor"], at_most: 5, warm: true}
  an unused method:
    {edit: [shop/carts.py, "    def wrap", "    def unused(self):\n        return 1\n\n    def wrap"], at_most: 0, warm: true}
  an unused import:
    {edit: [shop/carts.py, "import dataclass", "import dataclass, field"], at_most: 0, warm: true}
  an import that fails:
    {edit: [shop/carts.py, "import dataclass", "import dataclass, nothing"], fails: [tests/test_shop.py]}
  a name that is used before it is defined:
    {edit: [shop/carts.py, "class Cart:", "def early(a: Line):\n    pass\n\nclass Cart:"], missed: [tests/test_shop.py]}
  a constant that others import:
    {edit: [shop/prices.py, "FEE = 5", "FEE = 6"], at_most: 2, fails: [shipping, fee], warm: true}
  a constant from which another is computed:
    {edit: [shop/prices.py, "LIMIT = 50", "LIMIT = 51"], at_most: 2, fails: [bulk]}
  a pattern:
    {edit: [shop/prices.py, "[A-Z]+", "[A-Z]"], at_most: 1, fails: [code], warm: true}
  a body that ran at import:
    {edit: [shop/prices.py, "n * n", "n + n"], at_most: 1, fails: [squares]}
  a default:
    {edit: [shop/prices.py, "express=False", "express=True"], at_most: 1, fails: [shipping], warm: true}
  an annotation:
    {edit: [shop/prices.py, "is_code(text)", "is_code(text: str) -> bool"], at_most: 1, warm: true}
  a parameter:
    {edit: [shop/carts.py, "has_room(self, count)", "has_room(self, count, size)"], at_most: 1, fails: [room], warm: true}
  a decorator:
    {edit: [shop/prices.py, "def longest", "@functools.cache\ndef longest"], at_most: 1, fails: [longest]}
  a class attribute:
    {edit: [shop/carts.py, "most = 3", "most = 2"], at_most: 1, fails: [room], warm: true}
  a name that another module takes from a library of the same name:
    {edit: [shop/json.py, "SEPARATOR", "def loads(text):\n    return {}\n\nSEPARATOR"], at_most: 0, warm: true}
  a function that hides a builtin:
    {edit: [shop/prices.py, "def is_bulk", "def max(words, key):\n    return words[0]\n\ndef is_bulk"], at_most: 1, fails: [longest], warm: true}
  a method that overrides:
    {edit: [shop/carts.py, "    def wrap", "    def fee(self):\n        return super().fee() + 1\n\n    def wrap"], at_most: 1, fails: [fee], warm: true}
  a method that a template calls:
    {edit: [shop/carts.py, "    def caption(self)", "    @property\n    def caption(self)"], at_most: 2, fails: [page, page_again]}
  a special method:
    {edit: [shop/carts.py, "    most = 3\n", "    most = 3\n\n    def __len__(self):\n        return 0\n"], fails: [truth]}
  an unused method of a container:
    {edit: [shop/queues.py, "    def __str__", "    def unused(self):\n        pass\n\n    def __str__"], at_most: 0, warm: true}
  a method that a container's base calls:
    {edit: [shop/queues.py, "    def __str__", "    def extend(self, values):\n        pass\n\n    def __str__"], missed: [queue]}
  a special method's signature:
    {edit: [shop/queues.py, "__str__(self)", "__str__(self, width)"], at_most: 1, fails: [queue_in_words], warm: true}
  a method that getattr finds:
    {edit: [shop/carts.py, "    def visit(", "    def visit_book(self):\n        return 'x'\n\n    def visit("], at_most: 1, missed: [visit], warm: true}
  a field of a dataclass:
    {edit: [shop/carts.py, "count: int = 1", "count: int = 1\n    size: int = 0"], at_most: 7, fails: [line]}
  a name that dir lists:
    {edit: [shop/options.py, "COLOUR", "SIZE = 1\nCOLOUR"], at_most: 0, missed: [options], warm: true}
  a docstring that an import reads:
    {edit: [shop/help.py, "Orders", "Buys"], at_most: 1, missed: [usage]}
  a docstring that its own class reads:
    {edit: [shop/help.py, "Peels", "Tears"], at_most: 1, missed: [label]}
  a function's docstring that no import is given:
    {edit: [shop/help.py, "Refunds", "Repays"], at_most: 1}
  a class's docstring that no import is given:
    {edit: [shop/help.py, "Prints", "Writes"], at_most: 0}
  a decorator that registers:
    {edit: [shop/actions.py, "@action\n", "@action\ndef sell():\n    return 2\n\n@action\n"], fails: [actions]}
  a function is removed:
    {edit: [shop/prices.py, "def is_code(text):\n    return bool(CODE.fullmatch(text))\n", ""], at_most: 1, fails: [code]}
  a data file:
    {edit: [shop/rates.json, "20", "21"], at_most: 1, fails: [vat], warm: true}
  a template that the engine keeps:
    {edit: [pages/base.html, h1, h2], at_most: 2, fails: [page, page_again], warm: true}
  a style sheet:
    {edit: [static/site.css, h1, h2], at_most: 0, warm: true}
  the description:
    {edit: [pyproject.toml, "A shop", "My shop"], at_most: 0, warm: true}
  pytest's table:
    {edit: [pyproject.toml, "pythonpath", "addopts = '-W error'\npythonpath"]}
  a module that nothing imports:
    {edit: [shop/draft.py, null, "print(1 / 0)\n"], at_most: 0}
  a new test:
    {edit: [tests/test_shop.py, "def test_bulk", "def test_new():\n    assert 0\n\ndef test_bulk"], at_most: 1, fails: [new]}
  a constant of the tests:
    {edit: [tests/test_shop.py, "TOTAL = 10", "TOTAL = 60"], at_most: 1, fails: [shipping]}
  a test is no longer skipped:
    {edit: [tests/test_shop.py, "@pytest.mark.skip\n", ""], at_most: 1, fails: [later]}
  a fixture for every test:
    {edit: [tests/test_shop.py, "TOTAL = 10", "TOTAL = 10\n\n@pytest.fixture(autouse=True)\ndef each():\n    pass"]}
