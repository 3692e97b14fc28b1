"""What is remembered of one conversation with an agent. It outlasts the daemon."""

import contextlib
import hashlib
import time
from pathlib import Path
from typing import Literal, TypeVar

from filelock import AsyncFileLock
from pydantic import ValidationError

from greenloop.core.value import Value
from greenloop.session.moments import Moment, Versions
from greenloop.workspace.blobs import Blobs
from greenloop.workspace.places import cache_folder
from greenloop.workspace.storage import UNUSED_SECONDS, load_json, save_json, workspace_key


class Note(Value):
    """About one work tree."""

    began: Moment
    base: Moment  # The agent answers for what has changed since. The human knows of the rest.
    # Unless it is at work, whatever changes before the next prompt is the user's.
    stage: Literal["started", "at_work", "let_go"] = "at_work"
    owner: str = ""  # The subagent that came here first, if one did.
    has_edits: bool = False  # The files were seen to change while the agent was here.
    owed: Versions = {}  # It was let go with these, before they had been judged.
    late_news: str = ""  # How that has ended since.
    refusals: int = 0
    failing: tuple[str, ...] = ()  # It has been told of these failures, or they are old.
    raised: tuple[str, ...] = ()  # What it hears only once: consents' ids, and files.


class Trail(Value):
    """The work trees in which the agent has been. The one where it is now comes last."""

    roots: tuple[str, ...] = ()
    since: float  # Its turn began then,
    known: tuple[str, ...] = ()  # and these commits were very new.
    processes: tuple[int, ...] = ()  # The agent's own is among these.


_Stored = TypeVar("_Stored", Note, Trail)


def _file_name(conversation: str) -> str:
    return f"{hashlib.sha256(ascii(conversation).encode()).hexdigest()[:16]}.json"


def note_file(root: Path, conversation: str) -> Path:
    return cache_folder() / workspace_key(root) / "notes" / _file_name(conversation)


def trail_file(conversation: str) -> Path:
    return cache_folder() / "trails" / _file_name(conversation)


def locked(file: Path) -> AsyncFileLock:
    """An agent may make several edits at once. Their hooks take turns."""
    file.parent.mkdir(parents=True, exist_ok=True)
    return AsyncFileLock(file.with_suffix(".lock"))


def read(kind: type[_Stored], file: Path) -> _Stored | None:
    try:
        return kind.model_validate(load_json(file))
    except ValidationError:
        return None


def write_note(file: Path, note: Note, blobs: Blobs) -> None:
    owed = {each[0] for each in note.owed.values() if each}
    blobs.hold(file.stem, note.began.digests | note.base.digests | owed)
    write(file, note)


def write(file: Path, value: Note | Trail) -> None:
    save_json(file, value.model_dump())
    for written_at, other in _latest_first(file.parent):
        if written_at < time.time() - UNUSED_SECONDS:
            with contextlib.suppress(OSError):
                other.unlink()
                other.with_suffix(".lock").unlink()


def _latest_first(folder: Path) -> list[tuple[float, Path]]:
    files = []
    for file in folder.glob("*.json"):
        with contextlib.suppress(OSError):
            files.append((file.stat().st_mtime, file))
    return sorted(files, reverse=True)


def latest_trail_of(process: int, active_since: float) -> Trail | None:
    """An MCP server is not told whose it is. But the agent that starts it also starts the hooks."""
    files = _latest_first(trail_file("").parent)
    trails = (read(Trail, file) for written_at, file in files if written_at >= active_since)
    return next((each for each in trails if each and process in each.processes), None)


def earliest_start(root: Path, active_since: float) -> Moment | None:
    """Of all agents in this tree, so that it leaves out nobody's changes."""
    files = _latest_first(note_file(root, "").parent)
    notes = (read(Note, file) for written_at, file in files if written_at >= active_since)
    return min((each.began for each in notes if each), key=lambda each: each.time, default=None)
