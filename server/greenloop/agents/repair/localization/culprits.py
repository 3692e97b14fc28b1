"""Finds the smallest part of the user's edit that breaks the tests, by delta debugging."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from greenloop.core.edits import Edit
from greenloop.core.findings import Finding
from greenloop.core.words import count, some
from greenloop.source.syntax import parse
from greenloop.workspace.diffs import Hunk, hunks
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of

SECONDS = 10
_MOST_CAUSES = 4
# Runs tests with some edits in place, and gives those that pass.
Trial = Callable[[Sequence[str], Sequence[Edit]], Awaitable[frozenset[str]]]


@dataclass(frozen=True)
class Part:
    """A part of the edit: lines of the green file, and what has become of them."""

    path: str
    hunk: Hunk

    @property
    def lines(self) -> range:
        """Where it is now; for a removal, the line before the gap."""
        first, last = self.hunk.new_start + 1, self.hunk.new_end
        return range(first, last + 1) if last >= first else range(max(last, 1), max(last, 1) + 1)


@dataclass(frozen=True)
class Culprit:
    part: Part
    tests: tuple[str, ...]

    def finding(self) -> Finding:
        path, lines = self.part.path, self.part.lines
        return Finding(
            source="greenloop",
            id=f"culprit:{path}:{lines[0]}",
            code="culprit",
            path=path,
            line=lines[0],
            end_line=lines[-1],
            message=f"this edit breaks {count(len(self.tests), 'test')}\n{some(self.tests, 10)}",
        )


class RecentEdit:
    """What has changed since the tests last passed."""

    def __init__(self, base: Snapshot, green: Mapping[str, bytes]) -> None:
        self._old = {path: data.splitlines(keepends=True) for path, data in green.items()}
        self._new = {path: (base.read(path) or b"").splitlines(keepends=True) for path in green}
        self.parts = [
            Part(path, piece)
            for path in sorted(green)
            for hunk in hunks(self._old[path], self._new[path])
            for piece in _by_line(hunk)
        ]

    def without(self, parts: Sequence[Part]) -> list[Edit]:
        files: dict[str, list[bytes]] = {}
        for part in sorted(set(parts), key=lambda part: part.hunk, reverse=True):
            lines, hunk = files.setdefault(part.path, list(self._new[part.path])), part.hunk
            lines[hunk.new_start : hunk.new_end] = self._old[part.path][hunk.start : hunk.end]
        return [Edit(path=path, content=b"".join(lines)) for path, lines in files.items()]

    async def culprits(self, trial: Trial, failing: Sequence[str]) -> list[Culprit]:
        """Nothing is blamed for a test that fails without the whole edit too, as a new one does."""
        deadline = time.monotonic() + SECONDS
        found: dict[Part, tuple[str, ...]] = {}
        left = list(failing) if self.parts else []

        async def passing(tests: Sequence[str], parts: Sequence[Part]) -> frozenset[str]:
            edits = self.without(parts)
            for edit in edits:
                if await asyncio.to_thread(parse, source_of(edit.content)) is None:
                    return frozenset()
            return await trial(tests, edits)

        for _ in range(_MOST_CAUSES):
            if not left or time.monotonic() > deadline:
                break
            broken = [left.pop(0)]
            cures = functools.partial(passing, tuple(broken))
            if not await cures(self.parts):
                continue
            parts, unknown = await _minimal(self.parts, cures, deadline), left
            while unknown:  # Each run stops at its first failure.
                cured = await passing(unknown, parts)
                broken += [test for test in unknown if test in cured]
                unknown = [test for test in unknown if test not in cured][1:]
                if time.monotonic() > deadline:
                    break
            left = [test for test in left if test not in broken]
            found |= {part: (*found.get(part, ()), *broken) for part in parts}
        return [Culprit(part, tests) for part, tests in found.items()]


def _by_line(hunk: Hunk) -> list[Hunk]:
    """Neighbouring lines that were each rewritten are parts of their own."""
    size = hunk.end - hunk.start
    if size != hunk.new_end - hunk.new_start:
        return [hunk]
    old, new = hunk.start, hunk.new_start
    return [Hunk(old + n, old + n + 1, new + n, new + n + 1) for n in range(size)]


async def _minimal(
    parts: list[Part], cures: Callable[[Sequence[Part]], Awaitable[object]], deadline: float
) -> list[Part]:
    """Zeller's ddmin: parts that cure if taken back, none of which can be spared."""
    pieces = 2
    while len(parts) > 1 and time.monotonic() < deadline:
        size = -(-len(parts) // pieces)
        chunks = [parts[start : start + size] for start in range(0, len(parts), size)]
        rests = [[part for part in parts if part not in chunk] for chunk in chunks]
        subsets = chunks if len(chunks) == 2 else [*chunks, *rests]
        for subset in subsets:
            if time.monotonic() < deadline and await cures(subset):
                parts, pieces = subset, 2 if subset in chunks else max(pieces - 1, 2)
                break
        else:
            if size == 1:
                break
            pieces = min(2 * pieces, len(parts))
    return parts
