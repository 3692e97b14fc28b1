"""What a patch changes at the program's borders, as its tests have seen on both sides."""

from typing import Literal

from greenloop.core.difference import Difference
from greenloop.core.value import Value
from greenloop.core.words import count, headline

Border = Literal[
    "status",
    "response",
    "header",
    "queries",
    "rows",
    "column",
    "mail",
    "outgoing",
    "file",
    "log",
    "warning",
    "result",
]
How = Literal["added", "removed", "count", "order", "value", "text"]
Path = tuple[str | int, ...]

_NOUNS = {"mail": "mail", "outgoing": "outgoing request"}
_LONGEST = 100


class Effect(Difference):
    """Its `call` is a request such as `GET /users`, or else a test or a function's call."""

    border: Border
    how: How
    part: Path = ()  # Keys and indices; a table and a column; or a verb and a table.
    elsewhere: int = 0  # So many other routes show it too.
    framework: str = ""  # The one that answered the request.
    step: int = 0  # The test makes that request so many lines below its beginning.

    @property
    def is_grave(self) -> bool:
        """Other words or values are most often just what was wanted."""
        is_structural = self.how in ("added", "removed", "count")
        return self.border == "status" or (is_structural and self.border not in ("log", "warning"))

    def __str__(self) -> str:
        if self.border == "result":
            return f"{super().__str__()} (in {self.test})"
        others = f" and {count(self.elsewhere, 'other route')}" if self.elsewhere else ""
        return f"{self.call}{others}: {self._remark()}"

    def _remark(self) -> str:
        before, after, part = self.before, self.after, self.part
        match self.border, self.how:
            case "status", _:
                return f"answered {before}, now answers {after}"
            case "queries", "removed":
                return f"no longer filters {part[0]} by {part[1]}"
            case "queries", _:
                repeated = f" ({part[1]} alike on {part[0]})" if part else ""
                noun = "query" if before == "1" else "queries"
                return f"made {before} {noun}, now makes {after}{repeated}"
            case "rows", _:
                did = f"{str(part[0]).removesuffix('e')}ed {count(int(before), 'row')}"
                return f"{did} of {part[1]}, now {part[0]}s {after}"
            case "mail" | "outgoing", "count" if not part:
                return f"sent {count(int(before), _NOUNS[self.border])}, now sends {after}"
            case "log" | "warning", "added" | "removed":
                verb = "logs" if self.border == "log" else "warns with"
                when = "now" if self.how == "added" else "no longer"
                return f"{when} {verb} {part[0]} {headline(before or after, _LONGEST)!r}"
            case "header", "added" | "removed":
                return f"{'has a new' if self.how == 'added' else 'has lost the'} header {part[0]}"
            case "file", "added" | "removed" if len(part) == 1:
                return f"{'now' if self.how == 'added' else 'no longer'} writes the file {part[0]}"
        return self._remark_on_a_tree()

    def _remark_on_a_tree(self) -> str:
        before, after = headline(self.before, _LONGEST), headline(self.after, _LONGEST)
        path = "".join("[]" if isinstance(each, int) else f".{each}" for each in self.part)
        path, whole = path.lstrip("."), f"the {_NOUNS.get(self.border, self.border)}"
        if self.border in _NOUNS:
            path = path.removeprefix("[]").lstrip(".")
        subject = f"{whole}'s {path}" if path else whole
        if self.border in ("column", "header", "file"):
            subject = f"{whole} {path}"
        if self.how == "text" and not (before and after):
            return f"{subject} {'now' if after else 'no longer'} says {before or after!r}"
        items = "item" if before == "1" else "items"
        return {
            "added": f"{whole} has a new field, {path}",
            "removed": f"{whole} has lost the field {path}",
            "count": f"{subject} had {before} {items}, now has {after}",
            "order": f"{subject} is in another order",
            "value": f"{subject} was {before}, is now {after}",
            "text": f"{subject} said {before!r}, now says {after!r}",
        }[self.how]


class Effects(Value):
    differences: tuple[Effect, ...] = ()  # The gravest first.
    left_out: int = 0  # So many lesser ones.
    tests: int = 0  # So many were compared, and had something to show.
    untried: int = 0  # There was no time for these.
    setback: str = ""
