"""What an import names, and the name by which a file is imported."""

import ast

import pytest

from greenloop.source.imports import dotted_name, imports_in

FILES = {"src/shop/__init__.py", "src/shop/tax/__init__.py"}
IMPORTER = "src/shop/tax/rates.py"


def only_import(statement):
    (found,) = imports_in(ast.parse(f"def f():\n    {statement}"))
    return found


@pytest.mark.parametrize(
    ("statement", "name", "origin", "target"),
    [
        ("import os.path", "os", "os", "os.path"),
        ("import os.path as p", "p", "os.path", "os.path"),
        ("from os import path as p", "p", "os.path", "os.path"),
        ("from os import *", "*", "os.*", "os.*"),
        ("from . import bands", "bands", "shop.tax.bands", "shop.tax.bands"),
        ("from ..cart import total", "total", "shop.cart.total", "shop.cart.total"),
    ],
)
def test_an_import_binds_a_name_and_loads_a_target(statement, name, origin, target):
    assert str(only_import(statement)) == statement
    found = only_import(statement).absolute(IMPORTER, FILES)
    assert (found.name, found.origin, found.target) == (name, origin, target)


def test_a_target_is_looked_for_outside_packages_unless_the_import_is_relative():
    assert only_import("from ..cart import total").places(IMPORTER, FILES) == [
        "src/shop/cart/total"
    ]
    places = only_import("import cart").places(IMPORTER, FILES)
    assert {"cart", "src/cart"} <= set(places) and "src/shop/cart" not in places


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (IMPORTER, "shop.tax.rates"),
        ("src/shop/__init__.py", "shop"),
        ("src/shop/data/rows.py", "shop.data.rows"),
        ("scripts/load.py", "load"),
    ],
)
def test_a_file_is_named_from_its_outermost_package(path, name):
    assert dotted_name(path, FILES) == name
