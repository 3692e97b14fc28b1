"""Runs one example, which is a few statements and then a call, and reports what the call did."""

from __future__ import annotations

import ast
import contextlib
import copy
import inspect
import io
import opcode
import os
import random
import signal
import sys
import time
import traceback
import unittest
import warnings
from types import CodeType
from typing import Any, NamedTuple

from greenloop_probe.literals import literal
from greenloop_probe.observation import (
    RESULT,
    describe,
    finish,
    is_the_projects,
    public_name,
    scrubbed,
)
from greenloop_probe.paths import EXAMPLE, PathTracer
from greenloop_probe.redirect import relative
from greenloop_probe.savepoints import rolled_back

_clock = time.perf_counter
_RAISE = opcode.opmap["RAISE_VARARGS"]
_MOST_MEMORY, _LARGEST_FILE = 1 << 30, 64 << 20
# Confinement cannot hide a socket that lies among the user's files, and a child could find one too.
REACHING_OUT = {
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), "connects"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"), "spawns"),
    **dict.fromkeys(("os.spawn", "os.fork", "os.forkpty"), "spawns"),
}
_running: Evaluation | None = None


class Surroundings(NamedTuple):
    names: dict[str, Any]  # Those of the test's module.
    fixtures: dict[str, Any]
    instance: Any
    connections: list[Any]


class _TooSlow(BaseException):
    pass


def limit_resources() -> None:
    """For the fork in which examples run."""
    import resource

    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
        most = int(sizes.read().split()[0]) * resource.getpagesize() + _MOST_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
    signal.signal(signal.SIGALRM, lambda *_: _running.interrupt() if _running else None)
    sys.addaudithook(lambda event, values: _running.audit(event, values) if _running else None)


class Evaluation:
    def __init__(self, source: str, request: dict[str, Any]) -> None:
        self._source, self._request = source, request
        self._tracer = PathTracer(request["focus"], request["branching"], request["explains"])
        self._namespace = self._tracer.namespace
        self._used: set[str] = set()
        self._output = io.StringIO()
        self._written: list[str] = []
        self._has_begun = False
        self._facts: dict[str, str] = {}
        self._report: dict[str, Any] = {"status": "invalid"}
        self._verdict = ""  # It stands even if the example catches what we raise.

    def interrupt(self) -> None:
        self._verdict = self._verdict or "slow"
        raise _TooSlow

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in REACHING_OUT:
            self._verdict = REACHING_OUT[event]
            raise PermissionError(f"An invented call may not use {event}.")
        is_a_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_a_write and isinstance(arguments[0], str) and "__pycache__" not in arguments[0]:
            self._written.append(os.path.abspath(arguments[0]))

    def run(self, surroundings: Surroundings, seed: int) -> dict[str, Any]:
        global _running
        began, streams = _clock(), (sys.stdout, sys.stderr)
        sys.stdout = sys.stderr = self._output
        random.seed(seed)
        try:
            with rolled_back(surroundings.connections):
                _running = self
                signal.setitimer(signal.ITIMER_REAL, self._request["seconds_each"], 0.02)
                try:
                    self._run_among(surroundings)
                finally:
                    _running = None
        except BaseException:
            self._report["status"] = "invalid"
        finally:
            _running = None
            signal.setitimer(signal.ITIMER_REAL, 0)
            sys.settrace(None)
            sys.stdout, sys.stderr = streams
        status = self._verdict or self._report["status"]
        found = {"status": status, "facts": self._facts, "seconds": _clock() - began}
        return {**self._report, **self._tracer.report(), **found}

    def _run_among(self, surroundings: Surroundings) -> None:
        with warnings.catch_warnings(record=True) as warned, contextlib.ExitStack() as cleanups:
            warnings.simplefilter("always")
            code = _compiled(self._source)
            self._used = _names_in(code)
            fixtures = {n: _own(v) for n, v in surroundings.fixtures.items() if n in self._used}
            if surroundings.instance is not None:
                fixtures["self"] = _set_up(surroundings.instance, cleanups)
            hooks = {"__begin__": self._begin, "__see__": self._see}
            self._namespace.update({**surroundings.names, **fixtures, **hooks})
            del warned[:]
            self._execute(code)
            own = (n for n in sorted(self._used) if n not in surroundings.names and n not in hooks)
            state = {name: self._namespace[name] for name in own if name in self._namespace}
            self._facts.update(describe({**state, **self._tracer.state()}))
            said = {f"{w.category.__name__}: {w.message}" for w in warned if not w.source}
            self._note_effects(sorted(said))

    def _execute(self, code: CodeType) -> None:
        sys.settrace(self._tracer.on_call)
        try:
            running = eval(code, self._namespace)
            if code.co_flags & inspect.CO_COROUTINE:
                finish(running)
        except (Exception, SystemExit) as error:
            sys.settrace(None)
            if self._has_begun and not self._facts:
                self._note_exception(error)
        finally:
            sys.settrace(None)

    def _begin(self) -> None:
        self._has_begun, self._written = True, []
        self._output.truncate(0)
        self._output.seek(0)
        self._tracer.begin()
        if self._request["explains"]:
            names = self._used & self._namespace.keys()
            texts = {name: literal(self._namespace[name]) for name in names}
            self._report["literals"] = {name: text for name, text in texts.items() if text}
            self._report["classes"] = {
                name: [each.__name__ for each in type(self._namespace[name]).__mro__]
                for name in names - {"self"}
                if is_the_projects(type(self._namespace[name]))
            }

    def _see(self, value: object) -> None:
        self._facts = describe({RESULT: finish(value)})
        self._report["status"] = "returned"

    def _note_exception(self, error: BaseException) -> None:
        codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
        is_a_bad_call = isinstance(error, (NameError, ImportError, TypeError))
        if is_a_bad_call and codes[-1].co_filename == EXAMPLE:
            return
        if isinstance(error, (RecursionError, MemoryError)):
            return
        last: Any = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        is_deliberate = bool(relative(codes[-1].co_filename))
        is_deliberate &= codes[-1].co_code[last.tb_lasti] == _RAISE
        paths = [path for code in codes if (path := relative(code.co_filename))]
        self._report.update(status="raised", is_deliberate=is_deliberate)
        self._report["raised_in"] = paths[-1] if paths else ""
        self._facts = {RESULT: f"raises {public_name(type(error))}"}
        if is_deliberate:  # Python's own messages name variables, which are no behaviour.
            self._facts["its message"] = scrubbed(repr(str(error)))

    def _note_effects(self, warned: list[str]) -> None:
        self._facts["its output"] = scrubbed(repr(self._output.getvalue()))
        self._facts["its warnings"] = scrubbed(repr(warned))
        for file in list(dict.fromkeys(self._written))[:5]:
            if os.path.isfile(file):
                with contextlib.suppress(OSError), open(file, "rb") as written:
                    self._facts[scrubbed(f"the file {file}")] = scrubbed(repr(written.read(9999)))


def _compiled(source: str) -> CodeType:
    setup, _, last = source.rpartition("\n")
    call = last.lstrip()
    indent = last[: len(last) - len(call)]

    def ending_with(statements: str) -> CodeType:
        program = f"{setup}\n{indent}__begin__(); {statements}"
        code: CodeType = compile(program, EXAMPLE, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
        return code

    try:
        return ending_with(f"__see__(({call}))")
    except SyntaxError:  # It is a statement, such as `del table[key]`.
        return ending_with(f"{call}; __see__(None)")


def _names_in(code: CodeType) -> set[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*map(_names_in, inner))


def _own(fixture: object) -> object:
    """Many examples share one fork, so each gets a copy of what it might change, if it can."""
    if is_the_projects(type(fixture)) or type(fixture) in (list, dict, set):
        with contextlib.suppress(Exception):
            return copy.deepcopy(fixture)
    return fixture


def _set_up(instance: Any, cleanups: contextlib.ExitStack) -> object:
    if isinstance(instance, unittest.TestCase):
        cleanups.enter_context(contextlib.suppress(Exception))
        cleanups.callback(instance.doCleanups)
        instance.setUp()
        cleanups.callback(instance.tearDown)
    return instance
