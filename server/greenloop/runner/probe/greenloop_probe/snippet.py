"""Runs a snippet from stdin, or says what is installed, and prints the answer."""

from __future__ import annotations

import contextlib
import importlib.metadata
import inspect
import linecache
import os
import pkgutil
import platform
import sys
import traceback

_MOST_LINES = 150
_NAME = "<snippet>"


def run(code: str) -> None:
    linecache.cache[_NAME] = (len(code), None, code.splitlines(keepends=True), _NAME)
    try:
        exec(compile(code, _NAME, "exec"), {"__name__": "__main__"})
    except Exception as error:
        inner = error.__traceback__.tb_next if error.__traceback__ else None
        traceback.print_exception(type(error), error, inner)
        sys.exit(1)


def define(dotted_name: str) -> None:
    try:
        thing = inspect.unwrap(pkgutil.resolve_name(dotted_name))
    except Exception as error:
        print(f"{dotted_name} cannot be imported: {type(error).__name__}: {error}")
        return
    try:
        lines, first = inspect.getsourcelines(thing)
    except (OSError, TypeError):
        signature = ""
        with contextlib.suppress(TypeError, ValueError):
            signature = str(inspect.signature(thing))
        print(f"{dotted_name}{signature} has no Python source. It is {repr(thing)[:300]}.")
        print((inspect.getdoc(thing) or "")[:3000])
        return
    print(f"{dotted_name} is at {inspect.getsourcefile(thing)}:{max(first, 1)}")
    print("".join(line[:200] for line in lines[:_MOST_LINES]).rstrip())
    if len(lines) > _MOST_LINES:
        members = ", ".join(name for name in vars(thing) if not name.startswith("_"))
        print(f"[… {len(lines) - _MOST_LINES} more lines are cut …] {members}")


def packages(_: str) -> None:
    found = {
        f"{each.metadata['Name']} {each.version}" for each in importlib.metadata.distributions()
    }
    print(f"Python {platform.python_version()}", *sorted(found, key=str.lower), sep="\n")


def main() -> None:
    question, megabytes = sys.argv[1:]
    del sys.argv[1:]
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError):  # The user's own limit is lower.
            resource.setrlimit(resource.RLIMIT_DATA, (int(megabytes) * 2**20,) * 2)
    # A project that is not installed leaves it to pytest's settings to put this on the path.
    sys.path.append(os.path.abspath("src"))
    {"run": run, "define": define, "packages": packages}[question](sys.stdin.read())


if __name__ == "__main__":
    main()
