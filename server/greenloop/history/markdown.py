"""Puts text from users, tests and models into Markdown, where it stays text."""

import re

from greenloop.core.words import fenced, printable


def plain(text: str) -> str:
    """One line, in which nothing is a link, a tag or a heading."""
    return re.sub(r"([\\`*\[\]<>#|&~]|(?<!\w)_)", r"\\\1", " ".join(printable(text).split()))


def block(text: str, language: str = "") -> str:
    return fenced(printable(text), language)
