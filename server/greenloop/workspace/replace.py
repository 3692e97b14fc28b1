"""Replaces one piece of text by another, or refuses and shows the candidates."""

import re
from difflib import SequenceMatcher

from greenloop.core.errors import Refused
from greenloop.workspace.diffs import keep_line_ends
from greenloop.workspace.text import bare, split_lines, with_line_end

_ELISION = re.compile(
    r"^[ \t]*(?:\.\.\.[ \t]*)?(?:#|//|/\*|<!--|\.\.\.|…)[ \t.…(\[]*"
    r"(?:(?:the )?(?:rest|remainder) of (?:the |this )?"
    r"(?:code|file|function|class|method|module|impl)"
    r"|(?:keep )?(?:existing|previous|remaining|other|original) (?:code|methods|functions|imports)"
    r"[ \t]*(?:\.\.\.|…|$|here|unchanged|remains?|stays?|omitted|as )"
    r"|(?:code |everything else (?:is |remains )?)?(?:unchanged|omitted for brevity)[ \t.…)\]]*$"
    r"|same as before)",
    re.IGNORECASE | re.MULTILINE,
)


def refuse_elision(old: str, new: str, path: str) -> None:
    """A placeholder for code that was left out would delete that code."""
    for line in split_lines(new):
        if _ELISION.match(bare(line)) and line.strip() not in old:
            raise Refused(
                f"{path}: {line.strip()!r} stands in for code that was left out. "
                "Write the code in full, or replace a smaller piece."
            )


def replace_once(text: str, old: str, new: str, path: str) -> str:
    """Line ends do not count in the match, and the file keeps its own."""
    plain, old, new = (with_line_end(each) for each in (text, old, new))
    if not old:
        raise Refused(f"{path}: the text to replace is empty. Quote the lines around the place.")
    refuse_elision(plain, new, path)
    starts = [match.start() for match in re.finditer(f"(?={re.escape(old)})", plain)]
    lines = plain.split("\n")
    if not starts:
        raise Refused(
            f"{path}: the text to replace is not there. The nearest lines are:\n"
            + _nearest(lines, old.strip("\n").split("\n"))
        )
    if len(starts) > 1:
        numbers = [plain.count("\n", 0, start) for start in starts[:8]]
        raise Refused(
            f"{path}: the text to replace occurs {len(starts)} times. Quote more of one:\n"
            + "\n--\n".join(numbered(lines, number - 1, number + 2) for number in numbers)
        )
    return keep_line_ends(text, plain[: starts[0]] + new + plain[starts[0] + len(old) :])


def numbered(lines: list[str], start: int, end: int) -> str:
    """`lines[start:end]`, each behind its number."""
    start = max(start, 0)
    return "\n".join(f"{n}\t{bare(line)}" for n, line in enumerate(lines[start:end], start + 1))


def _nearest(lines: list[str], wanted: list[str]) -> str:
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    matcher = SequenceMatcher(None, "", wanted[anchor].strip()[:300])

    def likeness(index: int) -> float:
        matcher.set_seq1(lines[index].strip()[:300])
        return matcher.ratio() if matcher.quick_ratio() > 0.4 else 0

    start = max(range(len(lines)), key=likeness) - anchor
    return numbered(lines, start - 1, start + min(len(wanted), 30) + 1)
