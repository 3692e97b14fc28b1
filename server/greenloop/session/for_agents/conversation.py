"""Follows one conversation with an agent, from one hook event to the next."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from filelock import AsyncFileLock

from greenloop.core.consent import KINDS
from greenloop.core.findings import tally
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.core.words import some
from greenloop.session.for_agents.after_edit import new_failures
from greenloop.session.for_agents.briefing import causes, fitted
from greenloop.session.for_agents.notes import Note, note_file, read_note, write_note
from greenloop.session.for_agents.stopping import MOST_REFUSALS, Ruling, only_lacks_consent, rule
from greenloop.session.moments import (
    Moment,
    as_it_was,
    moment_of_commit,
    this_moment,
    with_ignored_as_at,
)
from greenloop.session.session import Session
from greenloop.workspace import git
from greenloop.workspace.secrets import HiddenFiles, redactor_for
from greenloop.workspace.snapshot import Snapshot

STOP_SECONDS = 840  # `init` gives the hook a minute more, so that the human hears of a timeout.


@contextlib.asynccontextmanager
async def open_conversation(session: Session, name: str) -> AsyncIterator["Conversation"]:
    """An agent may make several edits at once. Their hooks take turns."""
    file = note_file(session.project.root, name)
    file.parent.mkdir(exist_ok=True)
    async with AsyncFileLock(file.with_suffix(".lock")):
        yield Conversation(session, file, await session.project.snapshot())


class Conversation:
    def __init__(self, session: Session, file: Path, now: Snapshot) -> None:
        self._session, self._tree, self._file, self._now = session, session.project.tree, file, now
        self._note = read_note(file)

    def _write(self, note: Note, **changes: object) -> None:
        write_note(self._file, note.model_copy(update=changes), self._now.blobs)

    async def started(self) -> None:
        """This also comes halfway through the work, as when the agent compacts its memory."""
        note = self._note
        if note is None or note.stage == "let_go":
            moment = await this_moment(self._tree, self._now)
            note = Note(began=moment, base=moment, stage="started")
        self._write(note)

    async def prompted(self) -> None:
        """Work that the user has interrupted is still the agent's to prove."""
        note = self._note
        if note is None or note.stage != "at_work":
            moment = await this_moment(self._tree, self._now)
            began = note.began if note and note.stage == "let_go" else moment
            note = Note(began=began, base=moment, raised=note.raised if note else ())
        self._write(note)

    async def _note_or_head(self) -> Note | None:
        if self._note or not await git.head_of(self._now.root):
            return self._note
        head = await moment_of_commit(self._tree, self._now, "HEAD")
        return Note(began=head, base=head)

    async def edited(self) -> str:
        """What to tell the agent, if anything."""
        note = await self._note_or_head()
        if note is None:
            return ""
        self._write(note, stage="at_work")
        before = (await as_it_was(note.base, self._tree, self._now)).snapshot
        before = with_ignored_as_at(note.base, self._tree, before)
        failures, known = await new_failures(self._session, before, self._now, note.failing)
        self._write(note, stage="at_work", failing=tuple(dict.fromkeys(known)))
        if not failures:
            return ""
        return fitted([f"greenloop: new since your edit, {tally(failures)}.", *causes(failures)])

    async def stopping(self, was_sent_back: bool) -> Ruling:
        note = await self._note_or_head()
        if note is None:
            return Ruling()
        if was_sent_back and self._note is None:  # The count is lost, and a loop must end.
            note = note.model_copy(update={"refusals": MOST_REFUSALS})
        ruling = await self._judge(note)
        raised = (*note.raised, *ruling.raised)
        if ruling.for_agent and ruling.for_human:  # It holds, and only has something to hear.
            self._write(note, stage="at_work", raised=raised)
        elif ruling.for_agent:
            self._write(note, stage="at_work", raised=raised, refusals=note.refusals + 1)
        else:
            base = await this_moment(self._tree, self._now)
            self._write(Note(began=note.began, base=base, stage="let_go", raised=raised))
        return ruling

    async def _judge(self, note: Note) -> Ruling:
        before = await as_it_was(note.base, self._tree, self._now)
        has_python = any(path.endswith(".py") for path in (*note.base.files, *self._now.entries))
        if not has_python:
            return Ruling()
        try:
            async with asyncio.timeout(STOP_SECONDS):
                if before.snapshot.digest == self._now.digest:
                    return await self._judge_ignored_files(note)
                run, with_consent = await self._prove(note.base), None
                if only_lacks_consent(run):
                    # That proof ends before it looks for breaks, and no break may hide behind it.
                    with_consent = await self._prove(note.base, KINDS)
        except TimeoutError:
            late = f"greenloop: the agent's work is NOT proven: that took over {STOP_SECONDS} s."
            return Ruling(for_human=late, is_a_warning=True)
        ruling = rule(run, with_consent, note)
        return ruling._replace(for_agent=self._without_secrets(ruling.for_agent))

    async def _judge_ignored_files(self, note: Note) -> Ruling:
        """There is no patch to prove, but a local setting can break tests as well as code can."""
        before = with_ignored_as_at(note.base, self._tree, self._now)
        failures, _ = await new_failures(self._session, before, self._now, (), is_final=True)
        if not failures:
            return Ruling()
        changed = some(sorted(before.entries.differences(self._now.entries)))
        said = [f"greenloop: since the change to {changed}, {tally(failures)}.", *causes(failures)]
        if note.refusals < MOST_REFUSALS:
            return Ruling(self._without_secrets(fitted(said)))
        return Ruling(for_human=fitted(said), is_a_warning=True)

    def _without_secrets(self, text: str) -> str:
        said = HiddenFiles(self._tree, self._now).unquoted(text)
        return redactor_for(self._tree, self._now, {})(said)

    async def _prove(self, base: Moment, allow: tuple[str, ...] = ()) -> RunState:
        against = "the start of the agent's turn"
        request = Request(kind="verify", against=against, may_be_empty=True, allow=allow)
        run = self._session.runs.start(request, base)
        try:
            return await run.wait()
        finally:
            if allow:  # Nobody has consented, so it stays out of the history.
                self._session.project.journal.forget(run.id)
