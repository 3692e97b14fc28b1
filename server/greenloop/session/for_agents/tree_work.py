"""Follows one agent's work in one tree, from one hook event to the next."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from greenloop.core.findings import Finding, tally
from greenloop.core.words import headline, some
from greenloop.session import moments
from greenloop.session.for_agents.agent_session import AgentSession
from greenloop.session.for_agents.briefing import causes, fitted
from greenloop.session.for_agents.checks import CHECK_SECONDS, Checks, News
from greenloop.session.for_agents.notes import Note, Trail, locked, read, write_note
from greenloop.session.for_agents.stopping import MOST_REFUSALS, Judgement, Ruling, rule
from greenloop.session.moments import Stretch, Versions, versions_in
from greenloop.session.views import status_of
from greenloop.workspace import git
from greenloop.workspace.snapshot import Snapshot

STOP_SECONDS = 840  # The longest wait, where no daemon could go on with the proof.
_LATE = "The proof of the last turn has ended."
_OBSTACLE = "an obstacle"  # Among what has been raised.


class TreeWork:
    """It is for one event, during which the note's file is locked."""

    def __init__(self, agents: AgentSession, checks: Checks, file: Path, now: Snapshot) -> None:
        self._agents, self._session, self._file, self._now = agents, agents.session, file, now
        self._checks, self._tree = checks, agents.session.project.tree
        self.note = self._stored = read(Note, file)

    def _write(self, note: Note, **changes: object) -> None:
        self.note = note.model_copy(update=changes)
        if self.note != self._stored:
            write_note(self._file, self.note, self._now.blobs)
            self._stored = self.note

    async def arrive(self, trail: Trail | None, subagent: str, was_sent_back: bool) -> None:
        """In the middle of a turn. With no trail, no start was noted, and HEAD stands for it."""
        tree, now, earlier = self._tree, self._now, self.note
        if earlier and (trail is None or str(now.root) in trail.roots):
            return
        self.note, start = None, None
        if trail:
            start = await moments.moment_past(tree, now, trail.since, trail.known)
        elif await git.head_of(now.root):
            start = await moments.moment_of_commit(tree, now, "HEAD")
        # If it has been sent back already, the count is lost, and a loop must end.
        refusals = MOST_REFUSALS if was_sent_back and trail is None else 0
        if start:
            began = earlier.began if earlier else start
            self._write(Note(began=began, base=start, owner=subagent, refusals=refusals))

    async def begin(self, is_a_prompt: bool, is_the_users: bool) -> Ruling:
        """A session also starts halfway through the work, as when the agent compacts its memory.

        Work that the user has interrupted is still the agent's, and so is work not yet judged.
        """
        note = self.note
        if note is None or (note.stage != "at_work" and is_the_users):
            moment = await moments.this_moment(self._tree, self._now)
            note = note or Note(began=moment, base=moment)
            as_left = versions_in(self._now, note.owed)
            owed = {path: each for path, each in note.owed.items() if each == as_left[path]}
            base = moment.with_versions({path: note.base.files.get(path) for path in owed})
            began = note.began if note.stage == "let_go" else moment
            fresh = {"began": began, "base": base, "owed": owed, "stage": "started"}
            note = note.model_copy(update=fresh)
        self._write(note, late_news="", stage="at_work" if is_a_prompt else note.stage)
        return Ruling(note.late_news, note.late_news)

    def warm_up(self) -> None:
        """What passes now tells at once, after an edit, which failures are new."""
        agents = self._agents
        if agents.is_live and not (self._session.reaches_outside or self._checks.turn.locked()):
            self._checks.begin(self._now)
            agents.mask_for(self._now)  # The first failure must not wait for this to be made.

    async def leave(self) -> None:
        """It may have edited through a shell, of which we have not heard."""
        if (note := self.note) and note.stage == "at_work" and not note.has_edits:
            before = await moments.as_it_was(note.base, self._tree, self._now)
            self._write(note, has_edits=before.snapshot.digest != self._now.digest)

    async def edited(self) -> Ruling:
        if (note := self.note) is None:
            return Ruling()
        agents, checks, now = self._agents, self._checks, self._now
        may_test = agents.proofs.make_way(now.digest)
        async with checks.turn:
            if may_test and _has_edited_python(note, now):
                checks.begin(now)  # It need not wait for git.
            checkout = await moments.as_it_was(note.base, self._tree, now)
            before = moments.with_ignored_as_at(note.base, self._tree, checkout.snapshot)
            has_edits, news = checkout.snapshot.digest != now.digest, News()
            if may_test and not checks.session.is_unread(before, now, may_guess=True):
                checks.begin(now)
                news = await checks.news(before, now, note.failing, CHECK_SECONDS)
        said, raised = [note.late_news], note.raised
        if news.failures:
            said.append(self._failures("new since your edit", news.failures))
        elif news.still_running:
            said.append(
                f"greenloop: your edit has no verdict yet ({news.still_running}). "
                "You will hear of any failure after your next step."
            )
        elif news.obstacle and _OBSTACLE not in raised:
            said.append(f"greenloop cannot test your edits. {headline(news.obstacle, 600)}")
            raised += (_OBSTACLE,)
        elif has_edits and agents.is_live and not news.obstacle:
            seconds = sum(each.seconds for each in checks.session.state.results.values())
            agents.proofs.begin_ahead(self._file.stem, Stretch(checkout, now), seconds)
        changes = {"has_edits": has_edits or note.has_edits, "raised": raised, "late_news": ""}
        failing = news.failing
        if failing is None:
            failing = (*note.failing, *(each.id for each in news.failures))
        self._write(note, stage="at_work", failing=tuple(dict.fromkeys(failing)), **changes)
        return Ruling(fitted(said), note.late_news)

    async def stopping(self) -> Ruling:
        if (note := self.note) is None:
            return Ruling()
        before = await moments.as_it_was(note.base, self._tree, self._now)
        ruling, is_judged = await self._judge(note, Stretch(before, self._now))
        raised = (*note.raised, *ruling.raised)
        if ruling.for_agent:
            # If the human is told something too, the work holds, and this is only a remark.
            refusals = note.refusals + (not ruling.for_human)
            self._write(note, stage="at_work", has_edits=True, raised=raised, refusals=refusals)
            return ruling
        paths = () if is_judged else before.snapshot.entries.differences(self._now.entries)
        base = await moments.this_moment(self._tree, self._now)
        base = base.with_versions(versions_in(before.snapshot, paths))
        owed, kept = versions_in(self._now, paths), {"began": note.began, "owner": note.owner}
        self._write(Note(**kept, base=base, stage="let_go", owed=owed, raised=raised))
        return ruling._replace(for_human=ruling.for_human or note.late_news)

    async def _judge(self, note: Note, stretch: Stretch) -> tuple[Ruling, bool]:
        """Also says whether that settles it."""
        session, now, before = self._session, self._now, stretch.before.snapshot
        if not any(path.endswith(".py") for path in (*note.base.files, *now.entries)):
            return Ruling(), True
        with_ignored = moments.with_ignored_as_at(note.base, self._tree, before)
        is_no_patch = before.digest == now.digest
        if self._checks.session.is_unread(with_ignored, now, may_guess=is_no_patch):
            return Ruling(), True
        seconds = session.project.settings().stop_seconds if self._agents.is_live else STOP_SECONDS
        if is_no_patch:
            # There is no patch to prove, but a local setting can break tests as well as code can.
            return await self._by_the_tests(note, with_ignored, seconds) or Ruling(), True

        may_refuse = note.refusals < MOST_REFUSALS
        if may_refuse and note.failing and (ruling := await self._by_the_tests(note, with_ignored)):
            return ruling, False
        proving = self._agents.proofs.join(self._file.stem, stretch)
        await asyncio.wait([proving], timeout=seconds)
        may_look = may_refuse and not (proving.done() and proving.result().has_a_verdict)
        if may_look and (ruling := await self._by_the_tests(note, with_ignored)):
            return ruling, False
        if proving.done():
            ruling = rule(proving.result(), note)
            ruling = ruling._replace(for_agent=self._without_secrets(ruling.for_agent))
            return ruling, proving.result().has_a_verdict
        doing = status_of(session.state).detail
        late = f"greenloop: the agent's work is NOT confirmed yet ({doing})."
        if self._agents.is_live:
            paths = before.entries.differences(now.entries)
            self._agents.in_the_background(self._tell_later(proving, versions_in(now, paths)))
            late += " The proof goes on, and you will hear how it ends with your next prompt."
        return Ruling(for_human=late, is_a_warning=True), False

    async def _by_the_tests(
        self, note: Note, before: Snapshot, seconds_for_all: float | None = None
    ) -> Ruling | None:
        """What the likely tests, or all, have against the work. None if it is nothing."""
        checks, is_final = self._checks, seconds_for_all is not None
        if not self._agents.proofs.make_way(self._now.digest):
            return None
        async with checks.turn:
            checks.forget()
            checks.begin(self._now, is_final)
            news = await checks.news(before, self._now, (), seconds_for_all or CHECK_SECONDS)
        if news.still_running and is_final:
            late = f"greenloop: the agent's work is NOT confirmed ({news.still_running})."
            return Ruling(for_human=late, is_a_warning=True)
        if not news.failures:
            return None
        changed = sorted(before.entries.differences(self._now.entries))
        said = self._failures(f"since the change to {some(changed)}", news.failures)
        if note.refusals < MOST_REFUSALS:
            return Ruling(said)
        return Ruling(for_human=said, is_a_warning=True)

    async def _tell_later(self, proving: asyncio.Task[Judgement], versions: Versions) -> None:
        await asyncio.wait([proving])
        if proving.cancelled():  # A newer proof covers this work too.
            return
        async with locked(self._file):
            if (note := read(Note, self._file)) is None or not note.owed:
                return
            judgement = proving.result()
            ruling = rule(judgement, note, may_refuse=False)
            said = ruling.for_human or f"greenloop: {judgement.run.outcome}."
            update: dict[str, object] = {"late_news": self._without_secrets(f"{_LATE} {said}")}
            if not ruling.is_a_warning:
                judged = {path: each for path, each in versions.items() if path in note.owed}
                update |= {"base": note.base.with_versions(judged), "owed": {}}
            write_note(self._file, note.model_copy(update=update), self._now.blobs)

    def _failures(self, since: str, failures: Sequence[Finding]) -> str:
        said = fitted([f"greenloop: {since}, {tally(failures)}.", *causes(failures)])
        return self._without_secrets(said)

    def _without_secrets(self, text: str) -> str:
        return text and self._agents.mask_for(self._now)(text)


def _has_edited_python(note: Note, now: Snapshot) -> bool:
    sources = ((path, was) for path, (was, _) in note.base.files.items() if path.endswith(".py"))
    return any(path not in now.entries or now.entries[path].ref != was for path, was in sources)
