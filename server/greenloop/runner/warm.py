"""A pytest process that has imported the project and collected, and is forked for each job."""

import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field, replace

from greenloop.runner.connection import Connection, Stream, connect
from greenloop.runner.launch import Launch
from greenloop.runner.messages import Collected, Job, Swap
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.supervisor import CannotSwap, Starter, fresh
from greenloop.runner.swaps import body_edit
from greenloop.source.syntax import keys_of
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of


@dataclass
class Swapping:
    """Which edits a runner's warm processes may take, besides those to function bodies."""

    barred: set[str] = field(default_factory=set)  # Any edit to these files needs a new import.
    beyond_bodies: Callable[[Snapshot, Snapshot, str], Swap | None] | None = None


class WarmProcess:
    """One that cannot fork safely does a single job itself, unless it is to take turns."""

    def __init__(
        self, connection: Connection, snapshot: Snapshot, collected: Collected, job: Job
    ) -> None:
        self._snapshot = snapshot
        self.collection = TestRun()
        self.collection.add_collection(collected)
        self._connection, self._used_up = connection, False
        self._takes_many = collected.forkable or job.takes_turns
        self._only_tests = None if job.files is None else set(collected.tests)
        self._at_import = {*collected.imports.functions, *collected.imports.reads}
        # A child that an import has started may have run any function.
        self._imports_are_opaque = collected.imports.opaque
        self.leaves_files = collected.leaves_files
        self._decided_for, self._decided = "", dict[str, Swap | None]()

    def can_run(self, job: Job) -> bool:
        if self._used_up or not self._connection.alive:
            return False
        only = self._only_tests
        return only is None or (job.tests is not None and only.issuperset(job.tests))

    def _swap(self, path: str, snapshot: Snapshot, strategy: Strategy, rules: Swapping) -> Swap:
        old, new = self._snapshot.read(path), snapshot.read(path)
        if old is not None and old == new:  # Only its mode has changed.
            return Swap(path, (), ())
        edit = None
        if old is not None and new is not None and path.endswith(".py"):
            edit = body_edit(path, source_of(old), source_of(new))
        if edit is None:
            return self._swap_beyond_bodies(path, snapshot, rules)
        if strategy is Strategy.WARM:  # What an import computed from the old code would stay.
            keys = (key for name in edit.changed for key in keys_of(path, name))
            if path in self._at_import or not self._at_import.isdisjoint(keys):
                raise CannotSwap
            if edit.changed and self._imports_are_opaque:
                raise CannotSwap
        return edit.swap

    def _swap_beyond_bodies(self, path: str, snapshot: Snapshot, rules: Swapping) -> Swap:
        """This is asked several times for each check, and takes some thought."""
        if self._decided_for != snapshot.digest:
            self._decided_for, self._decided = snapshot.digest, {}
        if path not in self._decided and rules.beyond_bodies and not self._imports_are_opaque:
            self._decided[path] = rules.beyond_bodies(self._snapshot, snapshot, path)
        if swap := self._decided.get(path):
            return swap
        raise CannotSwap

    def starter(self, snapshot: Snapshot, strategy: Strategy, rules: Swapping) -> Starter:
        """Raises `CannotSwap` unless new definitions bring a fork up to this snapshot."""
        changed = snapshot.entries.differences(self._snapshot.entries)
        if changed & rules.barred:
            raise CannotSwap
        swaps = tuple(self._swap(path, snapshot, strategy, rules) for path in sorted(changed))

        @contextlib.asynccontextmanager
        async def start(job: Job) -> AsyncIterator[Stream]:
            if self._used_up or not self._connection.alive:
                # This is the rest of a job, after a hang or a crash.
                async with fresh(self._connection.launch)(job) as stream:
                    yield stream
                return
            self._used_up = not self._takes_many
            async with self._connection.job(replace(job, swaps=swaps), self._takes_many) as stream:
                yield stream

        return start


@contextlib.asynccontextmanager
async def warm_process(
    launch: Launch, snapshot: Snapshot, job: Job
) -> AsyncIterator[WarmProcess | None]:
    """The sandbox must hold the snapshot until this yields. None means that collection failed."""
    async with connect(launch) as connection:
        first = await connection.begin_waiting(replace(job, hold=True, fork=launch.settings.fork))
        if isinstance(first, Collected):
            yield WarmProcess(connection, snapshot, first, job)
            return
    yield None
