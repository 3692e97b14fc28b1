"""Finds the code that can read a function's docstring, since Python announces no such read."""

from __future__ import annotations

import functools
import gc
import opcode
import os
import sys
from types import CodeType, FunctionType

READ = "<docstrings>"  # recorded as if it were a file
SEARCHED = "<doctests>"  # The reader is doctest, which looks through whole modules by itself.

_LIBRARY = os.path.dirname(os.__file__) + os.sep
# The rest of the standard library only copies a docstring to a wrapper, or reads a class's. As
# for unittest, it reads that of the test itself, and a test whose docstring changes is run anyway.
_USE_THEM = ("inspect", "pydoc", "doctest", "cmd", "xmlrpc", "idlelib")
_PYTEST = f"{os.sep}_pytest{os.sep}"
_LOAD = opcode.opmap["LOAD_ATTR"]
_SHIFT = int(sys.version_info >= (3, 12))


def marks_of(code: CodeType) -> tuple[str, ...]:
    if not reads_them(code):
        return ()
    return (READ, SEARCHED) if code.co_filename == f"{_LIBRARY}doctest.py" else (READ,)


def reads_them(code: CodeType) -> bool:
    names = code.co_names
    if "__doc__" in names:  # which a module or a class also does just by having one
        load, steps = (_LOAD, (names.index("__doc__") << _SHIFT) & 255), code.co_code
        if bytes(load) in steps and load in zip(steps[::2], steps[1::2]):
            return matters(code.co_filename)
    # The type is asked first, since comparing bytes with text can raise a warning.
    named = any(type(each) is str and each == "__doc__" for each in code.co_consts)
    return named and matters(code.co_filename)


@functools.cache
def matters(file: str) -> bool:
    if file.startswith(_LIBRARY) and "-packages" not in file:
        return file[len(_LIBRARY) :].startswith(_USE_THEM)
    return not file.startswith("<frozen ") and _PYTEST not in file and file != __file__


def readers_in(code: CodeType) -> list[CodeType]:
    """Among a library's module and all that it defines."""
    codes = [code]
    for each in codes:
        codes += [inner for inner in each.co_consts if type(inner) is CodeType]
    return [each for each in codes[1:] if reads_them(each)]


@functools.cache
def loaded_readers() -> list[CodeType]:
    """Those that were imported before any recording. Forks share the answer."""
    codes = {id(f.__code__): f.__code__ for f in gc.get_objects() if type(f) is FunctionType}
    nested = (each for code in codes.values() for each in (code, *readers_in(code)))
    return [each for each in nested if reads_them(each)]
