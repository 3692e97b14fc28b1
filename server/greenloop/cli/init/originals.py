"""What a file was before `init`. Its text cannot say: no file, an empty one and `{}` end alike."""

import contextlib
import json
import re
from pathlib import Path

from pydantic import ValidationError

from greenloop.cli.init.settings_files import NAME, SettingsFile
from greenloop.core.edits import Change
from greenloop.core.errors import Conflict
from greenloop.workspace.merge import merge
from greenloop.workspace.places import data_folder
from greenloop.workspace.storage import workspace_key, write_atomically


def _record(folder: Path, path: str) -> Path:
    return data_folder() / "init" / f"{workspace_key(folder / path)}.json"


def remember(folder: Path, change: Change) -> None:
    if NAME.encode() in (change.before or b"") and recall(folder, change.path):
        return  # This only completes an earlier `init`, which saw the original.
    record = _record(folder, change.path)
    record.parent.mkdir(mode=0o700, exist_ok=True)  # Settings may hold the user's tokens.
    write_atomically(record, change.model_dump_json().encode())


def recall(folder: Path, path: str) -> Change | None:
    with contextlib.suppress(OSError, ValidationError):
        change = Change.model_validate_json(_record(folder, path).read_bytes())
        return change if change.path == path else None
    return None


def forget(folder: Path, path: str) -> None:
    _record(folder, path).unlink(missing_ok=True)


def as_it_was(file: SettingsFile, text: str, original: str) -> str:
    """An edited text without ours, and in the original's layout where the user has left that."""

    def round_trip(text: str) -> str:
        return file.without_ours(file.with_ours(text))

    plain = file.without_ours(text)
    if plain == text or file.without_ours(original) != original:
        return plain
    # A round trip shows what adding and removing do to the layout, and the merge takes that back.
    with contextlib.suppress(Conflict, ValueError):
        merged = _merged_by_words(round_trip(original), original, plain)
        if round_trip(merged) == round_trip(plain):  # A clean merge can still change the meaning.
            return merged
    return plain


def _merged_by_words(base: str, ours: str, theirs: str) -> str:
    """A whole file of settings may be one line."""
    sides = (re.findall(r"\w+|\s+|\W", text) for text in (base, ours, theirs))
    base, ours, theirs = ("".join(f"{json.dumps(word)}\n" for word in side) for side in sides)
    return "".join(map(json.loads, merge(base, ours, theirs, "").splitlines()))
