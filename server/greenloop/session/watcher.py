"""Gives each check its files and its set-up, and turns outside changes into checks."""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from greenloop.checkers.checker_set import CheckerSet
from greenloop.checkers.discovery import decides_checkers
from greenloop.checking.driver import Driver
from greenloop.checking.state import CheckRequest
from greenloop.checking.subject import Subject
from greenloop.checking.tester import Tester, Use
from greenloop.grants import last_change
from greenloop.runner.interpreter import ENVIRONMENTS
from greenloop.runner.launch import Setup
from greenloop.runner.rights import Code, reaches_outside
from greenloop.runner.subprojects import PROJECT_FILES
from greenloop.selection.likely import EDITED, likely_tests, parse_ahead
from greenloop.session.events import Emit, FilesSeen
from greenloop.session.files import Files
from greenloop.session.project import Project
from greenloop.session.state import State
from greenloop.workspace.snapshot import Snapshot

_TYPING_PAUSE = 0.15  # Seconds.
_FOR_PEOPLE = (
    *(".md", ".rst", ".adoc", ".log", ".coverage", "LICENSE"),
    *(".css", ".png", ".jpg", ".gif", ".svg"),
)
_SETUP_FILES = frozenset(("greenloop.toml", *ENVIRONMENTS, *PROJECT_FILES))


def _is_setup_file(path: str) -> bool:
    return posixpath.basename(path) in _SETUP_FILES or decides_checkers(path)


class Watcher:
    def __init__(
        self,
        project: Project,
        state: State,
        emit: Emit,
        live: bool,
        wait_for_cancelled_runs: Callable[[], Awaitable[None]],
    ) -> None:
        self._project, self._state, self._emit, self._live = project, state, emit, live
        self._wait_for_cancelled_runs = wait_for_cancelled_runs
        self.driver = Driver(self, emit, live)
        self.files = Files(project, state, emit)
        self._setup: tuple[Setup, CheckerSet] | None = None
        self.setup_is_stale, self._grants_changed_at = False, 0
        self._testers: dict[str, Tester] = {}  # By marker expression.
        self._gone: set[str] = set()  # The files that have been deleted while it watched.
        self._start_at = 0.0  # The next check waits until then, for more saves to come.
        self._watching: asyncio.Task[None] | None = None

    @property
    def setup(self) -> Setup | None:
        return self._setup[0] if self._setup else None

    @property
    def reaches_outside(self) -> bool:
        return reaches_outside(self.setup.settings if self.setup else self._state.settings)

    @property
    def has_runs(self) -> bool:
        return bool(self._state.running)

    def suspect(self, tests: Iterable[str]) -> None:
        """The next check runs these, whatever it makes of the edits."""
        for tester in self._testers.values():
            tester.results.add_due(dict.fromkeys(tests, EDITED))

    def is_unread(self, old: Snapshot, new: Snapshot, may_guess: bool) -> bool:
        """Whether no test and no checker reads what differs.

        Until all tests have been watched, that can only be guessed from the files' names.
        """
        tester, paths = self._testers.get(""), new.entries.differences(old.entries)
        others = [path for path in paths if not path.endswith(_FOR_PEOPLE)]
        footprints = tester.results.footprints if tester else None
        if not (self._setup and footprints and footprints.tests) or footprints.unrecorded:
            return not others if may_guess else not paths
        checkers = self._setup[1].installed
        is_checked = any(each.reads(path) for path in paths for each in checkers)
        if is_checked or any(self._may_matter(path, old, new) for path in others):
            return False
        return not likely_tests(footprints, old, new, paths)

    def request(self, request: CheckRequest, delay: float = 0) -> None:
        self._start_at = asyncio.get_running_loop().time() + delay
        self.driver.request(request)
        self.watch_the_disk()

    def watch_the_disk(self) -> None:
        if self._live and self._watching is None:
            self._watching = asyncio.create_task(self.files.watch(self.look_at_the_disk))

    def read_ahead(self, path: str) -> None:
        """The user has this file open, so do now the parsing that its save would wait for."""
        text, loop = self._state.buffers.get(path), asyncio.get_running_loop()

        def parse() -> None:
            seen, has_paused = self.files.seen, self._state.buffers.get(path) is text
            if seen and has_paused and text is not None and self._state.checks_on_save:
                known = [p for t in self._testers.values() for p in t.results.footprints.files]
                loop.run_in_executor(None, parse_ahead, seen, known, path, text)

        if path.endswith(".py"):
            loop.call_later(_TYPING_PAUSE, parse)

    def note_an_error(self) -> None:
        """The remedy may be another interpreter, so the next check looks again."""
        self.setup_is_stale = True

    async def store(self) -> None:
        for tester in list(self._testers.values()):
            await tester.store()

    async def prepare(self, request: CheckRequest) -> Subject:
        if (delay := self._start_at - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(delay)
        if self.reaches_outside:  # What their tests hold outside the sandbox must be freed first.
            await self._wait_for_cancelled_runs()
        files = self.files
        changed, earlier = files.pending, files.seen
        snapshot = await files.take_snapshot()
        if earlier:
            differing = snapshot.entries.differences(earlier.entries)
            self._gone.update(path for path in differing if path not in snapshot.entries)
            if request.is_quick:  # The set-up is taken to stand, unless one of its files differs.
                changed = differing
        self.setup_is_stale |= changed is None or any(map(_is_setup_file, changed))
        self.setup_is_stale |= self._grants_changed_at != last_change()
        self._emit(FilesSeen(snapshot.digest))
        if self._setup is None or self.setup_is_stale:
            is_typed = request.is_a_command and not self._live
            self._setup = await self._set_up(snapshot, Code.TYPED if is_typed else Code.SAVED)
        setup, checkers = self._setup
        if files.unsaved and self.reaches_outside:  # Unsaved text never does.
            snapshot = files.leave_out_unsaved()
        markers = "" if request.is_a_command else setup.settings.save_markers
        if markers not in self._testers:
            use = Use.SAVES if self._live else Use.ONCE
            self._testers[markers] = Tester(setup, markers, use, self._emit)
        tester = self._testers[markers]
        texts = files.unsaved, files.left_out
        return Subject(request, snapshot, setup, tester, checkers, *texts, self._gone)

    async def _set_up(self, snapshot: Snapshot, code: Code) -> tuple[Setup, CheckerSet]:
        self._grants_changed_at = last_change()
        setup = replace(await self._project.setup(self._project.settings(), snapshot), code=code)
        if self._setup is None or self._setup[0] != setup:
            await self.driver.forget_the_setup()
            await self._tear_down()
            self._setup = setup, CheckerSet(setup, for_patches=False, warm=self._live)
        await self._setup[1].discover(snapshot)
        self.setup_is_stale = False
        return self._setup

    async def look_at_the_disk(self, paths: set[str] | None = None) -> None:
        """The editor's own saves arrive here too, and by then they have been checked."""
        files = self.files
        news = await files.look_again(paths)
        if news is None:
            files.expect(paths or ())
            return
        now, moved = news
        if self.driver.check.is_awaited and files.pending:
            moved -= files.pending
        moved = {path for path in moved if self._may_matter(path, files.seen or now, now)}
        if moved and self._state.checks_on_save:
            files.expect(moved)
            self.request(CheckRequest())
        elif moved:
            self._emit(FilesSeen(now.digest))

    def _may_matter(self, path: str, old: Snapshot, new: Snapshot) -> bool:
        """An ignored file that changes, and that no test is known to read, is most likely a log."""
        tree, setup = self._project.tree, self.setup
        if (path in old.entries) != (path in new.entries):
            return True  # A test may only ask whether it is there, and no footprint shows that.
        if path.endswith((".py", ".so", ".pyd", ".dylib", ".env")) or _is_setup_file(path):
            return True
        if not tree.is_ignored(path) or setup is None:
            return True
        if setup.settings.env_file and tree.root / setup.settings.env_file == tree.root / path:
            return True
        return any(path in each.results.footprints.files for each in self._testers.values())

    async def _tear_down(self) -> None:
        while self._testers:
            await self._testers.popitem()[1].close()
        setup, self._setup = self._setup, None
        if setup:
            await setup[1].close()

    async def close(self) -> None:
        self.files.close()
        if self._watching:
            await asyncio.gather(self._watching, return_exceptions=True)
        await self._tear_down()
