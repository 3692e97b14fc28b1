"""Tries small edits on suspicious lines until the failing tests pass and nothing else breaks."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from greenloop.agents.repair.mutations import Mutation, Mutator
from greenloop.core.edits import Edit
from greenloop.core.findings import Suspect
from greenloop.core.protocols import Bench
from greenloop.workspace.text import decode

_MOST_WITNESSES = 150
_RIVALS = 40  # candidates that are still tried after the first that works


@dataclass(frozen=True)
class Candidate:
    suspect: Suspect
    mutation: Mutation

    def __str__(self) -> str:
        return f"{self.mutation} at {self.suspect.path}:{self.suspect.line}"


@dataclass
class Found:
    edits: dict[str, Edit]
    steps: list[str] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)
    failing: list[str] = field(default_factory=list)
    tried: int = 0
    out_of_time: bool = False


class Search:
    def __init__(
        self, bench: Bench, suspects: Sequence[Suspect], seconds: float, say: Callable[[str], None]
    ) -> None:
        self._bench, self._suspects, self._say = bench, suspects, say
        self._deadline = time.monotonic() + seconds
        self._told = time.monotonic()
        self._guards: list[str] = []  # tests that earlier candidates broke

    async def run(self, failing: Sequence[str], edits: Sequence[Edit]) -> Found:
        """Independent faults are fixed one after another."""
        found = Found({edit.path: edit for edit in edits}, failing=list(failing))
        hopeless: set[str] = set()
        while (tests := [t for t in found.failing if t not in hopeless]) and not found.out_of_time:
            ran = {test for suspect in self._suspects for test in suspect.tests}
            lead = next((test for test in tests if test in ran), tests[0])
            if not await self._fix(lead, found):
                lines = [s for s in self._suspects if lead in s.tests]
                hopeless |= {
                    t
                    for t in tests
                    if all((t in s.tests) == (s in lines) for s in self._suspects[:50])
                }
                hopeless |= {lead, *(test for test in tests if test not in ran)}
        return found

    async def _fix(self, lead: str, found: Found) -> bool:
        hits: list[tuple[Candidate, Edit, set[str]]] = []
        rivals = 0
        for candidate in self._candidates(lead, found):
            if time.monotonic() > self._deadline:
                found.out_of_time = True
                break
            if any(len(cured) == len(found.failing) for _, _, cured in hits):
                if await self._accept(hits, found, whole_only=True, rivals=rivals):
                    return True
                rivals = rivals + 1 if hits else 0
            edit = self._edit(candidate, found)
            if cured := await self._cures(candidate, edit, lead, found):
                hits.append((candidate, edit, cured))
            elif hits and not any(len(c) == len(found.failing) for _, _, c in hits):
                rivals += 1
                if rivals > _RIVALS * 3 and await self._accept(hits, found):
                    return True
        return await self._accept(hits, found)

    async def _accept(
        self,
        hits: list[tuple[Candidate, Edit, set[str]]],
        found: Found,
        whole_only: bool = False,
        rivals: int = 0,
    ) -> bool:
        if whole_only and rivals < _RIVALS:
            return False
        hits.sort(key=lambda hit: -len(hit[2]))
        while hits:
            candidate, edit, cured = hits.pop(0)
            edits = [*found.edits.values(), edit]
            if self._guards and len(await self._bench.passing(self._guards, edits)) < len(
                self._guards
            ):
                continue
            self._say(f"Trying {candidate} against all the checks")
            began = time.monotonic()
            broken = await self._bench.regressions(edits)
            if not found.steps and not self._guards:
                self._deadline += time.monotonic() - began  # a slow suite is not a slow search
            if broken:
                self._guards += [f.id for f in broken if f.kind in ("test", "timeout")][:3]
                continue
            found.edits[edit.path] = edit
            found.steps.append(str(candidate))
            found.alternatives += [str(other) for other, _, also in hits if also == cured]
            found.failing = [test for test in found.failing if test not in cured]
            return True
        return False

    async def _cures(self, candidate: Candidate, edit: Edit, lead: str, found: Found) -> set[str]:
        """The failing tests that pass with this edit; none if it breaks a test of the same line."""
        bench, edits = self._bench, [*found.edits.values(), edit]
        found.tried += 1
        if time.monotonic() - self._told > 3:
            self._told = time.monotonic()
            self._say(f"Tried {found.tried} edits; now {candidate}")
        if not await bench.passing([lead], edits):
            return set()
        witnesses = bench.witnesses(candidate.suspect.path, candidate.suspect.line)[
            :_MOST_WITNESSES
        ]
        if witnesses and len(await bench.passing(witnesses, edits)) < len(witnesses):
            return set()
        cured, rest = {lead}, [test for test in found.failing if test != lead]
        for _ in range(10):
            if not rest:
                break
            cured |= await bench.passing(rest, edits)
            rest = [test for test in rest if test not in cured][1:]
        return cured

    def _text(self, path: str, found: Found) -> bytes:
        return (found.edits[path].content if path in found.edits else self._bench.read(path)) or b""

    def _edit(self, candidate: Candidate, found: Found) -> Edit:
        path = candidate.suspect.path
        text = decode(self._text(path, found))
        return Edit(path=path, content=text.encode(candidate.mutation.apply(text.text), path))

    def _candidates(self, lead: str, found: Found) -> Iterator[Candidate]:
        """Likely slips on likely lines first."""
        traced = any(lead in suspect.tests for suspect in self._suspects)
        suspects = [s for s in self._suspects if not traced or not s.tests or lead in s.tests]
        for group in ([s for s in suspects if s.tests], [s for s in suspects if not s.tests]):
            places = {(suspect.path, suspect.line): suspect for suspect in group}
            candidates = [
                Candidate(places[path, mutation.line], mutation)
                for path in dict.fromkeys(path for path, _ in places)
                for mutation in Mutator(decode(self._text(path, found)).text).mutations(
                    {line for where, line in places if where == path}
                )
            ]
            yield from sorted(
                candidates, key=lambda c: c.mutation.cost / (c.suspect.score + 0.05) ** 2
            )
