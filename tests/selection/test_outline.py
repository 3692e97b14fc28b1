"""An outline is read in pieces, and must come out as if it were read whole."""

import argparse
import ast
import dataclasses
import inspect
import textwrap

import pytest

from greenloop.source.outline import functions, outline
from greenloop.source.syntax import first_line, function_nodes

CUTS_THAT_MISLEAD = '''
TEXT = """

def in_a_string():

@nothing
"""

@decorator

def apart_from_its_decorator(): return 1

if TEXT:
    def one(): ...

else:
    def other(): ...

TABLE = [

item,
]

class é: x = "é"; y = 1
'''


@pytest.mark.parametrize("module", [argparse, dataclasses, textwrap, None])
def test_each_function_is_where_python_has_it(module):
    source = inspect.getsource(module) if module else CUTS_THAT_MISLEAD
    nodes = function_nodes(ast.parse(source))
    whole = [(classes, node.name, first_line(node), node.end_lineno) for classes, node in nodes]
    assert [(f.classes, f.name, f.first, f.last) for f in functions(source)] == whole


def test_an_error_in_any_piece_is_an_error():
    assert outline("def f(:\n    pass\n" + "\nX = 1\n" * 100) is None
    assert outline("\nX = 1\n" * 100 + "\ndef f(:\n    pass\n") is None
