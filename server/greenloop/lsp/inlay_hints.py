"""The values that a test has left on each line, as inlay hints at the lines' ends."""

from lsprotocol import types

from greenloop.core.words import headline, printable
from greenloop.lsp.folder import Folder

_LONGEST = 120


def inlay_hints(folder: Folder, path: str, within: types.Range) -> list[types.InlayHint]:
    """A line that the user has changed since has none. In a walk they would be another step's."""
    values = folder.state.values
    if values is None or folder.walks:
        return []
    tracker, hints = folder.tracker(values.snapshot, path), []
    sign = "» before your edit: " if tracker.is_edited or folder.state.edited else "» "
    for test, call in values.calls:
        origin = f"In {test}"
        if call.calls > 1:
            origin += f", call {call.number:,} of {call.calls:,} to {call.function}"
        for line, text in call.lines.items() if call.path == path else ():
            where = tracker.range(line)
            if text and where and within.start.line <= where.end.line <= within.end.line:
                if call.rounds.get(line, 0) > 1:
                    text += f" (round {call.rounds[line]:,}, the last)"
                label = sign + printable(headline(" ".join(text.split("\n")), _LONGEST))
                tooltip = printable(f"{text}\n{origin}")
                hints.append(types.InlayHint(where.end, label, tooltip=tooltip, padding_left=True))
    return sorted(hints, key=lambda hint: hint.position)
