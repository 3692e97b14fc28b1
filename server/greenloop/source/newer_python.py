"""Puts the questions of `parser.py` to a project's Python, where that is newer than ours.

Python's syntax only grows, so the newest interpreter of the open workspaces serves them all.
"""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from greenloop.source import parser

Answer = TypeVar("Answer")
Python = tuple[tuple[int, int], Path]  # its version, and its program


class NewerPython:
    """Its process starts with the first question, and ends with its input, so also if we die."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self._known: dict[object, list[Python]] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def choose(self, workspace: object, pythons: Iterable[Python]) -> None:
        """These take the place of the interpreters that the workspace had."""
        self._known[workspace] = [each for each in pythons if each[0] > sys.version_info[:2]]
        self._known = {owner: newer for owner, newer in self._known.items() if newer}
        present = [each for newer in self._known.values() for each in newer if each[1].exists()]
        path = max(present)[1] if present else None
        if path != self.path:
            with self._lock:
                self._stop()
                self.path = path

    def ask(self, question: Callable[[Any], Answer], subject: object) -> Answer | None:
        """None if there is no newer Python, or if it cannot say either."""
        with self._lock:
            for _ in range(2 if self.path else 0):  # The process may have ended while it was idle.
                try:
                    process = self._process = self._process or self._start()
                    assert process.stdin is not None
                    assert process.stdout is not None
                    parser.send(process.stdin, (question.__name__, subject))
                    answer: Answer | None = parser.receive(process.stdout)
                    return answer
                except (OSError, EOFError, ValueError):
                    self._stop()
                except BaseException:  # The next question must not get this one's answer.
                    self._stop()
                    raise
        return None

    def _start(self) -> subprocess.Popen[bytes]:
        # With these flags it loads nothing of the project's, not even a `.pth` file.
        return subprocess.Popen(
            [str(self.path), "-I", "-S", parser.__file__],
            cwd=Path(parser.__file__).parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError), process:
                process.kill()


newer_python = NewerPython()
