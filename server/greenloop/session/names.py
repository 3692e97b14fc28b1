"""The files, tests and definitions that a goal could name."""

import functools
import re
from collections.abc import Callable, Sequence

from greenloop.workspace.secrets import is_secret
from greenloop.workspace.snapshot import Snapshot

_MOST = 8
_HEADER = re.compile(r"^[ \t]*(?:async )?(?:def|class) (?![Tt]est)(\w+)", re.MULTILINE)


def names_like(
    text: str, snapshot: Snapshot, tests: Sequence[str], is_ignored: Callable[[str], bool]
) -> list[dict[str, str]]:
    """To name an ignored file would show it to a model, so none is suggested."""
    files = [path for path in snapshot.files() if not (is_secret(path) or is_ignored(path))]
    found = dict.fromkeys(files, "file") | dict.fromkeys(tests, "test")
    if text.isidentifier():
        for path in files:
            found |= dict.fromkeys(_defined_in(snapshot.source(path)), path)

    def rank(name: str) -> tuple[bool, int, str]:
        last = re.split("/|::", name)[-1].lower()
        return not last.startswith(text.lower()), len(name), name

    matching = sorted((name for name in found if text.lower() in name.lower()), key=rank)
    return [{"name": name, "detail": found[name]} for name in matching[:_MOST]]


@functools.lru_cache(maxsize=20_000)  # Names are asked for at each keystroke.
def _defined_in(source: str) -> list[str]:
    return _HEADER.findall(source)
