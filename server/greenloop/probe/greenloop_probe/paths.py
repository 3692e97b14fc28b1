"""Follows an example's path through the functions that a patch bears on."""

from __future__ import annotations

import contextlib
from types import CodeType, FrameType
from typing import Any

from greenloop_probe.literals import call_in
from greenloop_probe.observation import UNCHANGED, plain
from greenloop_probe.redirect import relative

EXAMPLE = "<example>"
_LINES_PER_FILE = 1_000_000  # A step is a file's number and a line in one. The server knows this.
_LONGEST_PATH = 300
_MOST_EXPLAINED = 3
_MOST_RETURNS = 200
_SCALARS = (bool, int, float, str, bytes)
_CONTAINERS = (list, tuple, dict, set)
_MUTABLE = (list, dict, set, bytearray)


class PathTracer:
    def __init__(
        self, focus: dict[str, list[list[int]]], branching: list[int], explains: bool
    ) -> None:
        """`focus` has the first and last lines of the functions, by file."""
        self._focus, self._branching, self._explains = focus, branching, explains
        self.namespace: dict[str, Any] = {}  # The example's globals.
        ranges = (each for in_a_file in focus.values() for each in in_a_file)
        self._lines = {line for first, last in ranges for line in range(first, last + 1)}
        self._instructions: set[int] = set()
        self._path: list[int] = []
        self._later: set[int] = set()
        self._awaits_the_call = False
        self._arguments: dict[str, object] = {}
        self._globals: dict[str, tuple[dict[str, Any], str, str | None]] = {}
        self._frames: dict[int, FrameType] = {}
        self._entered: set[int] = set()
        self._outside: dict[int, CodeType] = {}  # The code keeps its id taken.
        self._calls: list[tuple[str, str, str]] = []
        self._explained = 0
        self._locals: dict[str, int] = {}
        self._returns = 0

    def begin(self) -> None:
        self._awaits_the_call = True

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        """This runs for every call, so it is quick to pass over those that are of no interest.

        `f_code` and `id` are put off, since each use of them calls every audit hook.
        """
        caller = frame.f_back
        if caller is not None and caller.f_globals is self.namespace:
            self._note_arguments(frame)
        if frame.f_lineno not in self._lines:
            return None
        code = frame.f_code
        if id(code) in self._outside:
            return None
        path = relative(code.co_filename) or ""
        if not any(
            first <= code.co_firstlineno <= last for first, last in self._focus.get(path, ())
        ):
            self._outside[id(code)] = code
            return None
        if self._awaits_the_call and id(code) not in self._entered:
            self._entered.add(id(code))
            self._note_globals(frame)
        if self._explains and self._explained < _MOST_EXPLAINED:
            self._explained += 1
            self._note_callers(frame)
        offset = list(self._focus).index(path) * _LINES_PER_FILE

        def on_event(frame: FrameType, event: str, argument: object) -> Any:
            if event == "opcode":
                self._instructions.add(code.co_firstlineno * _LINES_PER_FILE + frame.f_lasti)
            elif event == "line":
                step = offset + frame.f_lineno
                frame.f_trace_opcodes = step in self._branching
                if len(self._path) < _LONGEST_PATH:
                    self._path.append(step)
                else:
                    self._later.add(step)
            elif event == "return":
                self._note_locals(frame, argument)
            return on_event

        return on_event

    def _note_locals(self, frame: FrameType, result: object) -> None:
        """These only steer the search. Both sides have the same seed for `hash`."""
        self._returns += 1
        if self._returns > _MOST_RETURNS:
            return
        found, function = self._locals, frame.f_code.co_name
        held = {**_attributes(frame), **frame.f_locals, "return": result}
        for name, value in held.items():
            key = f"{function}.{name}"
            found[key] = hash((found.get(key, 0), _gist(value)))

    def _note_arguments(self, frame: FrameType) -> None:
        """A list that is written out in the call has no name by which to look at it afterwards."""
        if not self._awaits_the_call or not relative(frame.f_code.co_filename):
            return
        if id(frame) in self._frames:  # A generator is resumed, and may have bound them anew.
            return
        self._frames[id(frame)] = frame
        count = frame.f_code.co_argcount + frame.f_code.co_kwonlyargcount
        for name in frame.f_code.co_varnames[:count]:
            if type(frame.f_locals.get(name)) in _MUTABLE:
                self._arguments.setdefault(f"its argument {name}", frame.f_locals[name])

    def _note_globals(self, frame: FrameType) -> None:
        names, module = frame.f_globals, frame.f_globals.get("__name__")
        for name in frame.f_code.co_names:
            if name[:1] != "_" and type(names.get(name)) in (*_MUTABLE, int, float, str, bool):
                self._globals.setdefault(f"{module}.{name}", (names, name, plain(names[name])))

    def _note_callers(self, frame: FrameType | None) -> None:
        """The calls that have led here can be made directly, if their arguments can be written."""
        while frame and frame.f_code.co_filename != EXAMPLE:
            if path := relative(frame.f_code.co_filename):
                self._calls.append((path, frame.f_globals.get("__name__", ""), call_in(frame)))
            frame = frame.f_back

    def state(self) -> dict[str, object]:
        """The call's arguments, and the public variables of a module that it has changed."""
        found = dict(self._arguments)
        for place, (names, name, earlier) in self._globals.items():
            found[place] = UNCHANGED if plain(names.get(name)) == earlier else names.get(name)
        return found

    def report(self) -> dict[str, Any]:
        return {
            "path": self._path,
            "later": list(self._later),
            "instructions": list(self._instructions),
            "locals": self._locals,
            "calls": self._calls,
        }


def _gist(value: Any) -> object:
    """As much of a value as can be had at once, and without running the project's code."""
    kind = type(value)
    if kind in _CONTAINERS:
        return len(value)
    return value if kind in _SCALARS else kind.__name__


def _attributes(frame: FrameType) -> dict[str, Any]:
    """Those of a method's `self`, read so that no `__getattr__` of the project's runs."""
    with contextlib.suppress(Exception):
        return dict(object.__getattribute__(frame.f_locals["self"], "__dict__"))
    return {}
