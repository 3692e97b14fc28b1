"""The files, tests and definitions that a goal could name."""

import functools
import re
from collections.abc import Callable, Sequence

from greenloop.workspace.secrets import is_secret
from greenloop.workspace.snapshot import Snapshot

_MOST = 8
_HEADER = re.compile(r"^([ \t]*)(?:async )?(def|class) (\w+)", re.MULTILINE)


def names_like(
    text: str, snapshot: Snapshot, tests: Sequence[str], is_ignored: Callable[[str], bool]
) -> list[dict[str, str]]:
    """To name an ignored file would show it to a model, so none is suggested."""
    files = [path for path in snapshot.files() if not (is_secret(path) or is_ignored(path))]
    found = [*((path, "file") for path in files), *((test, "test") for test in tests)]
    if text.replace(".", "").isidentifier():
        found += ((name, path) for path in files for name in _defined_in(snapshot.source(path)))

    def rank(entry: tuple[str, str]) -> tuple[bool, int, str]:
        name, detail = entry
        last = re.split("/|::" if detail in ("file", "test") else r"\.", name)[-1].lower()
        return not last.startswith(text.lower()), len(name), name

    matching = sorted({each for each in found if text.lower() in each[0].lower()}, key=rank)
    return [{"name": name, "detail": detail} for name, detail in matching[:_MOST]]


@functools.lru_cache(maxsize=20_000)  # Names are asked for at each keystroke.
def _defined_in(source: str) -> list[str]:
    """A method goes with its class. Parsing every file would make the first keystroke wait."""
    names, owner = [], ""
    for indent, keyword, name in _HEADER.findall(source):
        if not name.lower().startswith("test"):
            names.append(owner + name if indent else name)
        if not indent:
            owner = f"{name}." if keyword == "class" else ""
    return names
