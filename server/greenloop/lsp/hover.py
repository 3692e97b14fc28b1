"""The hover on a failure: expected against actual, the values, and the latest reflection."""

import re

from lsprotocol import types

from greenloop.core.findings import Finding
from greenloop.core.words import block, clip, plain, printable
from greenloop.lsp.folder import Folder

_EQUALITY = re.compile(r"assert (.+?) (?:==|is) (?!not )(.+)")


def expected_and_actual(finding: Finding) -> str:
    """By the usual order of an `assert`: what the code gave, then what the test wants."""
    sides = _EQUALITY.fullmatch(finding.message.partition("\n")[0])
    return f"expected: {sides[2]}\nactual:   {sides[1]}" if sides else ""


def hover(folder: Folder, path: str, position: types.Position) -> types.Hover | None:
    for mark, where in folder.diagnostics.marks(path):
        if mark.is_test and where.start.line == position.line:
            finding, place = mark.findings[0], (path, mark.line)
            frames = [f for f in finding.frames if f.values and (f.path, f.line) == place]
            sections = [(finding.id, expected_and_actual(finding) or clip(finding.message, 1500))]
            sections += [(f"Values in {frame.function}", frame.values) for frame in frames[-1:]]
            state = folder.state.latest
            is_a_target = state and any(t.id == finding.id for t in state.baseline.targets)
            if state and state.reflection and is_a_target:
                thought = f"{state.reflection.root_cause}\nNext: {state.reflection.alternative}"
                sections.append(("The latest reflection", thought))
            if folder.client.markdown:
                parts = (f"{plain(title)}\n{block(body, 'text')}" for title, body in sections)
                text = "\n\n".join(parts)
                return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), where)
            text = printable("\n\n".join(f"{title}\n{body}" for title, body in sections))
            return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text), where)
    return None
