"""Laws that hold for any text: of positions, edits and the three-way merge."""

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from greenloop.core.errors import Conflict, Refused
from greenloop.workspace.diffs import keep_line_ends
from greenloop.workspace.merge import merge
from greenloop.workspace.replace import replace_once
from greenloop.workspace.text import decode, from_units, offset_at, split_lines, to_units

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
line = st.text("ab \t\x0c\x85\u2028é漢😀", max_size=6)
end = st.sampled_from(["\n", "\r\n"])
text = st.text("ab \r\n\x0c\u2028é😀", max_size=30)
# What one side does to each of eight lines.
moves = st.lists(
    st.sampled_from(["keep"] * 5 + ["change", "remove", "insert"]), min_size=8, max_size=8
)


@given(st.binary(max_size=30) | text.map(str.encode), st.sampled_from([b"", b"\xef\xbb\xbf"]))
@example(b"# coding: utf-7\n+AGE-", b"")
@example(b"# coding: hex\n", b"")
@example(b"\xff\xfea", b"")
def test_decoding_loses_no_byte(data, bom):
    decoded = decode(bom + data)
    assert decoded.encode(decoded.text, "a.py") == bom + data


@given(text)
def test_lines_end_where_python_ends_them(text):
    assert [each.encode() for each in split_lines(text)] == text.encode().splitlines(True)


@given(st.lists(st.tuples(line, end), max_size=3), line, line, st.sampled_from(list(CODECS)))
def test_a_position_means_the_same_in_every_encoding(above, left, right, encoding):
    codec, width = CODECS[encoding]
    units, lines = len(left.encode(codec)) // width, [*map("".join, above), left + right + "\n"]
    assert to_units(left + right, len(left), encoding) == units
    assert from_units(lines[-1], units, encoding) == len(left)
    assert from_units(lines[-1], 99, encoding) == len(left + right)
    assert offset_at(lines, len(above), units, encoding) == len("".join(lines[:-1]) + left)


@given(text, text, line)
def test_a_replacement_keeps_every_other_character(before, after, new):
    assume("\r\r" not in before + after and not (before[-1:] == "\r" and not new))
    assert replace_once(f"{before}X{after}", "X", f"{new}Y", "a.py") == f"{before}{new}Y{after}"
    with pytest.raises(Refused, match="occurs 2 times"):
        replace_once(f"{before}X{after}X", "X", new, "a.py")


@given(text)
def test_unchanged_lines_get_their_ends_back(text):
    assert keep_line_ends(text, text.replace("\r\n", "\n").replace("\r", "\n")) == text


def made(end, *sides):
    """Eight lines, after each side's moves."""
    lines = []
    for number in range(8):
        here = {side[number]: who for who, side in sides}
        lines += [f"{here['insert']} before {number}"] if "insert" in here else []
        if "remove" not in here:
            lines.append(f"{here.get('change', 'base')} {number}")
    return "".join(each + end for each in lines)


@given(moves, moves, end)
def test_a_merge_keeps_both_sides_or_is_a_conflict(ours, theirs, end):
    base, mine, yours = made(end), made(end, ("our", ours)), made(end, ("their", theirs))
    assume(yours)
    try:
        merged = merge(base, mine, yours, "a.py")
    except Conflict:
        near = (theirs[max(n - 1, 0) : n + 2] for n, move in enumerate(ours) if move != "keep")
        assert any(set(each) != {"keep"} for each in near)
        return
    old, one, other = (set(split_lines(each)) for each in (base, mine, yours))
    assert sorted(split_lines(merged)) == sorted(((one | other) - old) | (one & other))
    for side in (mine, yours):
        shared = [each for each in split_lines(side) if each in split_lines(merged)]
        assert shared == [each for each in split_lines(merged) if each in shared]


@given(text, text)
def test_a_merge_with_one_idle_side_is_the_other(base, changed):
    assert merge(base, base, changed, "a.py") == changed
    assert merge(base, changed, changed, "a.py") == changed
