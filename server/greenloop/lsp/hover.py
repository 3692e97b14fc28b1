"""The hover on a failure: expected against actual, the values, and the latest reflection."""

import difflib

from lsprotocol import types

from greenloop.core.findings import Finding
from greenloop.core.words import block, clip, plain, printable
from greenloop.lsp.folder import Folder
from greenloop.session.state import State
from greenloop.session.views import Mark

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
    for mark, where in folder.placed_marks(path):
        if mark.is_test and where.start.line == position.line:
            sections = _sections(folder.state, path, mark)
            if folder.client.markdown:
                text = as_markdown(sections)
                return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), where)
            text = printable("\n\n".join(f"{title}\n{body}".strip() for title, body in sections))
            return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text), where)
    return None


def _sections(state: State, path: str, mark: Mark) -> list[tuple[str, str]]:
    # Several cases may fail on one line. The hover is of the one whose values stand there.
    calls = state.values.calls if state.values else ()
    shown = [test for test, call in calls if call.path == path and mark.line in call.lines]
    finding = next((f for f in mark.findings if f.id in shown), mark.findings[0])
    frames = [f for f in finding.frames if f.values and (f.path, f.line) == (path, mark.line)]
    sections = [(finding.id, clip(finding.message, 1500)), *expected_and_actual(finding)[:1]]
    sections += [(f"Values in {frame.function}", frame.values) for frame in frames[-1:]]
    run = state.latest
    if run and run.reflection and any(each.id == finding.id for each in run.baseline.targets):
        thought = f"{run.reflection.root_cause}\nNext: {run.reflection.alternative}"
        sections.append(("The latest reflection", thought))
    return sections
