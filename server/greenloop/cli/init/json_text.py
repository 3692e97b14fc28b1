"""Adds to and removes from JSON as text, so that comments, order and layout all stay.

Editors allow comments and trailing commas in these files, which `json` would refuse or lose.
"""

import json
import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""\s+ | //[^\n]* | /\*.*?\*/ | (?P<token> "(?:[^"\\]|\\.)*" | [-+.\w]+ | . )""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"{": "}", "[": "]"}


@dataclass
class Node:
    start: int  # In an object, that of its key.
    end: int = 0
    value: object = None
    key: str | None = None
    opens_at: int = 0
    comma: int | None = None  # Where the one after it is.
    children: list["Node"] = field(default_factory=list)

    def child(self, key: str) -> "Node | None":
        """Of two with one key, readers take the last."""
        return next((each for each in reversed(self.children) if each.key == key), None)


def parse(text: str) -> Node:
    """Raises ValueError, with the line."""
    tokens = [each for each in _TOKEN.finditer(text) if each["token"]][::-1]

    def unexpected(token: re.Match[str]) -> ValueError:
        line = text.count("\n", 0, token.start()) + 1
        return ValueError(f"unexpected {token[0][:20]} in line {line}")

    def peek() -> str:
        if not tokens:
            raise ValueError("it ends too soon")
        return tokens[-1][0]

    def value() -> Node:
        first, token = peek(), tokens.pop()
        node = Node(token.start(), token.end(), opens_at=token.start())
        if first not in _CLOSERS:
            try:
                node.value = json.loads(first)
            except ValueError:
                raise unexpected(token) from None
            return node
        while peek() != _CLOSERS[first]:
            node.children.append(member() if first == "{" else value())
            if peek() == ",":
                node.children[-1].comma = tokens.pop().start()
            elif peek() != _CLOSERS[first]:
                raise unexpected(tokens[-1])
        node.end = tokens.pop().end()
        node.value = [each.value for each in node.children]
        if first == "{":
            node.value = {each.key: each.value for each in node.children}
        return node

    def member() -> Node:
        key = value()
        if peek() != ":" or not isinstance(key.value, str):
            raise unexpected(tokens[-1])
        tokens.pop()
        node = value()
        node.start, node.key = key.start, key.value
        return node

    top = value()
    if tokens:
        raise unexpected(tokens[-1])
    return top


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
    *_, previous = _TOKEN.finditer(text, 0, start)
    if previous[0].startswith("//") and not rest.lstrip(" \t").startswith("\n"):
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
