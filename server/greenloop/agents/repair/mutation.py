"""A candidate repair: a few replacements of text, and how unlikely a slip it undoes."""

from dataclasses import dataclass
from typing import NamedTuple


class Splice(NamedTuple):
    path: str
    start: int
    end: int
    new: str

    def overlaps(self, other: "Splice") -> bool:
        return self.path == other.path and self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Mutation:
    """Costs are on a log scale: 1 is an everyday slip, 4 a rare one, 7 a long shot."""

    splices: tuple[Splice, ...]
    line: int
    label: str
    cost: float
    effect: str = ""  # the same for two ways of writing one change, as `>= n` and `> n - 1`

    @property
    def path(self) -> str:
        return self.splices[0].path

    def __str__(self) -> str:
        return f"{self.label} at {self.path}:{self.line}"


def spliced(text: str, splices: list[Splice]) -> str:
    for splice in sorted(splices, reverse=True):
        text = text[: splice.start] + splice.new + text[splice.end :]
    return text
