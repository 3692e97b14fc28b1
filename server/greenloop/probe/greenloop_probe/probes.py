"""Compiles a few files with a probe on each chosen line, so that no tracing is needed.

A probe is a lookup in `HITS`. Only its first since the last test began calls any Python. This runs
in pytest's own process, and in each Python that its tests start.
"""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import SourceFileLoader

from greenloop_probe.redirect import relative

TYPE_CHECKING = False  # `typing` is slow to import, and this runs in every child process.
if TYPE_CHECKING:
    from typing import Any

PLAN = "GREENLOOP_PROBES"
LOG = "GREENLOOP_PROBES_LOG"  # The file to which other processes add their hits.
NAME = "__greenloop_hits__"
_ONLY_A_TREE, _FUTURE_FEATURES = 0x400, 0x1FE0000

# Bound now, because tests patch `os`.
_getpid, _open, _write, _close, _compile = os.getpid, os.open, os.write, os.close, compile


class Hits(dict):  # type: ignore[type-arg]
    """Each key is a path, a tab, and a line or a call."""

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


HITS = Hits()
_lines: dict[str, list[int]] = {}


def install_from_the_environment() -> None:
    try:
        with open(os.environ[PLAN]) as file:
            install(eval(file.read(), {})["lines"])  # It is our own, and `json` is slow to import.
    except OSError:  # The run is over, or this is another machine.
        return
    if sys.argv[0] and is_probed(sys.argv[0]):
        _trace_the_script()


def install(lines: dict[str, list[int]]) -> None:
    if hasattr(builtins, NAME):
        return
    _lines.update(lines)
    HITS.log = os.environ.get(LOG, "")
    setattr(builtins, NAME, HITS)
    builtins.compile = _compile_with_probes
    get_code = SourceFileLoader.get_code

    def get_probed_code(loader: SourceFileLoader, name: str) -> Any:
        """Bytecode on disk has no probes, and must get none."""
        path = loader.get_filename(name)
        if is_probed(path):
            return loader.source_to_code(loader.get_data(path), path)
        return get_code(loader, name)

    SourceFileLoader.get_code = get_probed_code  # type: ignore[method-assign, assignment]


def _path_of(file: Any) -> str | None:
    name = os.fsdecode(file)
    return None if name.startswith("<") else relative(os.path.abspath(name))


def is_probed(file: Any) -> bool:
    return bool(_lines) and _path_of(file) in _lines


def _compile_with_probes(
    source: Any,
    filename: Any,
    mode: str,
    flags: int = 0,
    dont_inherit: bool = False,
    *a: Any,
    **k: Any,
) -> Any:
    if not dont_inherit:  # Or it would inherit this module's features, and not its caller's.
        flags |= sys._getframe(1).f_code.co_flags & _FUTURE_FEATURES
    if mode == "exec" and not flags & _ONLY_A_TREE and is_probed(filename):
        from greenloop_probe.probing import add_probes

        path = _path_of(filename) or ""
        tree = _compile(source, filename, mode, flags | _ONLY_A_TREE, True)
        source = add_probes(tree, path, set(_lines[path]))
    return _compile(source, filename, mode, flags, True, *a, **k)


def _trace_the_script() -> None:
    """Python compiles the program that it is started on by itself."""
    import threading

    from greenloop_probe.tracing import line_tracer

    def on_call(path: str, frame: Any) -> None:
        code = frame.f_code
        place = "" if code.co_name != "<lambda>" else hash(code.co_code)
        HITS[f"{path}\t{code.co_firstlineno}:{code.co_name}:{place}"]

    tracer = line_tracer(_lines.__contains__, lambda path, line: HITS[f"{path}\t{line}"], on_call)
    threading.settrace(tracer)
    sys.settrace(tracer)
