"""Carries a user's words to a run that is going, in this process or in another."""

import contextlib
import time
from pathlib import Path

from greenloop.core import events
from greenloop.core.state import Recorder
from greenloop.workspace.storage import write_atomically


class Inbox:
    def __init__(self, cache: Path, run_id: str) -> None:
        self._folder, self._run_id = cache / "words", run_id

    def put(self, words: str) -> Path:
        """The file is there until the run has taken them."""
        self._folder.mkdir(exist_ok=True)
        file = self._folder / f"{self._run_id}-{time.time_ns()}.txt"
        write_atomically(file, words.encode("utf-8", "replace"))
        return file

    def hand_to(self, recorder: Recorder) -> str:
        heard = []
        for file in sorted(self._folder.glob(f"{self._run_id}-*.txt")):
            with contextlib.suppress(FileNotFoundError):
                heard.append(file.read_text("utf-8"))
                file.unlink()
                recorder.emit(events.Steered(words=heard[-1]))
        return "\n".join(heard)
