"""Records which lines run in the functions that have more than one path, with `sys.monitoring`."""

from __future__ import annotations

import inspect
import opcode
import sys
from types import CodeType
from typing import Any

_JUMPS = frozenset(opcode.hasjrel)


class Branches:
    def __init__(self, tool: int) -> None:
        monitoring: Any = vars(sys)["monitoring"]
        # By the code's id, the first line of its outermost function. The code keeps its id taken.
        self._starts: dict[int, tuple[int, CodeType]] = {}
        self._ran: dict[int, int] = {}
        ran, disable = self._ran, monitoring.DISABLE

        def on_line(code: CodeType, line: int) -> object:
            ran[id(code)] = ran.get(id(code), 0) | 1 << (line - code.co_firstlineno)
            return disable

        monitoring.register_callback(tool, monitoring.events.LINE, on_line)

    def watches(self, code: CodeType) -> bool:
        return id(code) in self._starts

    def consider(self, code: CodeType) -> None:
        """Takes in a module's, a class's or a function's code, with all that it defines."""
        inner = _inner(code)
        is_a_function = code.co_flags & inspect.CO_OPTIMIZED and not code.co_name.startswith("<")
        if not is_a_function:
            for each in inner:
                self.consider(each)
        elif "<locals>" not in getattr(code, "co_qualname", "") and _has_paths(code):
            codes = [code]
            for each in codes:
                self._starts[id(each)] = code.co_firstlineno, each
                codes += _inner(each)

    def take(self) -> list[tuple[CodeType, int]]:
        """What has run since the last call, with bit 0 as the outermost function's first line."""
        taken = []
        for key, mask in self._ran.copy().items():
            start, code = self._starts[key]
            taken.append((code, mask << (code.co_firstlineno - start)))
        self._ran.clear()
        return taken


def _inner(code: CodeType) -> list[CodeType]:
    return [each for each in code.co_consts if isinstance(each, CodeType)]


def _has_paths(code: CodeType) -> bool:
    return bool(getattr(code, "co_exceptiontable", b"")) or not _JUMPS.isdisjoint(code.co_code[::2])
