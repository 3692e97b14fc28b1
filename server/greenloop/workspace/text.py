"""Bytes, text, lines and positions. Only CR, LF and CRLF end a line, as in Python and LSP."""

import codecs
import contextlib
import functools
import json
import re
import tokenize
from dataclasses import dataclass

from greenloop.core.errors import Refused

BOM = "\ufeff"
PYTHON_SUFFIXES = (".py", ".pyi")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")
_FALSE_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_RAW_BYTE = re.compile("[\udc80-\udcff]")  # This is how `surrogateescape` keeps a byte.


@dataclass(frozen=True)
class Text:
    """A file's text, with what is needed to give back the very bytes that it came from."""

    text: str
    encoding: str = "utf-8"

    @functools.cached_property
    def has_raw_bytes(self) -> bool:
        """The file is not in the encoding that it should be in, and we do not guess another."""
        return not self.text.isascii() and _RAW_BYTE.search(self.text) is not None

    def encode(self, text: str, path: str) -> bytes:
        if self.has_raw_bytes:
            for character in sorted(set(text) - set(self.text)):
                if not character.isascii() and not _RAW_BYTE.match(character):
                    raise Refused(
                        f"{path} is not UTF-8 (it may be cp1252, for one), so {character!r} "
                        "cannot be written to it. Keep to ASCII, or convert the file to UTF-8."
                    )
        try:
            return text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise Refused(
                f"{path} is in {self.encoding}, which cannot hold {error.object[error.start]!r}. "
                "Use an escape sequence, or convert the file to UTF-8."
            ) from None


def decode(data: bytes, path: str = "") -> Text:
    """Python is read as Python reads it, and the rest as UTF-8 unless it has a byte order mark.

    This never fails and never loses a byte, because undecodable bytes are kept as surrogates.
    """
    with contextlib.suppress(SyntaxError, UnicodeError, LookupError):
        if path.endswith(PYTHON_SUFFIXES):
            lines = (line[0] for line in re.finditer(_LINE.pattern.encode(), data))
            encoding, _ = tokenize.detect_encoding(lines.__next__)
        elif data.startswith(codecs.BOM_UTF16_BE):
            encoding = "utf-16-be"  # Plain "utf-16" would write it back as little-endian.
        else:
            encoding = json.detect_encoding(data)
        text = data.decode(encoding, "surrogateescape")
        if text.encode(encoding, "surrogateescape") == data:
            return Text(text, encoding)
    return Text(data.decode("utf-8", "surrogateescape"))


def read_text(data: bytes | None, path: str = "") -> str:
    """The text of a file that is only read, and never written back. An absent file is empty."""
    return decode(data or b"", path).text.removeprefix(BOM)


@functools.lru_cache(maxsize=8)  # A save asks for both versions of its file, several times.
def source_of(data: bytes | None) -> str:
    """A Python file as the compiler sees it, with LF for every line end."""
    return with_line_end(read_text(data, ".py"))


def legible(text: str) -> str:
    """The text with U+FFFD for each undecodable byte, which neither JSON nor UTF-8 can carry."""
    return _RAW_BYTE.sub("\ufffd", text)


def is_shown_as(saved: str, shown: str) -> bool:
    """Whether an editor's text is the saved one. Editors even out line ends and add a last one."""
    saved, shown = (with_line_end(text.removeprefix(BOM)) for text in (saved, shown))
    return shown == saved or (shown == saved + "\n" and not saved.endswith("\n"))


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000] and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def split_lines(text: str) -> list[str]:
    """The lines with their ends. `str.splitlines` would also split at a form feed or U+2028."""
    if any(mark in text for mark in _FALSE_LINE_ENDS):
        return _LINE.findall(text)
    return text.splitlines(keepends=True)  # ten times as fast


@functools.lru_cache(maxsize=32)
def lines_of(text: str) -> list[str]:
    """For an open document, whose lines are asked for on every keystroke. Do not change them."""
    return split_lines(text)


def bare(line: str) -> str:
    return line.rstrip("\r\n")


def line_ends(text: str) -> set[str]:
    return set(_LINE_END.findall(text))


def usual_line_end(text: str) -> str:
    crlf = text.count("\r\n")
    tally = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    return max(tally, key=tally.__getitem__)


def usual_indent(text: str) -> str:
    """One level of indentation."""
    found = re.search(r":[ \t]*(?:\r\n?|\n)+([ \t]+)\S", text)
    return found[1] if found else "    "


def with_line_end(text: str, end: str = "\n") -> str:
    return _LINE_END.sub(end, text) if "\r" in text or end != "\n" else text


def to_units(line: str, column: int, encoding: str) -> int:
    """A column in code points, as a column in an LSP position encoding."""
    prefix = line[:column]
    if encoding == "utf-32" or prefix.isascii():
        return len(prefix)
    if encoding == "utf-8":
        return len(prefix.encode("utf-8", "surrogatepass"))
    return len(prefix.encode("utf-16-le", "surrogatepass")) // 2


def from_units(line: str, units: int, encoding: str) -> int:
    """The reverse of `to_units`. A column past the end of the line is its end."""
    line = bare(line)
    if encoding == "utf-32" or line.isascii():
        return min(units, len(line))
    for column, character in enumerate(line):
        units -= to_units(character, 1, encoding)
        if units < 0:
            return column
    return len(line)


def offset_at(lines: list[str], line: int, units: int, encoding: str) -> int:
    """The offset in the text of a zero-based position."""
    column = from_units(lines[line], units, encoding) if line < len(lines) else 0
    return sum(map(len, lines[:line])) + column
