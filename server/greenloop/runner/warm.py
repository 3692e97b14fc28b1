"""A test process that has collected, and set up costly fixtures. Each request gets a fork."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Iterator
from dataclasses import replace
from typing import Self

from greenloop.runner.connection import COLLECTION_FACTOR, Connection, Stream, connect, fresh
from greenloop.runner.ids import file_of, is_conftest, is_test_module
from greenloop.runner.launch import Launch
from greenloop.runner.messages import (
    Collected,
    Denied,
    Message,
    Prepared,
    SkippedFile,
    Uncollectable,
)
from greenloop.runner.requests import SomeTests, TestRequest, WarmUp
from greenloop.runner.results import Strategy, TestRun
from greenloop.runner.supervisor import Starter
from greenloop.runner.swaps import CannotSwap, LateDefinitions, Swap, body_swap, with_probes
from greenloop.source.mentions import Mentions
from greenloop.source.outline import key_of
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tool_config import changes_pytest

_WORTH_KEEPING = 0.1  # Seconds of set-up. With less, a new import of everything is the surer way.


class WarmProcess:
    """One that cannot be forked safely does a single request itself, unless it is for trials."""

    def __init__(
        self, connection: Connection, snapshot: Snapshot, collected: Collected, request: WarmUp
    ) -> None:
        self._connection, self.snapshot, self._request = connection, snapshot, request
        self.collection = TestRun()
        self.collection.add_collection(collected)
        self.is_prepared = asyncio.Event()  # It is also set if the process has failed at that.
        self.left_files: Collection[str] = ()  # In the sandbox. Its tests need them.
        self._changed_meanwhile: set[str] = set()
        self._takes_many = self._is_used_up = self.has_errors = False
        self._has_costly_set_up = request.fixtures is not None
        self._modules, self._test_files = set(collected.modules), set(map(file_of, collected.tests))
        self._at_import = {*collected.imports.functions, *collected.imports.reads}
        self._planned: dict[tuple[str, Strategy], list[Swap]] = {}  # For the latest snapshot.

    def note_the_files(self, snapshot: Snapshot) -> None:
        """The sandbox is about to hold these."""
        if not self.is_prepared.is_set():
            self._changed_meanwhile |= snapshot.entries.differences(self.snapshot.entries)

    async def _await_its_set_up(self, stream: Stream, sandbox: Sandbox) -> None:
        prepared = await _next_of(stream)
        if not isinstance(prepared, Prepared):
            self._is_used_up = True
            return
        if prepared.leaves_files:
            self.left_files = await asyncio.to_thread(sandbox.strays)
        late = {*prepared.modules, *prepared.imports.reads} - self._modules
        self._is_used_up = not late.isdisjoint(self._changed_meanwhile)  # It may have either text.
        self._modules.update(prepared.modules)
        self._at_import.update(prepared.imports.functions, prepared.imports.reads)
        self._takes_many = prepared.forkable or self._request.is_for_trials
        self._has_costly_set_up &= prepared.seconds > _WORTH_KEEPING
        self._planned = {}

    @contextlib.contextmanager
    def in_use(self, stream: Stream, sandbox: Sandbox) -> Iterator[Self]:
        preparing = asyncio.create_task(self._await_its_set_up(stream, sandbox))
        preparing.add_done_callback(lambda _: self.is_prepared.set())
        try:
            yield self
        finally:
            self._is_used_up = True
            preparing.cancel()

    def has_set_up(self, fixtures: Collection[str]) -> bool:
        return self._request.fixtures is None or self._request.fixtures.keys() >= set(fixtures)

    @property
    def is_usable(self) -> bool:
        return self._connection.alive and not self._is_used_up

    @property
    def is_precious(self) -> bool:
        """Whether one request would use it up, with a set-up that takes long to make again."""
        return self._has_costly_set_up and not self._takes_many

    @property
    def is_spoilt(self) -> bool:
        """Whether a fork was killed before its fixtures could tidy up, and that can matter."""
        return self._connection.has_killed_a_fork and not self._connection.needs_no_teardown

    def starter(self, snapshot: Snapshot, request: TestRequest, strategy: Strategy) -> Starter:
        """Raises `CannotSwap` unless a fork can be brought up to this snapshot."""
        if not isinstance(request, SomeTests) or not self._can_serve(request):
            raise CannotSwap
        swaps = {swap.path: swap for swap in self.swaps_to(snapshot, strategy)}
        for path, lines in request.recorder.lines.items() if request.recorder else ():
            old, new = self.snapshot.source(path), snapshot.source(path)
            if not (swap := swaps.get(path, Swap(path))).reimports:
                swaps[path] = with_probes(swap, old, new, lines)

        def start(request: TestRequest) -> contextlib.AbstractAsyncContextManager[Stream]:
            if not self.is_usable:  # This is the rest of a request, after a hang or a crash.
                return fresh(self._connection.launch, request)
            self._is_used_up = not self._takes_many
            return self._connection.ask(request, self._takes_many, swaps=[*swaps.values()])

        return start

    def _can_serve(self, request: SomeTests) -> bool:
        """A request for no probes gets none, since a test may fail only while it is observed."""
        own = self._request
        is_alike = own.markers == request.markers and bool(own.recorder) == bool(request.recorder)
        has_files = own.files is None or set(own.files).issuperset(map(file_of, request.tests))
        return self.is_usable and is_alike and has_files

    def swaps_to(self, snapshot: Snapshot, strategy: Strategy) -> list[Swap]:
        """A test file may use a new name of another file, so the test files come last."""
        if (snapshot.digest, strategy) not in self._planned:
            changed = snapshot.entries.differences(self.snapshot.entries)
            paths = sorted(changed, key=lambda path: (path in self._test_files, path))
            swaps = [self._swap(path, snapshot, strategy) for path in paths]
            self._planned = {(snapshot.digest, strategy): swaps}
        return self._planned[snapshot.digest, strategy]

    def _swap(self, path: str, snapshot: Snapshot, strategy: Strategy) -> Swap:
        if not self._request.recorder:  # Then it is not known what its imports have used.
            raise CannotSwap
        if path not in self._modules:
            return self._swap_of_another_file(path, snapshot, strategy)
        if not path.endswith(".py") or path not in snapshot.entries:
            raise CannotSwap
        old, new = self.snapshot.source(path), snapshot.source(path)
        swap = body_swap(path, old, new)
        if swap is None and strategy is Strategy.REDEFINED:
            modules = [each for each in self._modules if each.endswith(".py")]
            mentions = Mentions(modules, snapshot.source)
            swap = LateDefinitions(mentions, self._at_import, self._test_files).swap(path, old, new)
        bodies = swap.bodies if swap and strategy is not Strategy.APPROXIMATE else ()
        edited = (key_of(path, ".".join((*body.classes, body.name))) for body in bodies)
        may_reimport = strategy is Strategy.REDEFINED and self._has_costly_set_up
        may_reimport &= not is_conftest(path)
        # Otherwise what an import or a fixture has computed with the old body would stay.
        if swap and self._at_import.isdisjoint(edited):
            return replace(swap, may_reimport=may_reimport)
        if may_reimport:
            return Swap(path, reimports=True)
        raise CannotSwap

    def _swap_of_another_file(self, path: str, snapshot: Snapshot, strategy: Strategy) -> Swap:
        """A fork reads this file from the disk, if at all."""
        comes_or_goes = (path in snapshot.entries) != (path in self.snapshot.entries)
        folder = path.rpartition("/")[0] + "/"
        is_used = path in self._at_import or (comes_or_goes and folder in self._at_import)
        holds_tests = path in self._test_files or is_test_module(path)
        if is_used or needs_a_new_process(path, self.snapshot, snapshot):
            raise CannotSwap
        if strategy is not Strategy.REDEFINED and (comes_or_goes or holds_tests):
            raise CannotSwap
        return Swap(path, changes_tests=True)


def needs_a_new_process(path: str, old: Snapshot, new: Snapshot) -> bool:
    """For a file that differs. Mounts are made, and pytest's settings read, only at the start."""
    return old.is_lent(path) or new.is_lent(path) or changes_pytest(path, old, new)


@contextlib.asynccontextmanager
async def warm_process(
    launch: Launch, sandbox: Sandbox, snapshot: Snapshot, request: WarmUp
) -> AsyncIterator[WarmProcess | None]:
    """The sandbox must hold the snapshot until this yields. None means that collection failed."""
    if not launch.is_isolated:  # It would hold on to the user's database while it waits.
        request = replace(request, fixtures=None)
    async with (
        connect(launch, request.recorder) as connection,
        connection.ask(request, forked=False, may_fork=launch.settings.fork) as stream,
    ):
        # Its teardown would remove files that the next process may be making.
        connection.needs_no_teardown = bool(request.fixtures) or (
            request.fixtures is not None and launch.framework.name == "django"
        )
        has_errors = False
        while isinstance(news := await _next_of(stream), SkippedFile | Uncollectable | Denied):
            has_errors |= not isinstance(news, SkippedFile)
        if not isinstance(news, Collected) or (has_errors and request.is_for_trials):
            yield None
            return
        with WarmProcess(connection, snapshot, news, request).in_use(stream, sandbox) as warm:
            warm.has_errors = has_errors
            yield warm


async def _next_of(stream: Stream) -> Message | None:
    with contextlib.suppress(TimeoutError):
        seconds = stream.connection.launch.settings.test_timeout * COLLECTION_FACTOR
        async with asyncio.timeout(seconds):
            return await stream.messages.get()
    return None
