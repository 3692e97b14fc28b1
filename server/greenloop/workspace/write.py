"""Writes a patch to the user's files: all of it or none, and never over newer text.

A write keeps a record outside the workspace, whose name tells how far it has come: `staging`
while both versions of every file are put beside it, `swapping` while the new ones are renamed
into place, then `done`. Whoever finds the record of a dead process takes a swap back. From the
first swap on, nothing needs space on the disk.

A patch is `measured` first, so that its reverse gives back modes and folders as well as bytes.
"""

import contextlib
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Set
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.core.value import Value
from greenloop.core.words import some
from greenloop.workspace.places import data_folder
from greenloop.workspace.storage import workspace_key

_PHASES = ("staging", "swapping", "done")
_USUAL_MODES = (0o644, 0o755)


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
                _write(root, measured(root, patch))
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


def measured(root: Path, patch: Patch) -> Patch:
    """The patch with the modes that its files have now, and the folders that it makes or empties.

    The reverse of a measured change keeps its folders, so an undo removes no other.
    """
    removed = {root / change.path for change in patch.changes if change.after is None}
    filled = {up for c in patch.changes if c.after is not None for up in Path(c.path).parents}
    emptied = {up for c in patch.changes if c.after is None for up in Path(c.path).parents[:-1]}
    for folder in sorted(emptied - filled, reverse=True):
        if _holds_only(root / folder, removed):
            removed.add(root / folder)
    # A private file must not become readable to others by being moved.
    moved = {c.before: _mode_of(root / c.path) for c in patch.changes if c.after is None}

    def measure(change: Change) -> Change:
        update: dict[str, object] = {"was_mode": _mode_of(root / change.path)}
        if change.folders is None:
            above = [(up, _mode_of(root / up)) for up in Path(change.path).parents[:-1]]
            update["folders"] = tuple(
                (up.as_posix(), mode) for up, mode in above if mode is None or root / up in removed
            )
            if change.before is None and change.after:
                mode = moved.get(change.after)
                update["mode"] = None if mode in _USUAL_MODES else mode
        return change.model_copy(update=update)

    return patch.model_copy(update={"changes": tuple(map(measure, patch.changes))})


def set_modes_and_folders(root: Path, changes: Iterable[Change]) -> None:
    """Completes changes that an editor has made, since an editor sees to the text alone."""
    for change in changes:
        target = root / change.path
        if target.resolve() != target:
            continue
        _tidy(root, change)
        with contextlib.suppress(OSError):  # The file may be in a buffer only.
            if change.sets_mode or change.before is None:
                _set_mode(target, _mode_after(change, target.stat().st_mode))
            if change.before is None:
                for folder, mode in change.folders or ():
                    if mode is not None:
                        _set_mode(root / folder, mode)


def _write(root: Path, patch: Patch) -> None:
    for change in patch.changes:
        confirm_unchanged(root, change)
    parents = {parent for change in patch.changes for parent in Path(change.path).parents}
    folders = tuple(up.as_posix() for up in sorted(parents) if not (root / up).exists())
    write = _Write(token=secrets.token_hex(6), changes=patch.changes, folders=folders)
    with _record(root, "staging").open("wb") as file:
        file.write(write.model_dump_json().encode())
        file.flush()
        os.fsync(file.fileno())
    modes = dict(folder for change in patch.changes for folder in change.folders or ())
    for folder in folders:
        (root / folder).mkdir()
        if (mode := modes.get(folder)) is not None:
            _set_mode(root / folder, mode)
    for index, change in enumerate(write.changes):
        _stage(root / change.path, write.staged(root, index, "old"), change.reverse())
        _stage(root / change.path, write.staged(root, index, "new"), change)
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
                _stage(target, old, change.reverse())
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


def _stage(target: Path, temporary: Path, change: Change) -> None:
    if change.after is None:
        return
    with temporary.open("xb") as file:
        like = (target if target.exists() else temporary).stat()
        if hasattr(os, "chown"):
            with contextlib.suppress(OSError):
                os.chown(temporary, like.st_uid, like.st_gid)
        # Once before the bytes, which may be private, and once after: a write clears set-user-ID.
        mode = _mode_after(change, like.st_mode)
        _set_mode(temporary, mode)
        file.write(change.after)
        file.flush()
        _set_mode(temporary, mode)
        os.fsync(file.fileno())


def _mode_of(path: Path) -> int | None:
    try:
        return stat.S_IMODE(path.stat().st_mode)
    except OSError:
        return None


def _set_mode(path: Path, mode: int) -> None:
    if _mode_of(path) != mode:  # Some file systems have no modes, and refuse any change.
        path.chmod(mode)


def _mode_after(change: Change, mode: int) -> int:
    """`mode` is the file's, or that of any new one. What the user has made of it since stays."""
    mode, known = stat.S_IMODE(mode), change.mode
    if known is not None:
        only_we_changed_it = change.sets_mode and not (known ^ mode) & ~0o111
        mode = known if change.before is None or only_we_changed_it else mode
    if os.name == "nt" or change.executable == bool(mode & 0o100):
        return mode
    return mode | (mode & 0o444) >> 2 if change.executable else mode & ~0o111


def _put(staged: Path | None, target: Path) -> None:
    if staged is None:
        target.unlink(missing_ok=True)
    else:
        staged.replace(target)


def _tidy(root: Path, change: Change) -> None:
    """Leaves the tree as the proof saw it: no stale bytecode, and no emptied package."""
    _tidy_bytecode(root / change.path)
    for name, _ in (change.folders or ()) if change.after is None else ():
        folder = root / name
        if folder.resolve() == folder and _holds_only(folder, frozenset()):
            with contextlib.suppress(OSError):
                if (cache := folder / "__pycache__").exists():
                    for compiled in _bytecode_in(cache):
                        compiled.unlink()
                    cache.rmdir()
                folder.rmdir()


def _holds_only(folder: Path, paths: Set[Path]) -> bool:
    """Python's cache of bytecode does not count."""
    try:
        return all(
            each in paths
            or (each.name == "__pycache__" and {*each.iterdir()} == {*_bytecode_in(each)})
            for each in folder.iterdir()
        )
    except OSError:
        return False


def _bytecode_in(cache: Path) -> list[Path]:
    return [] if cache.is_symlink() else [each for each in cache.iterdir() if each.suffix == ".pyc"]


def _tidy_bytecode(target: Path) -> None:
    with contextlib.suppress(OSError):
        cache = target.parent / "__pycache__"
        if target.suffix == ".py":
            for compiled in _bytecode_in(cache):
                if compiled.name.startswith(target.stem + "."):
                    compiled.unlink()
            if not target.exists():
                cache.rmdir()
