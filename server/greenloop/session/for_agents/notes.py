"""What is remembered of one conversation with an agent. Each hook event is a new process."""

import contextlib
import hashlib
import time
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from greenloop.core.value import Value
from greenloop.session.moments import Moment
from greenloop.session.root import find_root
from greenloop.workspace.blobs import Blobs
from greenloop.workspace.spelling import real_path
from greenloop.workspace.storage import (
    UNUSED_SECONDS,
    cache_folder,
    load_json,
    save_json,
    workspace_key,
)


class Note(Value):
    began: Moment
    base: Moment  # The agent answers for what has changed since. The human knows of the rest.
    # Unless it is at work, whatever changes before the next prompt is the user's.
    stage: Literal["started", "at_work", "let_go"] = "at_work"
    refusals: int = 0
    failing: tuple[str, ...] = ()  # It has been told of these failures, or they are old.
    raised: tuple[str, ...] = ()  # What it hears only once: consents' ids, and functions.


def note_file(root: Path, conversation: str) -> Path:
    name = hashlib.sha256(ascii(conversation).encode()).hexdigest()[:16]
    return cache_folder() / workspace_key(root) / "notes" / f"{name}.json"


def workspace_of(folder: Path, conversation: str) -> Path:
    """An agent that has changed to a subproject's folder still works where it began."""
    folder = real_path(folder)
    for each in (folder, *folder.parents):
        if note_file(each, conversation).exists():
            return each
        if (each / ".git").exists():
            break
    return find_root(folder)


def read_note(file: Path) -> Note | None:
    try:
        return Note.model_validate(load_json(file))
    except ValidationError:
        return None


def write_note(file: Path, note: Note, blobs: Blobs) -> None:
    blobs.hold(file.stem, note.began.digests | note.base.digests)
    save_json(file, note.model_dump())
    for other in file.parent.glob("*.json"):
        with contextlib.suppress(OSError):
            if other.stat().st_mtime < time.time() - UNUSED_SECONDS:
                other.unlink()
                other.with_suffix(".lock").unlink()


def earliest_start(root: Path, active_since: float) -> Moment | None:
    """An MCP server is not told whose it is. The earliest start leaves out nobody's changes."""
    starts = []
    for file in note_file(root, "").parent.glob("*.json"):
        with contextlib.suppress(OSError):
            if file.stat().st_mtime >= active_since and (note := read_note(file)):
                starts.append(note.began)
    return min(starts, key=lambda moment: moment.time, default=None)
