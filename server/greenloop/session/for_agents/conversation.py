"""Follows one conversation with an agent through the work trees that it visits."""

import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

from greenloop.core.value import Value
from greenloop.session.for_agents import notes
from greenloop.session.for_agents.agent_session import AgentSessions
from greenloop.session.for_agents.briefing import fitted
from greenloop.session.for_agents.notes import Note, Trail
from greenloop.session.for_agents.stopping import Ruling
from greenloop.session.for_agents.tree_work import TreeWork
from greenloop.session.root import is_a_project, root_among
from greenloop.workspace import process
from greenloop.workspace.authorship import recent_commits
from greenloop.workspace.repository import find_repository

_WAITING = "greenloop: the work is not judged yet, since a subagent is still at it."
_WRAPPERS = 3  # So many shells and launchers may stand between an agent and its hook.


class AgentEvent(Value):
    kind: Literal["start", "prompt", "edit", "stop"]
    conversation: str
    folder: str
    file: str  # The one that it has edited, if that is known.
    subagent: str
    was_sent_back: bool
    is_the_users: bool  # Otherwise this prompt is the report of a task in the background.
    awaits_subagents: bool
    python: str
    process: int  # The hook's own.


class Conversation:
    def __init__(self, sessions: AgentSessions, event: AgentEvent) -> None:
        self._sessions, self._event = sessions, event
        self._file = notes.trail_file(event.conversation)
        self._trail = notes.read(Trail, self._file)
        roots = map(Path, self._trail.roots if self._trail else ())
        self._roots = [root for root in roots if root.is_dir()]

    async def answer(self) -> Ruling:
        event = self._event
        places = [Path(event.file).parent] if event.file else []
        roots = (root_among(each, self._roots) for each in (*places, Path(event.folder)))
        here = next(filter(self._is_to_be_followed, roots), None)
        if event.kind in ("start", "prompt"):
            return await self._begin(here)
        if event.kind == "edit":
            return await self._edited(here) if here else Ruling()
        return await self._stopping(here)

    def _is_to_be_followed(self, root: Path) -> bool:
        """Outside a repository, nothing tells how the files were before the agent came."""
        is_midway = self._event.kind in ("edit", "stop") and root not in self._roots
        return is_a_project(root) and not (is_midway and find_repository(root) is None)

    @contextlib.asynccontextmanager
    async def _work_in(self, root: Path) -> AsyncIterator[TreeWork]:
        file = notes.note_file(root, self._event.conversation)
        async with self._sessions.of(root, self._event.python) as agents, notes.locked(file):
            checks = await agents.checks()
            yield TreeWork(agents, checks, file, await agents.session.project.snapshot())

    async def _arrive(self, work: TreeWork, root: Path) -> None:
        event = self._event
        await work.arrive(notes.read(Trail, self._file), event.subagent, event.was_sent_back)
        is_a_move = root not in self._roots or (root != self._roots[-1] and not event.subagent)
        if work.note and is_a_move:
            async with notes.locked(self._file):
                trail = notes.read(Trail, self._file) or Trail(since=time.time())
                roots = [each for each in trail.roots if each != str(root)]
                roots.insert(0 if event.subagent else len(roots), str(root))
                notes.write(self._file, trail.model_copy(update={"roots": tuple(roots)}))

    def _note_in(self, root: Path) -> Note | None:
        return notes.read(Note, notes.note_file(root, self._event.conversation))

    def _is_unfinished(self, root: Path) -> bool:
        note = self._note_in(root)
        return bool(note and (note.has_edits or note.owed or note.late_news))

    async def _begin(self, here: Path | None) -> Ruling:
        """A tree that the agent has left, and owes nothing in, may be someone else's by now."""
        event, trail, since = self._event, self._trail, time.time()
        await self._leave_for(here)
        roots = [root for root in self._roots if root != here and self._is_unfinished(root)]
        rulings = {}
        for root in (*roots, *filter(None, [here])):
            async with self._work_in(root) as work:
                if trail and root not in self._roots:  # It has moved here, and may be at work.
                    work.note = None  # It has been away, so what was noted no longer holds.
                    left = self._note_in(self._roots[-1]) if self._roots else None
                    if left and left.stage == "at_work":
                        await work.arrive(trail, "", was_sent_back=False)
                rulings[root] = await work.begin(event.kind == "prompt", event.is_the_users)
                if root == here:
                    work.warm_up()
        if trail is None or (event.kind == "prompt" and event.is_the_users):
            trail = Trail(since=since, known=await recent_commits(here, since) if here else ())
        processes = process.ancestors_of(event.process)[:_WRAPPERS]
        async with notes.locked(self._file):
            update = {"roots": tuple(map(str, rulings)), "processes": tuple(processes)}
            notes.write(self._file, trail.model_copy(update=update))
        return _joined(rulings, here)

    async def _leave_for(self, here: Path | None) -> None:
        if self._roots and self._roots[-1] != here and not self._event.subagent:
            async with self._work_in(self._roots[-1]) as work:
                await work.leave()

    async def _edited(self, here: Path) -> Ruling:
        await self._leave_for(here)
        async with self._work_in(here) as work:
            await self._arrive(work, here)
            return await work.edited()

    async def _stopping(self, here: Path | None) -> Ruling:
        """A subagent answers only for a tree of its own. Elsewhere the work may be half done."""
        event, rulings = self._event, {}
        await self._leave_for(here)
        others = [] if event.subagent else filter(self._is_unfinished, self._roots)
        for root in dict.fromkeys(filter(None, (here, *others))):
            async with self._work_in(root) as work:
                if root == here:
                    await self._arrive(work, root)
                if event.awaits_subagents:
                    await work.leave()
                    rulings[root] = Ruling(for_human=_WAITING * self._is_unfinished(root))
                elif work.note and event.subagent in ("", work.note.owner):
                    rulings[root] = await work.stopping()
        return _joined(rulings, here)


def _joined(rulings: dict[Path, Ruling], here: Path | None) -> Ruling:
    for_agent, for_human = [], []
    for root, ruling in rulings.items():
        place = "" if root == here else f"In {root}: "
        for_agent.append(ruling.for_agent and place + ruling.for_agent)
        for_human.append(ruling.for_human and place + ruling.for_human)
    is_a_warning = any(each.is_a_warning for each in rulings.values())
    return Ruling(fitted(for_agent), fitted(for_human), is_a_warning)
