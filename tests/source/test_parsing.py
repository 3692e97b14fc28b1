"""The server parses a large module in pieces, and must get what one parse would give."""

import argparse
import ast
import inspect
import typing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenloop.source.syntax import parse

FILLER = "# " + "-" * 1600 + "\n"
PARTS = [
    "def f(é='漢'):\n    return é\n",
    "@decorated\n",
    "class A:\n    x = 1\n",
    "async def g(): pass\r\n",
    "x = 1\r",
    "\f\n",
    's = """\n',
    '"""\n',
    "y = (a\n",
    "@ b)\n",
    "z = a \\\n",
    "if x:\n",
    "class B: pass\n",
    "class C:\n  x = 1\n",
    "class D:\n\t\t\t\tx = 1\n",
    "    def m(self): pass\n",
    "    @decorated\n    class E:\n        x = 1;\n",
    "    pass\n",
    "else:\n    pass\n",
    "bad = '\\d'\n",
]


def at_once(source):
    try:
        return ast.dump(ast.parse(source), include_attributes=True)
    except SyntaxError:
        return None


def in_pieces(source):
    tree = parse(source)
    return tree and ast.dump(tree, include_attributes=True)


@pytest.mark.parametrize("module", [argparse, typing])
def test_a_real_module_has_the_same_tree_and_positions(module):
    source = inspect.getsource(module)
    assert in_pieces(source) == at_once(source) is not None


@pytest.mark.filterwarnings("ignore:invalid escape")
@given(st.lists(st.sampled_from(PARTS), max_size=6), st.sampled_from(["", FILLER * 2]))
def test_a_cut_in_a_string_in_brackets_or_after_a_decorator_changes_nothing(parts, between):
    source = FILLER * 4 + between.join([*parts, PARTS[0]])
    assert in_pieces(source) == at_once(source)


@pytest.mark.filterwarnings("error")
def test_a_warning_about_the_source_is_not_an_error():
    assert parse("pattern = '\\d'\n") is not None
