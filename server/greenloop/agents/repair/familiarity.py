"""Code repeats itself. So an edit towards what its file says elsewhere is likelier to be right."""

import bisect
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from greenloop.agents.repair.source import Splice

_TOKEN = re.compile(r"\w+|[=!<>]=|\*\*|//|\n|\S")
_LENGTHS = (3, 4, 5, 6)  # Of a phrase, in tokens.
_AROUND = max(_LENGTHS) - 1


class Familiarity:
    def __init__(self, text: str) -> None:
        self._text = text
        matches = list(_TOKEN.finditer(text))
        self._starts = [match.start() for match in matches]
        self._phrases = _phrases([match[0] for match in matches])

    def gain(self, splice: Splice) -> float:
        """From -1, for turning the usual wording into one never seen, to 1 for the reverse."""
        first = bisect.bisect_left(self._starts, splice.start) - _AROUND
        last = bisect.bisect_left(self._starts, splice.end) + _AROUND
        start = self._starts[first] if first > 0 else 0
        end = self._starts[last] if last < len(self._starts) else len(self._text)
        edited = self._text[start : splice.start] + splice.new + self._text[splice.end : end]
        old, new = _phrases(_TOKEN.findall(self._text[start:end])), _phrases(_TOKEN.findall(edited))

        def share_found_elsewhere(phrases: Counter[str]) -> float:
            return fmean(self._phrases[each] > old[each] for each in phrases) if phrases else 0

        return share_found_elsewhere(new - old) - share_found_elsewhere(old - new)


def _phrases(tokens: Sequence[str]) -> Counter[str]:
    return Counter(
        " ".join(tokens[at : at + length])
        for length in _LENGTHS
        for at in range(len(tokens) - length + 1)
    )
