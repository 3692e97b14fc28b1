"""Adds to and removes from JSON as text, so that comments, order and layout all stay.

Editors allow comments and trailing commas in these files, which `json` would refuse or lose.
"""

import json
import re
from dataclasses import dataclass, field

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"{_STRING}|(?P<extra>//[^\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(?P<extra>,)(?=\s*[\]}}])")
_NEXT_TOKEN = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder()


@dataclass
class Node:
    start: int  # In an object, that of its key.
    opens_at: int
    end: int
    value: object
    key: str | None
    comma: int | None  # Where the one after it is.
    children: list["Node"] = field(default_factory=list)

    def child(self, key: str) -> "Node | None":
        """Of two with one key, readers take the last."""
        return next((each for each in reversed(self.children) if each.key == key), None)


def parse(text: str) -> Node:
    """Raises ValueError, with the line."""
    with_commas = _blanked(_COMMENT, text)
    strict = _blanked(_TRAILING_COMMA, with_commas)
    json.loads(strict)

    def next_token(offset: int) -> int:
        return found.start() if (found := _NEXT_TOKEN.search(strict, offset)) else len(strict)

    def node_at(start: int, has_a_key: bool) -> Node:
        key, after_key = _DECODER.raw_decode(strict, start) if has_a_key else (None, start)
        value, end = _DECODER.raw_decode(strict, opens_at := next_token(after_key))
        comma = with_commas.find(",", end, next_token(end))
        node = Node(start, opens_at, end, value, key, None if comma < 0 else comma)
        done = opens_at + 1
        while isinstance(value, dict | list) and next_token(done) < end - 1:
            node.children.append(node_at(next_token(done), has_a_key=isinstance(value, dict)))
            done = node.children[-1].end
        return node

    return node_at(next_token(0), has_a_key=False)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """With spaces in place of what strict JSON forbids, so that all else stays where it is."""
    return pattern.sub(lambda each: re.sub(".", " ", each[0]) if each["extra"] else each[0], text)


def appended(text: str, parent: Node, key: str | None, value: object) -> str:
    """The text, with one more member in an object, or with no key one more item in an array."""
    step = re.search(r"^[ \t]+(?=\")", text, re.MULTILINE)
    unit = step[0] if step else "  "
    outer = _indent_at(text, parent.opens_at)
    new = ("" if key is None else f"{json.dumps(key)}: ") + json.dumps(value, indent=unit)
    new = f"\n{new}".replace("\n", f"\n{outer}{unit}")
    closer = parent.end - 1
    at = len(text[:closer].rstrip())  # After any comment that follows the last member.
    if not parent.children:
        return f"{text[:at]}{new}\n{outer}{text[closer:]}"
    last = parent.children[-1]
    if last.comma is not None:
        return f"{text[:at]}{new},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{new}{text[at:]}"


def without(text: str, parent: Node, child: Node) -> str:
    start = len(text[: child.start].rstrip())
    if child.comma is not None:
        rest = text[child.end : child.comma] + text[child.comma + 1 :]
    else:
        rest = text[child.end :]
    comments = _COMMENT.finditer(text, 0, start)
    follows_a_comment = any(each.end() == start and each[0].startswith("//") for each in comments)
    if follows_a_comment and not rest.lstrip(" \t").startswith("\n"):
        start = child.start  # The line's end stays, or what follows would join a comment.
    before = text[:start]
    if len(parent.children) == 1 and start == parent.opens_at + 1:
        return before + rest.lstrip()
    if child.comma is None and len(parent.children) > 1:
        comma = parent.children[-2].comma
        assert comma is not None
        before = before[:comma] + before[comma + 1 :]
    return before + rest


def _indent_at(text: str, offset: int) -> str:
    line = text[:offset].rpartition("\n")[2]
    return line[: len(line) - len(line.lstrip())]
