"""How greenloop writes its own files, and when it removes them."""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from greenloop.workspace.links import is_a_link, is_a_real_folder
from greenloop.workspace.places import cache_folder, private_folder

_PAUSES = (0.01, 0.05, 0.2, 0.5, 1)
ORIGIN = "origin"  # a file in each workspace's cache, with the workspace's path


def workspace_key(root: Path) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:12]


def workspace_cache(root: Path) -> Path:
    folder = private_folder(cache_folder() / workspace_key(root))
    if not (folder / ORIGIN).exists():
        write_atomically(folder / ORIGIN, os.fsencode(root))
    return folder


def _with_retries(action: Callable[[], object]) -> None:
    """Windows moves no file that is open, and a virus scanner opens each new one for a moment."""
    for pause in _PAUSES if os.name == "nt" else ():
        try:
            action()
            return
        except PermissionError:
            time.sleep(pause)
    action()


def remove(path: Path) -> None:
    """A file, a link or a whole folder, if it is there. No link is followed."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return
    if is_a_real_folder(status):
        shutil.rmtree(path, ignore_errors=True)
        if os.name == "nt" and path.exists():  # It holds read-only files, as git's objects are.
            for name in os.listdir(path):
                remove(path / name)
            _with_retries(path.rmdir)
        return
    if os.name == "nt" and not is_a_link(status):
        path.chmod(stat.S_IWRITE)
    _with_retries(lambda: path.unlink(missing_ok=True))


def write_atomically(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        temporary.write_bytes(data)
        _with_retries(lambda: temporary.replace(path))
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def save_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps(value).encode())


def load_json(path: Path) -> dict[str, Any]:
    """A cached object. One that is missing or damaged is empty, and so gets rebuilt."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


UNUSED_SECONDS = 7 * 86400
_EVERY_SECONDS = 86400


def sweep() -> None:
    """At most once a day. A sandbox that a live process holds is never touched."""
    stamp = cache_folder() / "swept"
    with contextlib.suppress(OSError):
        if stamp.exists() and _age(stamp) < _EVERY_SECONDS:
            return
        stamp.touch()
        for origin in list(cache_folder().glob(f"*/{ORIGIN}")):
            with contextlib.suppress(OSError):
                _sweep_workspace(origin.parent, os.path.isdir(origin.read_bytes()))


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _sweep_workspace(cache: Path, exists: bool) -> None:
    held = False
    for lock in list(cache.glob("*/lock")):
        unused = _age(lock.parent) > UNUSED_SECONDS
        try:
            with FileLock(lock, blocking=False):
                if unused or not exists:
                    (lock.parent / "manifest.json").unlink(missing_ok=True)
                    shutil.rmtree(lock.parent / "tree", ignore_errors=True)
        except TimeoutError:
            held = True
    if not exists and not held:
        shutil.rmtree(cache, ignore_errors=True)
