"""The hover on a failure: expected against actual, the values, and the latest reflection."""

import difflib

from lsprotocol import types

from greenloop.core.findings import Finding
from greenloop.core.words import block, clip, plain, printable
from greenloop.lsp.folder import Folder

_DIFF = "Expected (-) against actual (+)"


def expected_and_actual(finding: Finding, limit: int = 1500) -> list[tuple[str, str]]:
    """As sections, each with a title."""
    if finding.expected is None or finding.actual is None:
        return []
    expected, actual = clip(finding.expected, limit), clip(finding.actual, limit)
    if "\n" not in expected + actual:
        return [("", f"expected: {expected}\nactual:   {actual}")]
    sides = finding.expected.split("\n"), finding.actual.split("\n")
    differing = list(difflib.unified_diff(*sides, lineterm=""))[2:]
    diff = [(_DIFF, clip("\n".join(differing), limit))] if differing else []
    return [*diff, ("Expected", expected), ("Actual", actual)]


def as_markdown(sections: list[tuple[str, str]]) -> str:
    parts = []
    for title, body in sections:
        parts += [plain(title), block(body, "diff" if title == _DIFF else "text")]
    return "\n\n".join(filter(None, parts))


def hover(folder: Folder, path: str, position: types.Position) -> types.Hover | None:
    for mark, where in folder.diagnostics.marks(path):
        if mark.is_test and where.start.line == position.line:
            place, values = (path, mark.line), folder.state.values
            # Several cases may fail on one line. The hover is of the one whose values stand there.
            shown = [
                t
                for t, c in (values.calls if values else ())
                if c.path == path and mark.line in c.lines
            ]
            finding = next((f for f in mark.findings if f.id in shown), mark.findings[0])
            frames = [f for f in finding.frames if f.values and (f.path, f.line) == place]
            sections = [
                (finding.id, clip(finding.message, 1500)),
                *expected_and_actual(finding)[:1],
            ]
            sections += [(f"Values in {frame.function}", frame.values) for frame in frames[-1:]]
            state = folder.state.latest
            is_a_target = state and any(t.id == finding.id for t in state.baseline.targets)
            if state and state.reflection and is_a_target:
                thought = f"{state.reflection.root_cause}\nNext: {state.reflection.alternative}"
                sections.append(("The latest reflection", thought))
            if folder.client.markdown:
                text = as_markdown(sections)
                return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), where)
            text = printable("\n\n".join(f"{title}\n{body}".strip() for title, body in sections))
            return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text), where)
    return None
