"""An agent's questions to a live session. Each is about the files as they are at that instant."""

import contextlib
import difflib
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from greenloop.checking.tested import Tested
from greenloop.core.errors import Action, GreenloopError
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.core.trial import Compared, Watched
from greenloop.core.value import Value
from greenloop.core.verdict import CheckResult
from greenloop.proof.behaviour.inputs import KeptInputs
from greenloop.runner import snippets
from greenloop.runner.ids import covers, family
from greenloop.runner.rights import Code
from greenloop.runner.runner import Runner
from greenloop.runner.store import ResultStore
from greenloop.runner.watching import watch
from greenloop.session.for_agents.checks import Checks
from greenloop.session.for_agents.explanation import Explanation, explain
from greenloop.session.for_agents.notes import earliest_start
from greenloop.session.for_agents.reach import Reach, tests_that_run
from greenloop.session.moments import (
    Moment,
    Stretch,
    as_it_was,
    moment_of_commit,
    moment_past,
    this_moment,
)
from greenloop.session.project import Project
from greenloop.session.root import is_a_project
from greenloop.session.session import Session
from greenloop.workspace import git
from greenloop.workspace.secrets import HiddenFiles
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.spelling import real_path

HOOK_LEAD_SECONDS = 60  # The agent's SessionStart hook may have run this long before its server.


class Asker(Value):
    """What is known of an MCP server's agent. The server keeps it, as it may outlive the daemon."""

    started: float
    first_root: str
    first_head: str = ""
    first_files: Moment | None = None  # Only where there is no commit.
    first_found: dict[str, tuple[str, ...]] = {}  # By its first check of each tree.


async def new_asker(project: Project) -> Asker:
    root, files = project.root, None
    head = await git.head_of(root)
    if not head and is_a_project(root):
        with contextlib.suppress(GreenloopError):  # The first question meets it too.
            files = await this_moment(project.tree, await project.snapshot())
    return Asker(started=time.time(), first_root=str(root), first_head=head, first_files=files)


class Questions:
    """It is for one call, which is about the files `now`."""

    def __init__(self, session: Session, checks: Checks, now: Snapshot) -> None:
        self._session, self._project = session, session.project
        self._checks, self._now = checks, now

    async def _start(self, asker: Asker, now: Snapshot) -> tuple[Moment, str] | None:
        """Where the work began, and that in words."""
        tree, is_the_first = self._project.tree, asker.first_root == str(now.root)
        moment = earliest_start(now.root, asker.started - HOOK_LEAD_SECONDS)
        if is_the_first and not moment and asker.first_head:
            return await moment_of_commit(tree, now, asker.first_head), asker.first_head[:7]
        if not moment:
            moment = (
                asker.first_files
                if is_the_first
                else await moment_past(tree, now, asker.started, ())
            )
        return (moment, "the start of the work") if moment else None

    async def _work_so_far(self, asker: Asker) -> tuple[Stretch, str]:
        now = self._now
        start = await self._start(asker, now)
        if start is None:
            raise GreenloopError(f"{self._project.root} is no project. Name one with -C.")
        return Stretch(await as_it_was(start[0], self._project.tree, now), now), start[1]

    async def check(self, exitfirst: bool) -> tuple[str, CheckResult]:
        return await self._checks.check(self._now, exitfirst)

    async def verify(self, asker: Asker, against: str = "") -> RunState:
        if against:
            request = Request(kind="verify", against=against, may_be_empty=True)
            return await self._session.runs.start(request).wait()
        stretch, against = await self._work_so_far(asker)
        request = Request(kind="verify", against=against, may_be_empty=True)
        return await self._session.runs.start(request, stretch).wait()

    async def fix(self, test: str = "") -> RunState:
        targets = (self._relative(test),) if test else ()
        request = Request(kind="fix", targets=targets, executor="builtin")
        return await self._session.runs.start(request).wait()

    async def explain(self, asker: Asker, test: str) -> Explanation:
        async with self._checks.tested(self._now) as tested:
            run, name = tested.results.run, self._test_named(tested, self._relative(test))
            failure = next((each for each in run.findings if each.id == name), None)
            return await explain(tested, name, failure, await self._earlier_files(asker, tested))

    async def tests_for(self, target: str) -> Reach:
        async with self._checks.tested(self._now) as tested:
            return await tests_that_run(tested, self._relative(target))

    async def inspect(self, test: str, at: str, expression: str) -> Watched:
        """No warm process will do, since a model's code must see no secret variable."""
        now = self._now
        setup = replace(await self._project.setup(self._project.settings(), now), code=Code.PATCH)
        hidden, runner = (
            HiddenFiles(setup.tree, now),
            await Runner.open(setup, now, for_patches=True),
        )
        try:
            return await watch(
                runner, now, hidden, self._relative(test), self._relative(at), expression
            )
        finally:
            await runner.close()

    async def compare(self, asker: Asker, calls: Sequence[str]) -> tuple[list[Compared], str]:
        """Also says what the old code is."""
        (before, now), against = await self._work_so_far(asker)
        setup = await self._project.setup(self._project.settings(), now)
        hidden = HiddenFiles(setup.tree, now)
        compared = await snippets.compare(setup, before.snapshot, now, hidden, calls)
        KeptInputs(setup.tree.cache).propose(calls)
        return compared, against

    def _relative(self, name: str) -> str:
        """Agents mostly give absolute paths."""
        if os.path.isabs(name):
            drive, rest = os.path.splitdrive(name)
            path, colon, within = rest.partition(":")
            full = real_path(drive + path)
            if full.is_relative_to(self._project.root):
                return full.relative_to(self._project.root).as_posix() + colon + within
        return name.removeprefix("./")

    def _test_named(self, tested: Tested, name: str) -> str:
        """A file or a function stands for its first failure."""
        failing = [each.id for each in tested.results.run.findings]
        known = [*failing, *tested.results.footprints.tests]
        if name in known:
            return name
        for test in known:
            if (
                covers(name, test)
                or test.endswith(f"::{name}")
                or family(test).endswith(f"::{name}")
            ):
                return test
        if holder := next((each for each in failing if covers(each, name)), None):
            return holder  # Its file cannot be collected.
        if close := difflib.get_close_matches(name, known[:20_000], 1):
            raise GreenloopError(f"{name} is not a test. Did you mean {close[0]}?")
        raise GreenloopError(f"{name} is not a test. Give its id, as pytest does.", Action.CHECK)

    async def _earlier_files(self, asker: Asker, tested: Tested) -> list[Mapping[str, bytes]]:
        """As they were when the tests last passed, and when the work began."""
        tree, now = self._project.tree, tested.snapshot
        versions = [ResultStore(tree.cache).changed_since_green(now)]
        with contextlib.suppress(GreenloopError):
            if start := await self._start(asker, now):
                then = (await as_it_was(start[0], tree, now)).snapshot
                edited = tree.python_files(then.entries.differences(now.entries))
                versions.append({p: old for p in edited if (old := then.read(p)) is not None})
        return sorted((files for files in versions if files), key=len)
