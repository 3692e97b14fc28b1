"""Writes a patch to the user's files: all of it or none, and never over newer text."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Conflict, GreenloopError


def write_patch(root: Path, patch: Patch) -> None:
    """Both versions of every file are staged first, so a full disk stops us before any change."""
    staged: dict[str, tuple[Path | None, Path | None]] = {}
    temporaries: list[Path] = []
    folders: list[Path] = []
    written: list[Change] = []
    try:
        for change in patch.changes:
            confirm_unchanged(root, change)
            target = root / change.path
            for folder in reversed(target.parents):
                if not folder.exists():
                    folder.mkdir()
                    folders.append(folder)
            staged[change.path] = (
                _stage(target, change.before, change.was_executable, temporaries),
                _stage(target, change.after, change.executable, temporaries),
            )
        for change in patch.changes:
            confirm_unchanged(root, change)
            _put(staged[change.path][1], root / change.path)
            written.append(change)
    except BaseException as error:
        for change in written:
            _put(staged[change.path][0], root / change.path)
        if isinstance(error, OSError):
            raise GreenloopError(f"Could not write: {error}. No file was changed.") from None
        raise
    finally:
        for temporary in temporaries:
            temporary.unlink(missing_ok=True)
        for folder in reversed(folders):
            with contextlib.suppress(OSError):  # it holds a new file, so it stays
                folder.rmdir()
    for change in patch.changes:
        _tidy(root, change)


def confirm_unchanged(root: Path, change: Change) -> None:
    target = root / change.path
    if target.resolve() != target:
        raise Conflict(f"{change.path} has become a link. Nothing was changed.")
    if (target.read_bytes() if target.is_file() else None) != change.before:
        raise Conflict(f"{change.path} changed just now. Nothing was written; apply again.")
    if change.before is not None and not os.access(target, os.W_OK):
        raise GreenloopError(f"{change.path} is read-only. Make it writable and apply again.")


def _stage(target: Path, data: bytes | None, executable: bool, made: list[Path]) -> Path | None:
    if data is None:
        return None
    temporary = target.with_name(f".greenloop-{secrets.token_hex(6)}.tmp")
    made.append(temporary)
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
    return temporary


def _put(staged: Path | None, target: Path) -> None:
    if staged is None:
        target.unlink(missing_ok=True)
    else:
        staged.replace(target)


def _tidy(root: Path, change: Change) -> None:
    """Leaves the tree as the proof saw it: no stale bytecode, and no emptied package."""
    target = root / change.path
    with contextlib.suppress(OSError):
        if target.suffix == ".py" and (cache := target.parent / "__pycache__").is_dir():
            for compiled in cache.iterdir():
                if compiled.name.startswith(target.stem + ".") and compiled.suffix == ".pyc":
                    compiled.unlink()
            if change.after is None and not any(cache.iterdir()):
                cache.rmdir()
        while change.after is None and (target := target.parent) != root:
            target.rmdir()
