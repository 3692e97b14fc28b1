"""One spelling for each path, where the file system takes several."""

import os
import unicodedata
from pathlib import Path


def folded(name: str) -> str:
    """macOS tells names apart neither by their case nor by how their accents are encoded."""
    return unicodedata.normalize("NFD", name).casefold()


def folders_of(path: str) -> list[str]:
    """Those above a relative path, the outermost first."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def real_path(path: str | os.PathLike[str]) -> Path:
    """The absolute path, with no link in it, and each name as it is stored.

    On macOS, `Path.resolve` keeps the case that it was given. `code ~/shop` and `pip install -e
    ~/Shop` would then seem to name two projects. The probe has a `spelling.py` of its own.
    """
    resolved = Path(os.path.realpath(path))
    if os.name == "nt":  # There, resolving has spelled it already.
        return resolved
    real = Path(resolved.anchor)
    for name in resolved.parts[1:]:
        real /= _as_stored(real, name)
    return real


def _as_stored(folder: Path, name: str) -> str:
    if name.isascii() and not os.path.lexists(folder / name.swapcase()):
        return name
    try:
        names = os.listdir(folder)
    except OSError:
        return name
    if name in names or not os.path.lexists(folder / name):
        return name
    return next((each for each in names if folded(each) == folded(name)), name)
