"""Comparing texts: which lines differ, where a line went, and unified diffs."""

import functools
import hashlib
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from greenloop.core.edits import Change, Patch
from greenloop.workspace import text as texts
from greenloop.workspace.text import bare, decode, split_lines

CONTEXT = 3


class Hunk(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def common_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items the two share at their start, and how many more at their end."""

    def shared(first: Iterable[object], second: Iterable[object]) -> int:
        # This runs on every keystroke, so the loop is left to C.
        differences = itertools.compress(itertools.count(), map(operator.ne, first, second))
        return next(differences, most)

    most = min(len(old), len(new))
    head = shared(old, new)
    return head, min(shared(reversed(old), reversed(new)), most - head)


def hunks(old: Sequence[object], new: Sequence[object]) -> list[Hunk]:
    # The matcher is quadratic at worst, and most edits are small, so it gets only the middle.
    head, tail = common_ends(old, new)
    a, b = old[head : len(old) - tail], new[head : len(new) - tail]
    return [
        Hunk(head + i1, head + i2, head + j1, head + j2)
        for tag, i1, i2, j1, j2 in SequenceMatcher(None, a, b, len(b) > 2000).get_opcodes()
        if tag != "equal"
    ]


def line_mapper(old: str, new: str) -> Callable[[int], int | None]:
    """Maps a line of `old`, counted from 1, to its place in `new`; None if it was changed."""
    changed = hunks(*([bare(line) for line in split_lines(text)] for text in (old, new)))

    def place(line: int) -> int | None:
        shift = 0
        for hunk in changed:
            if line <= hunk.start:
                break
            if line <= hunk.end:
                return None
            shift = hunk.new_end - hunk.end
        return line + shift

    return place


def keep_line_ends(old: str, new: str) -> str:
    """`new`, with the line ends of `old` on the lines that it kept or rewrote."""
    before, after = split_lines(old), split_lines(new)
    usual = texts.usual_line_end(old)
    ends = [line[len(bare(line)) :] or usual for line in before]
    for hunk in reversed(hunks([*map(bare, before)], [*map(bare, after)])):
        size = hunk.new_end - hunk.new_start
        ends[hunk.start : hunk.end] = (ends[hunk.start : hunk.end] + [usual] * size)[:size]
    lines = zip(after, ends, strict=True)
    return "".join(line if line == bare(line) else bare(line) + end for line, end in lines)


def first_changed_line(change: Change) -> int:
    changed = hunks(*(texts.source_of(side).split("\n") for side in (change.before, change.after)))
    return changed[0].new_start + 1 if changed else 1


@functools.lru_cache(maxsize=16)
def digest_of_edit(change: Change) -> str:
    """It is the same wherever other edits have moved the changed lines."""
    old, new = ((side or b"").splitlines() for side in (change.before, change.after))
    edits = [(old[h.start : h.end], new[h.new_start : h.new_end]) for h in hunks(old, new)]
    return hashlib.sha256(repr(edits).encode()).hexdigest()


def make_patch(changes: Iterable[Change]) -> Patch:
    real = [change for change in changes if change.sets_mode or change.before != change.after]
    real.sort(key=lambda change: change.path)
    diff = "".join(line for change in real for line in _unified(change))
    return Patch(changes=tuple(real), diff=texts.legible(diff))


def _unified(change: Change) -> Iterator[str]:
    a, b = _label("a/" + change.path), _label("b/" + change.path)
    old_mode, mode = (f"100{755 if x else 644}" for x in (change.was_executable, change.executable))
    # A plain unified diff cannot state a mode or an empty file; git's headers can.
    if change.was_executable != change.executable or not (change.before and change.after):
        yield f"diff --git {a} {b}\n"
        if change.before is None:
            yield f"new file mode {mode}\n"
        elif change.after is None:
            yield f"deleted file mode {old_mode}\n"
        elif mode != old_mode:
            yield f"old mode {old_mode}\nnew mode {mode}\n"
    sides = (change.before or b"", change.after or b"")
    if sides[0] == sides[1]:
        return
    if any(map(texts.is_binary, sides)):
        yield f"Binary files {a} and {b} differ\n"
        return
    tab = "\t" if " " in change.path else ""
    yield "--- /dev/null\n" if change.before is None else f"--- {a}{tab}\n"
    yield "+++ /dev/null\n" if change.after is None else f"+++ {b}{tab}\n"
    old, new, groups = grouped_hunks(change)
    for group in groups:
        start, end = max(group[0].start - CONTEXT, 0), min(group[-1].end + CONTEXT, len(old))
        new_start = group[0].new_start - (group[0].start - start)
        new_end = group[-1].new_end + (end - group[-1].end)
        yield f"@@ -{_span(start, end)} +{_span(new_start, new_end)} @@\n"
        for was, now, line in numbered_lines(old, new, group):
            mark = " " if was and now else "-" if was else "+"
            yield mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")


def numbered_lines(
    old: list[str], new: list[str], group: list[Hunk]
) -> Iterator[tuple[int | None, int | None, str]]:
    """What lies under one `@@`. Each line comes with its number on the sides that have it."""
    start, shift = max(group[0].start - CONTEXT, 0), group[0].new_start - group[0].start
    for hunk in group:
        yield from ((at + 1, at + 1 + shift, old[at]) for at in range(start, hunk.start))
        yield from ((at + 1, None, old[at]) for at in range(hunk.start, hunk.end))
        yield from ((None, at + 1, new[at]) for at in range(hunk.new_start, hunk.new_end))
        start, shift = hunk.end, hunk.new_end - hunk.end
    end = min(start + CONTEXT, len(old))
    yield from ((at + 1, at + 1 + shift, old[at]) for at in range(start, end))


def grouped_hunks(change: Change) -> tuple[list[str], list[str], list[list[Hunk]]]:
    """The lines of both sides, and the hunks under each `@@` of its diff."""
    old, new = (_diff_lines(side or b"", change.path) for side in (change.before, change.after))
    groups: list[list[Hunk]] = []
    for hunk in hunks(old, new):
        if groups and hunk.start - groups[-1][-1].end <= 2 * CONTEXT:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return old, new, groups


def _diff_lines(data: bytes, path: str) -> list[str]:
    """Lines as patch programs see them: split at LF alone, and with the BOM."""
    decoded = decode(data, path)
    bom = texts.BOM if decoded.encoding == "utf-8-sig" else ""
    return split_at_lf(bom + decoded.text)


def split_at_lf(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _span(start: int, end: int) -> str:
    return f"{start + 1}" if end - start == 1 else f"{start + (end > start)},{end - start}"


def _label(name: str) -> str:
    if name.isprintable() and '"' not in name and "\\" not in name:
        return name
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}"
        for byte in name.encode("utf-8", "surrogateescape")
    )
    return '"' + "".join(escaped) + '"'
