"""Says where two values differ: JSON as a tree, HTML by its tags, and other text by its words."""

import difflib
import json
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any, NamedTuple

from greenloop.core.effects import How, Path

_WORD = re.compile(r"""[^\s<>"',;&?()]+|[<>"',;&?()]""")
_SHORT = 60  # A text of this length is shown whole.
_MOST_HUNKS, _MOST_PIECES = 20, 3000


class Delta(NamedTuple):
    how: How
    path: Path
    before: str
    after: str
    # What must be the same in another run, if the change is the cause and not chance or the clock.
    mark: object = None


class Page(tuple[str, ...]):
    """Its tags and texts, without comments, spacing or the order of attributes."""


def parsed(body: str, content_type: str = "json") -> Any:
    if "html" in content_type:
        return _Parser().page_of(body)
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return body


class _Parser(HTMLParser):
    def page_of(self, html: str) -> Page:
        self._pieces: list[str] = []
        self.feed(html)
        self.close()
        return Page(self._pieces)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        pairs = sorted(f' {name}="{" ".join((value or "").split())}"' for name, value in attrs)
        self._pieces.append(f"<{tag}{''.join(pairs)}>")

    def handle_data(self, data: str) -> None:
        if data.strip():
            self._pieces.append(" ".join(data.split()))


def deltas(old: Any, new: Any, is_sorted_anew: bool, path: Path = ()) -> Iterator[Delta]:
    """Order may be chance. It counts if it is far-fetched, or if a query `is_sorted_anew`."""
    if old == new and isinstance(old, bool) == isinstance(new, bool):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if key in old and key in new:
                yield from deltas(old[key], new[key], is_sorted_anew, (*path, key))
            else:
                yield Delta("added" if key in new else "removed", (*path, key), "", "")
    elif isinstance(old, Page) and isinstance(new, Page):
        if sorted(old) != sorted(new):
            yield from _of_pages(old, new, path)
        elif is_sorted_anew:
            yield Delta("order", path, "", "")
    elif isinstance(old, list) and isinstance(new, list):
        yield from _of_lists(old, new, is_sorted_anew, path)
    elif isinstance(old, str) and isinstance(new, str):
        for before, after, mark in _hunks(old, new):
            if max(len(old), len(new)) <= _SHORT:
                yield Delta("value", path, repr(old), repr(new), mark)
            else:
                yield Delta("text", path, before, after, mark)
    else:
        yield Delta("value", path, repr(old), repr(new), (repr(old), repr(new)))


def _of_lists(old: list[Any], new: list[Any], is_sorted_anew: bool, path: Path) -> Iterator[Delta]:
    if len(old) != len(new):
        yield Delta("count", path, str(len(old)), str(len(new)), (len(old), len(new)))
    elif sorted(map(repr, old)) != sorted(map(repr, new)):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from deltas(*pair, is_sorted_anew, (*path, index))
    elif is_sorted_anew:
        yield Delta("order", path, "", "")
    elif len(set(map(repr, old))) > 2:
        yield Delta("order", path, "", "", repr((old, new)))


def _of_pages(old: Page, new: Page, path: Path) -> Iterator[Delta]:
    for was, now in _differing(list(old), list(new)):
        before, after = " ".join(old[was]), " ".join(new[now])
        texts = [" ".join(p for p in side if p[0] != "<") for side in (old[was], new[now])]
        if texts[0] != texts[1]:  # A reader cares for the words before the markup.
            before, after = texts
        for hunk in _hunks(before, after):
            is_short = max(len(before), len(after)) <= _SHORT
            yield Delta("text", path, *((before, after) if is_short else hunk[:2]), hunk[2])


def _hunks(old: str, new: str) -> Iterator[tuple[str, str, object]]:
    """Each run of words that differs, with its neighbours. A token or a time is one word."""
    found = list(_WORD.finditer(old)), list(_WORD.finditer(new))
    words = [[each[0] for each in side] for side in found]
    if sorted(words[0]) == sorted(words[1]):
        return
    for was, now in _differing(*words):
        before, after = words[0][was], words[1][now]
        mark = len(after) - len(before) or (*before, *after)
        yield _around(old, found[0], was), _around(new, found[1], now), mark


def _around(text: str, words: list[re.Match[str]], part: slice) -> str:
    shown = words[max(part.start - 3, 0) : part.stop + 3]
    return text[shown[0].start() : shown[-1].end()] if shown else ""


def _differing(old: list[str], new: list[str]) -> list[tuple[slice, slice]]:
    """difflib is slow on long texts, so it is given only what lies between the equal ends."""
    start, end, shorter = 0, 0, min(len(old), len(new))
    while start < shorter and old[start] == new[start]:
        start += 1
    while start + end < shorter and old[-1 - end] == new[-1 - end]:
        end += 1
    middles = [side[start : len(side) - end][:_MOST_PIECES] for side in (old, new)]
    steps = difflib.SequenceMatcher(None, middles[0], middles[1]).get_opcodes()
    return [
        (slice(start + a, start + b), slice(start + c, start + d))
        for tag, a, b, c, d in steps
        if tag != "equal"
    ][:_MOST_HUNKS]
