"""The values that a test has left on each line, as inlay hints at the lines' ends."""

from lsprotocol import types

from greenloop.core.words import headline, printable
from greenloop.lsp.folder import Folder

_LONGEST = 120


def inlay_hints(folder: Folder, path: str, within: types.Range) -> list[types.InlayHint]:
    """A line that the user has changed since has none."""
    values = folder.state.values
    if values is None:
        return []
    tracker, hints = folder.locations.tracker(values.snapshot, path), []
    for test, call in values.calls:
        origin = f"In {test}"
        if call.calls > 1:
            origin += f", call {call.number:,} of {call.calls:,} to {call.function}"
        for line, text in call.lines.items() if call.path == path else ():
            where = tracker.range(line)
            if text and where and within.start.line <= where.end.line <= within.end.line:
                label = "» " + printable(headline(" ".join(text.split("\n")), _LONGEST))
                tooltip = printable(f"{text}\n{origin}")
                hints.append(types.InlayHint(where.end, label, tooltip=tooltip, padding_left=True))
    return sorted(hints, key=lambda hint: hint.position)
