"""Small pieces of phrasing, shared by everything that speaks to a person or a model."""

import re
from collections.abc import Sequence

CHARS_PER_TOKEN = 3  # code is denser than prose, and a budget should err on the low side

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def few(names: Sequence[str]) -> str:
    """As `some`, for one line of a verdict: long names leave room for one."""
    return some(names) if len(some(names)) <= 160 else some(names, 1)


def clip(text: str, limit: int) -> str:
    """Cuts from the middle: a traceback or a log says most at its two ends."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def headline(text: str, limit: int = 160) -> str:
    first = text.strip().partition("\n")[0]
    return first if len(first) <= limit else first[: limit - 1] + "…"


def where_they_differ(one: str, other: str, limit: int) -> tuple[str, str]:
    """Of two long values, the beginnings may well be the same."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    start = next(differing, min(len(one), len(other))) - limit // 5
    if start > limit // 2:
        one, other = f"…{one[start:]}", f"…{other[start:]}"
    return headline(one, limit), headline(other, limit)


def fenced(text: str, language: str = "") -> str:
    """In a Markdown fence that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def printable(text: str) -> str:
    """Spells out control characters, so that foreign text cannot steer a terminal or a page."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str) -> str:
    """One line, in which nothing is a link, a tag or a heading."""
    return re.sub(r"([\\`*\[\]<>#|&~]|(?<!\w)_)", r"\\\1", " ".join(printable(text).split()))


def block(text: str, language: str = "") -> str:
    return fenced(printable(text), language)


def snake_case(name: str) -> str:
    """A protocol's `stepBack` is our `step_back`."""
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
