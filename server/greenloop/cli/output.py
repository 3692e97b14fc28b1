"""Results on stdout, progress on stderr, colour only for a person. It imports no engine."""

import functools
import json
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from greenloop.core.words import headline, printable

if TYPE_CHECKING:  # It is slow to import, and a program that asks for JSON never needs it.
    from rich.console import Console
    from rich.status import Status
    from rich.text import Text

_COLOURS = dict.fromkeys(("verified", "passed", "planned", "answered"), "green")
_COLOURS |= dict.fromkeys(("unproven", "blocked"), "yellow")


class Output:
    def __init__(self, as_json: bool, escape: Callable[[str], str] = str) -> None:
        self._as_json, self._escape = as_json, escape
        for stream in (sys.stdout, sys.stderr):
            # Windows would give a pipe a code page, in which a diff may not apply.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")  # type: ignore[union-attr]
        self._is_silent = as_json and not sys.stderr.isatty()
        self._has_a_spinner = sys.stderr.isatty()
        self._may_colour = sys.stdout.isatty() or "FORCE_COLOR" in os.environ
        self._spinner: Status | None = None
        self._cost = ""

    @functools.cached_property
    def _out(self) -> "Console":
        return _console(stderr=False)

    @functools.cached_property
    def _err(self) -> "Console":
        return _console(stderr=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_spinner()

    def _stop_spinner(self) -> None:
        if self._spinner:
            self._spinner.stop()
            self._spinner = None

    def print(self, text: str, style: str = "") -> None:
        self._stop_spinner()
        text = self._escape(text)
        if self._may_colour and self._out.is_terminal:
            self._out.print(styled((printable(text), style)))
        else:
            print(printable(text), flush=True)

    def verdict(self, summary: dict[str, Any]) -> None:
        colour = _COLOURS.get(summary["outcome"], "red")
        self.print(f"{summary['outcome']}: {summary['summary']}", f"bold {colour}")

    def json(self, summary: dict[str, Any]) -> bool:
        if self._as_json:
            self._stop_spinner()
            print(json.dumps(summary), flush=True)
        return self._as_json

    def note(self, text: str, role: str = "") -> None:
        text = self._escape(text)
        if not self._is_silent:
            self._err.print(styled((f"[{role}] " if role else "", "dim"), printable(text)))

    def status(self, text: str) -> None:
        if self._has_a_spinner:
            room = max(self._err.width - len(self._cost) - 6, 20)
            line = styled(printable(headline(text, room)) + self._cost)
            if self._spinner is None:
                self._spinner = self._err.status(line)
                self._spinner.start()
            self._spinner.update(line)


def _console(stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, soft_wrap=True, highlight=False)


def styled(*parts: str | tuple[str, str]) -> "Text":
    """A part may come with its style. None is read as markup."""
    from rich.text import Text

    return Text.assemble(*parts)
