"""Collects the sandboxes and caches that nobody will come back for."""

import contextlib
import os
import shutil
import time
from pathlib import Path

from filelock import FileLock

from greenloop.workspace.storage import ORIGIN, cache_folder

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
