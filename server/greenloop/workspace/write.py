"""Writes a patch to the user's files: all of it or none, and never over newer text.

A write keeps a record outside the workspace, whose name tells how far it has come: `staging`
while both versions of every file are put beside it, `swapping` while the new ones are renamed
into place, then `done`. Whoever finds the record of a dead process takes a swap back. From the
first swap on, nothing needs space on the disk.
"""

import contextlib
import os
import secrets
import shutil
import sys
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.core.value import Value
from greenloop.core.words import some
from greenloop.workspace.storage import data_folder, workspace_key

_PHASES = ("staging", "swapping", "done")


class _Write(Value):
    token: str
    changes: tuple[Change, ...]
    folders: tuple[str, ...]  # those that it creates, outermost first

    def staged(self, root: Path, index: int, side: str) -> Path:
        name = f".greenloop-{self.token}_{index}_{side}.tmp"
        return (root / self.changes[index].path).with_name(name)


def _record(root: Path, phase: str) -> Path:
    return data_folder() / "writes" / f"{workspace_key(root)}.{phase}"


def write_patch(root: Path, patch: Patch) -> None:
    if not patch.changes:
        return
    try:
        _record(root, "lock").parent.mkdir(exist_ok=True)
        with FileLock(_record(root, "lock"), timeout=30):
            _settle(root)
            try:
                _write(root, patch)
            except BaseException:
                _settle(root)
                raise
            with contextlib.suppress(OSError):  # it is written; the next start can clear up
                _settle(root)
    except OSError as error:
        undone = not _record(root, "swapping").exists()
        state = "No file was changed." if undone else "The next start takes the rest back."
        raise GreenloopError(f"Could not write: {error}. {state}") from None


def recover(root: Path) -> str | None:
    """Makes the tree whole after a write that was killed, and says what that took."""
    if any(_record(root, phase).exists() for phase in _PHASES):
        with contextlib.suppress(Timeout), FileLock(_record(root, "lock"), blocking=False):
            return _settle(root)
    return None


def _write(root: Path, patch: Patch) -> None:
    for change in patch.changes:
        confirm_unchanged(root, change)
    parents = {parent for change in patch.changes for parent in Path(change.path).parents}
    folders = tuple(str(folder) for folder in sorted(parents) if not (root / folder).exists())
    write = _Write(token=secrets.token_hex(6), changes=patch.changes, folders=folders)
    with _record(root, "staging").open("wb") as file:
        file.write(write.model_dump_json().encode())
        file.flush()
        os.fsync(file.fileno())
    for folder in folders:
        (root / folder).mkdir()
    for index, change in enumerate(write.changes):
        target = root / change.path
        _stage(target, write.staged(root, index, "old"), change.before, change.was_executable)
        _stage(target, write.staged(root, index, "new"), change.after, change.executable)
    touched = {(root / change.path).parent for change in write.changes}
    _advance(root, "staging", "swapping", touched)
    for index, change in enumerate(write.changes):
        confirm_unchanged(root, change)
        _put(None if change.after is None else write.staged(root, index, "new"), root / change.path)
    _advance(root, "swapping", "done", touched)


def _advance(root: Path, phase: str, to: str, touched: set[Path]) -> None:
    for folder in touched:
        _flush(folder)
    _record(root, phase).replace(_record(root, to))
    _flush(_record(root, to).parent)


def _flush(folder: Path) -> None:
    with contextlib.suppress(OSError):  # not every system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":  # There, `fsync` leaves the bytes in the drive's cache.
                import fcntl

                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


def _settle(root: Path) -> str | None:
    """Ends the recorded write, if there is one. It can be killed and repeated at any point."""
    phase = next((each for each in _PHASES if _record(root, each).exists()), None)
    if phase is None:
        return None
    record, news = _record(root, phase), None
    try:
        write = _Write.model_validate_json(record.read_bytes())
    except ValidationError:
        if phase == "staging":  # cut short, so nothing had followed it
            record.unlink()
            return None
        aside = record.replace(record.with_suffix(f".damaged-{secrets.token_hex(3)}"))
        return f"A write was interrupted, and its record {aside} is damaged. Look over your files."
    if phase == "swapping":
        news = "A write was interrupted, and has been taken back. Apply the change again."
        if edited := _take_back(root, write):
            news += f" {some(edited)} may hold part of it, and stays as you have edited it since."
        record = record.replace(_record(root, "staging"))
    for index in range(len(write.changes)):
        for side in ("old", "new"):
            write.staged(root, index, side).unlink(missing_ok=True)
    if phase == "done":
        for change in write.changes:
            _tidy(root, change)
    for folder in reversed(write.folders):
        with contextlib.suppress(OSError):  # it holds a new file, so it stays
            (root / folder).rmdir()
    record.unlink()
    return news


def _take_back(root: Path, write: _Write) -> list[str]:
    """Returns the files that were swapped and then edited, which are left alone."""
    edited = []
    for index, change in enumerate(write.changes):
        target, old = root / change.path, write.staged(root, index, "old")
        if write.staged(root, index, "new").exists():
            continue  # its turn never came
        now = target.read_bytes() if target.is_file() else None
        if now == change.after and target.resolve() == target:
            if not old.exists():  # as after `git clean`
                _stage(target, old, change.before, change.was_executable)
            _put(None if change.before is None else old, target)
            _tidy_bytecode(target)
        elif now != change.before:
            edited.append(change.path)
    return edited


def confirm_unchanged(root: Path, change: Change) -> None:
    target = root / change.path
    if target.resolve() != target:
        raise Conflict(f"{change.path} has become a link. Nothing was changed.")
    if (target.read_bytes() if target.is_file() else None) != change.before:
        raise Conflict(f"{change.path} changed just now. Nothing was written; apply again.")
    if change.before is not None and not os.access(target, os.W_OK):
        raise GreenloopError(f"{change.path} is read-only. Make it writable and apply again.")


def _stage(target: Path, temporary: Path, data: bytes | None, executable: bool) -> None:
    if data is None:
        return
    with temporary.open("xb") as file:
        if target.exists():
            shutil.copymode(target, temporary)
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(temporary, target.stat().st_uid, target.stat().st_gid)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    mode = temporary.stat().st_mode
    if os.name != "nt" and executable != bool(mode & 0o100):
        temporary.chmod(mode | (mode & 0o444) >> 2 if executable else mode & ~0o111)


def _put(staged: Path | None, target: Path) -> None:
    if staged is None:
        target.unlink(missing_ok=True)
    else:
        staged.replace(target)


def _tidy(root: Path, change: Change) -> None:
    """Leaves the tree as the proof saw it: no stale bytecode, and no emptied package."""
    target = root / change.path
    _tidy_bytecode(target)
    with contextlib.suppress(OSError):
        while change.after is None and (target := target.parent) != root:
            target.rmdir()


def _tidy_bytecode(target: Path) -> None:
    with contextlib.suppress(OSError):
        cache = target.parent / "__pycache__"
        if target.suffix == ".py" and cache.is_dir():
            for compiled in cache.iterdir():
                if compiled.name.startswith(target.stem + ".") and compiled.suffix == ".pyc":
                    compiled.unlink()
            if not target.exists():
                cache.rmdir()
