"""The files, tests and definitions that a goal could name."""

import re
from collections.abc import Callable, Sequence

from greenloop.workspace.secrets import is_secret
from greenloop.workspace.snapshot import Snapshot

_MOST = 8


def names_like(
    text: str, snapshot: Snapshot, tests: Sequence[str], is_ignored: Callable[[str], bool]
) -> list[dict[str, str]]:
    """To name an ignored file would show it to a model, so none is suggested."""
    files = [path for path in snapshot.files() if not (is_secret(path) or is_ignored(path))]
    found = dict.fromkeys(files, "file") | dict.fromkeys(tests, "test")
    header = re.compile(
        rf"^[ \t]*(?:async )?(?:def|class) (?!test)(\w*{re.escape(text)}\w*)", re.I | re.M
    )
    for path in (each for each in files if text.isidentifier() and each.endswith(".py")):
        found |= dict.fromkeys(header.findall(snapshot.text(path)), path)

    def rank(name: str) -> tuple[bool, int, str]:
        last = re.split("/|::", name)[-1].lower()
        return not last.startswith(text.lower()), len(name), name

    matching = sorted((name for name in found if text.lower() in name.lower()), key=rank)
    return [{"name": name, "detail": found[name]} for name in matching[:_MOST]]
