"""A text's lines, quickly enough to ask on every keystroke."""

import functools

from greenloop.workspace.text import split_lines

_FALSE_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"


@functools.lru_cache(maxsize=32)
def lines_of(text: str) -> list[str]:
    if any(character in text for character in _FALSE_LINE_ENDS):
        return split_lines(text)
    return text.splitlines(keepends=True)
