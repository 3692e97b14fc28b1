"""Spells a path as the server's `workspace/spelling.py` does, where macOS takes any case."""

from __future__ import annotations

import os

_listdir, _lstat = os.listdir, os.lstat  # A test may patch these.
_folders: dict[str, str] = {}


def real_path(path: str) -> str:
    real = os.path.realpath(path)
    return real if os.name == "nt" else _as_stored(real)


def _as_stored(path: str) -> str:
    folder, name = os.path.split(path)
    if not name:
        return path
    if folder not in _folders:
        _folders[folder] = _as_stored(folder)
    try:
        # Where case counts, this raises, and so spares us the listing.
        _lstat(os.path.join(folder, name.swapcase()) if name.isascii() else path)
        _lstat(path)
        names = _listdir(folder)
    except (OSError, ValueError):
        names = []
    if name not in names:
        name = next((each for each in names if _folded(each) == _folded(name)), name)
    return os.path.join(_folders[folder], name)


def _folded(name: str) -> str:
    if name.isascii():
        return name.lower()
    import unicodedata  # Few paths need it, and this module loads in every child process.

    return unicodedata.normalize("NFD", name).casefold()
