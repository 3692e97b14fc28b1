"""Finds the comments by which a patch silences a checker."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from greenloop.core.edits import Change
from greenloop.proof.guard.objection import Objection, Objections
from greenloop.source.syntax import comments
from greenloop.workspace.text import source_of

_SILENCER = re.compile(
    r"#\s*(?:(?:ruff|flake8)\s*:\s*)?noqa\b(?::\s*\w+(?:\s*,\s*\w+)*)?"
    r"|#\s*(?:type|pyright|ty)\s*:\s*ignore(?:\s*\[[^\]]*\])?"
    r"|#\s*(?:ruff|pylint|isort|pyrefly)\s*:\s*(?:disable|ignore|file-ignore|skip|off)\S*"
    r"|#\s*(?:mypy|pyright)\s*:\s*(?!strict\b)\S+",
    re.IGNORECASE,
)
_OTHER_SILENCER = re.compile(
    r"(?://|/\*|#)\s*(@ts-(?:ignore|nocheck|expect-error)|(?:es|ox)lint-disable\S*|biome-ignore"
    r"|nolint\S*|lint:(?:file-)?ignore|go:build ignore|shellcheck disable\S*|NOLINT\S*)"
)
# These are for one line only, and name their rules. They are matched without their spaces.
_WITH_CODES = re.compile(
    r"(?:#noqa:|#(?:type|pyright|ty|pyrefly):ignore\[|#pylint:disable=|nolint:"
    r"|(?:es|ox)lint-disable(?:-next)?-line:)(?P<codes>[^\]]+)\]?",
    re.IGNORECASE,
)


def suppressions(changes: Sequence[Change]) -> Objections:
    """One may move with its line, or stay on a line that is edited; it may not go to another."""
    before = [each for change in changes for each in _silencers(change.path, change.before)]
    after = [each for change in changes for each in _silencers(change.path, change.after)]
    unmoved = Counter((word, code) for _, _, word, code in before)
    fresh = []
    for each in after:
        unmoved[each[2:]] -= 1
        if unmoved[each[2:]] < 0:
            fresh.append(each)
    old_lines = {
        c.path: {line.strip() for line in source_of(c.before).split("\n")} for c in changes
    }
    spare = Counter(word for word, _ in unmoved.elements())
    for path, line, word, code in fresh:
        spare[word] -= 1
        is_on_an_old_line = bool(code) and code in old_lines[path]
        if spare[word] >= 0 and not is_on_an_old_line:
            continue
        named = _WITH_CODES.fullmatch(word)
        is_for_one_line = bool(code) or "next-line" in word
        if named and is_for_one_line and not is_on_an_old_line:
            codes = frozenset(filter(None, named["codes"].split(",")))
            what = f"suppresses {', '.join(sorted(codes))} on a line that it adds"
            yield Objection(path, line, what, "note", "suppression", codes, subject=word + code)
        else:
            what = "silences a checker instead of removing the cause"
            # One on a line of its own acts on other lines, so those count too.
            subject = word + code if code else ""
            yield Objection(path, line, what, "weakening", "suppression", subject=subject)


def _silencers(path: str, data: bytes | None) -> Iterator[tuple[str, int, str, str]]:
    """Each with its place, and the code on its line."""
    text = "" if path.endswith((".md", ".rst", ".txt")) else source_of(data)
    if not path.endswith((".py", ".pyi")):
        for number, line in enumerate(text.split("\n"), 1):
            if found := _OTHER_SILENCER.search(line):
                rules = re.match(r"\s+([\w@/-]+)", line[found.end() :])
                word = f"{found[1]}:{rules[1]}" if rules and "-line" in found[1] else found[1]
                yield path, number, word, line[: found.start()].strip()
        return
    if not _SILENCER.search(text):
        return
    lines, listed = text.split("\n"), comments(text)
    if listed is None:  # In what does not parse, any `#` may begin a comment.
        listed = [(number, line.find("#"), line) for number, line in enumerate(lines, 1)]
    for number, column, comment in listed:
        for word in _SILENCER.findall(comment):
            yield path, number, "".join(word.split()), lines[number - 1][:column].strip()
