"""Bytes, text, lines and positions. Only CR, LF and CRLF end a line, as in Python and LSP."""

import codecs
import functools
import re
from dataclasses import dataclass

from greenloop.core.errors import Refused

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")
_FALSE_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_CODING = re.compile(rb"^[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True)
class Text:
    """A file's text, with what is needed to give back the very bytes that it came from."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str, path: str) -> bytes:
        try:
            return self.bom + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise Refused(
                f"{path} is in {self.encoding}, which cannot hold {text[error.start]!r}. "
                "Use an escape sequence, or convert the file to UTF-8."
            ) from None


def decode(data: bytes) -> Text:
    """Never fails and never loses a byte: latin-1 can hold whatever the others cannot."""
    options = [(bom, name) for bom, name in _BOMS if data.startswith(bom)]
    for line in data[:1000].splitlines()[:2]:
        if declared := _CODING.match(line):
            options.append((b"", declared[1].decode()))
    for bom, encoding in (*options, (b"", "utf-8"), (b"", "cp1252")):
        try:
            text = data[len(bom) :].decode(encoding)
            if bom + text.encode(encoding) == data:
                return Text(text, codecs.lookup(encoding).name, bom)
        except (UnicodeError, LookupError):
            continue
    return Text(data.decode("latin-1"), "latin-1")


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
