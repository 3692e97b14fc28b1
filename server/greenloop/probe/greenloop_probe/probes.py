"""Compiles the project's files with probes in them, so that no tracing is needed.

A probe is a lookup in `HITS`, at the start of a function or before a chosen line. Only its first
since the last test began calls any Python. This runs in pytest's own process, and in each Python
that its tests start.
"""

from __future__ import annotations

import builtins
import importlib.util
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader

from greenloop_probe.redirect import relative

TYPE_CHECKING = False  # `typing` is slow to import, and this runs in every child process.
if TYPE_CHECKING:
    from typing import Any

PLAN = "GREENLOOP_PROBES"  # The file that says where the probes go.
LOG = "GREENLOOP_PROBES_LOG"  # The file to which other processes add their hits.
NAME = "__greenloop_hits__"
_ONLY_A_TREE, _FUTURE_FEATURES = 0x400, 0x1FE0000
_REWRITER = "_pytest.assertion.rewrite"

# Bound now, because tests patch `os`.
_getpid, _open, _write, _close, _compile = os.getpid, os.open, os.write, os.close, compile


class Hits(dict):  # type: ignore[type-arg]
    """A key is a function, as `path::name`; or a path, a tab, and a chosen line or call."""

    log = ""
    reader = 0  # The process that reads this mapping itself.

    def __missing__(self, key: str) -> None:
        self[key] = None
        if self.log and _getpid() != self.reader:
            try:  # It is written at once, since a child may be killed at any moment.
                descriptor = _open(self.log, os.O_WRONLY | os.O_APPEND)
            except OSError:
                return
            _write(descriptor, f"{key}\n".encode("utf-8", "surrogateescape"))
            _close(descriptor)

    def entered(self, function: str, arguments: dict[str, object]) -> None:
        """Whoever records effects replaces this method and the next."""

    def returned(self, value: object) -> object:
        return value


HITS = Hits()
plan: dict[str, Any] = {"footprints": False, "lines": {}, "reads": []}
# These would store code with probes where a plain run later finds it.
_writers_of_bytecode = {"py_compile", _REWRITER}


def install_from_the_environment() -> None:
    try:
        with open(os.environ[PLAN]) as file:
            install(eval(file.read(), {}))  # It is our own, and `json` is slow to import.
    except OSError:  # The run is over, or this is another machine.
        return
    if path := _probed_path(sys.argv[0]):
        _watch_the_script(path)


def install(new_plan: dict[str, Any]) -> None:
    plan.update(new_plan)
    if hasattr(builtins, NAME):
        return
    HITS.log = os.environ.get(LOG, "")
    setattr(builtins, NAME, HITS)
    builtins.compile = _compile_with_probes
    get_code = SourceFileLoader.get_code

    def get_probed_code(loader: SourceFileLoader, name: str) -> Any:
        file = loader.get_filename(name)
        return _load(loader, file) if _probed_path(file) else get_code(loader, name)

    SourceFileLoader.get_code = get_probed_code  # type: ignore[method-assign, assignment]


def _probed_path(file: Any) -> str | None:
    """The workspace's name for this file, if it gets any probe."""
    name = os.fsdecode(file)
    path = None if name.startswith("<") else relative(os.path.abspath(name))
    if path in plan["lines"] or (path and plan["footprints"] and path.endswith(".py")):
        return path
    return None


def _load(loader: Any, file: str) -> Any:
    """Code with probes has bytecode files of its own. Chosen lines differ from run to run."""
    source = loader.get_data(file)
    if type(loader) is not SourceFileLoader or _probed_path(file) in plan["lines"]:
        return loader.source_to_code(source, file)
    cache = importlib.util.cache_from_source(file, optimization=f"probed{sys.flags.optimize}")
    stamp = importlib.util.source_hash(source + os.fsencode(file))
    try:
        cached = loader.get_data(cache)
    except OSError:
        cached = b""
    if cached.startswith(stamp):
        return marshal.loads(cached[len(stamp) :])
    code = loader.source_to_code(source, file)
    loader.set_data(cache, stamp + marshal.dumps(code))
    return code


def keep_rewritten_bytecode_apart() -> None:
    """The same, for the modules whose assertions pytest rewrites."""
    rewriter: Any = sys.modules[_REWRITER]
    read, write = rewriter._read_pyc, rewriter._write_pyc

    def cache_for(file: Any, usual: Any) -> Any:
        path = _probed_path(file)
        if path is None:
            return usual
        return None if path in plan["lines"] else usual.with_suffix(".probed.pyc")

    def read_own(file: Any, usual: Any, *rest: Any) -> Any:
        cache = cache_for(file, usual)
        return read(file, cache, *rest) if cache else None

    def write_own(state: Any, code: Any, status: Any, usual: Any) -> Any:
        cache = cache_for(code.co_filename, usual)
        return write(state, code, status, cache) if cache else None

    rewriter._read_pyc, rewriter._write_pyc = read_own, write_own
    _writers_of_bytecode.discard(_REWRITER)


def _compile_with_probes(
    source: Any,
    filename: Any,
    mode: str,
    flags: int = 0,
    dont_inherit: bool = False,
    *a: Any,
    **k: Any,
) -> Any:
    caller = sys._getframe(1)
    if not dont_inherit:  # Or it would inherit this module's features, and not its caller's.
        flags |= caller.f_code.co_flags & _FUTURE_FEATURES
    path = _probed_path(filename) if mode == "exec" and not flags & _ONLY_A_TREE else None
    if path and _module_behind(caller) not in _writers_of_bytecode:
        from greenloop_probe import probing

        source = _compile(source, filename, mode, flags | _ONLY_A_TREE, True)
        if path in plan["lines"]:
            probing.probe_lines(source, path, set(plan["lines"][path]))
        if path in plan.get("calls", ()):
            probing.probe_calls(source, {int(n): name for n, name in plan["calls"][path].items()})
        if plan["footprints"]:
            probing.probe_functions(source, path)
    return _compile(source, filename, mode, flags, True, *a, **k)


def _module_behind(frame: Any) -> object:
    """The module that has asked for this, through the import system or by itself."""
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame.f_globals.get("__name__")


def _watch_the_script(path: str) -> None:
    """Python compiles the program that it is started on by itself, so that has to be traced."""
    import threading

    def on_line(frame: Any, event: str, argument: object) -> Any:
        if event == "line":
            HITS[f"{path}\t{frame.f_lineno}"]
        return on_line

    def on_call(frame: Any, event: str, argument: object) -> Any:
        code = frame.f_code
        if _probed_path(code.co_filename) != path:
            return None
        mark = hash(code.co_code) if code.co_name == "<lambda>" else ""
        HITS[f"{path}\t{code.co_firstlineno}:{code.co_name}:{mark}"]
        return on_line

    if plan["footprints"]:
        HITS[f"{path}::<module>"]
    if path in plan["lines"]:
        threading.settrace(on_call)
        sys.settrace(on_call)
