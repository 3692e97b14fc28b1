"""A probe that has imported and collected, and is forked for each job."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable

from greenloop.checks import messages as said
from greenloop.checks.driver import COLLECTION_FACTOR, Source, fresh
from greenloop.checks.launch import Launch
from greenloop.checks.link import Link, Stream, connect
from greenloop.checks.messages import Job, Swap
from greenloop.checks.outline import body_edit, keys_of, source_of
from greenloop.workspace.snapshot import Snapshot


class Warm:
    def __init__(self, link: Link, base: Snapshot, collected: said.Collected) -> None:
        self.link, self.base, self.collected = link, base, collected
        self._spent = False
        self._ran_at_import = set(collected.imports.functions)
        self._read_at_import = set(collected.imports.reads)

    def swaps_for(self, snapshot: Snapshot, paths: Iterable[str]) -> tuple[Swap, ...] | None:
        """How to bring a fork up to this snapshot, which differs at these paths; or None."""
        swaps = []
        for path in paths:
            old, new = self.base.read(path), snapshot.read(path)
            if old == new and old is not None:
                continue
            if (
                old is None
                or new is None
                or not path.endswith(".py")
                or path in self._read_at_import
            ):
                return None
            edit = body_edit(path, source_of(old), source_of(new))
            if edit is None:
                return None
            if any(self._ran_at_import.intersection(keys_of(path, name)) for name in edit.changed):
                return None
            swaps.append(edit.swap)
        return tuple(swaps)

    @property
    def usable(self) -> bool:
        return self.link.alive and not self._spent

    def source(self, swaps: tuple[Swap, ...]) -> Source:
        @contextlib.asynccontextmanager
        async def take(job: Job) -> AsyncIterator[Stream]:
            if self._spent:  # the rest of a job, after a hang or a crash
                async with fresh(self.link.launch)(job) as stream:
                    yield stream
                return
            self._spent = not self.collected.forkable
            with self.link.job(job.model_copy(update={"swaps": swaps}), not self._spent) as stream:
                try:
                    yield stream
                finally:
                    if self._spent and not stream.finished:
                        stream.interrupt()

        return take


@contextlib.asynccontextmanager
async def warmed(
    launch: Launch, base: Snapshot, job: Job, once: bool = False
) -> AsyncIterator[Warm | None]:
    """The sandbox must hold `base` until this yields. None if the project cannot be held so.

    With `once`, a process that cannot fork is welcome too, and is good for a single job.
    """
    async with connect(launch) as link:
        held = job.model_copy(update={"hold": True, "fork": launch.settings.fork})
        with link.job(held, forked=False) as stream:
            try:
                async with asyncio.timeout(launch.settings.test_timeout * COLLECTION_FACTOR):
                    first = await stream.messages.get()
            except TimeoutError:
                first = None
        # Anything else is a collection error, which only a new import can be seen to cure.
        if isinstance(first, said.Collected) and (first.forkable or once):
            yield Warm(link, base, first)
            return
    yield None
