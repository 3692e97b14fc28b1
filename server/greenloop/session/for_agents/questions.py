"""What each MCP tool does. It is about the files as they are at the instant of its call."""

import contextlib
import difflib
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from greenloop.checking.tested import Tested
from greenloop.core.errors import Action, GreenloopError
from greenloop.core.plan import Request
from greenloop.core.value import Value
from greenloop.core.words import count
from greenloop.history.summary import bare_summary, check_summary, run_summary
from greenloop.proof.behaviour.inputs import KeptInputs
from greenloop.runner import snippets
from greenloop.runner.ids import covers, family
from greenloop.runner.rights import Code
from greenloop.runner.runner import Runner
from greenloop.runner.store import ResultStore
from greenloop.runner.watching import watch
from greenloop.session import moments
from greenloop.session.for_agents.briefing import (
    ADVICE,
    Answer,
    check_briefing,
    fitted,
    run_briefing,
)
from greenloop.session.for_agents.checks import Checks
from greenloop.session.for_agents.explanation import explain
from greenloop.session.for_agents.notes import earliest_start
from greenloop.session.for_agents.reach import tests_that_run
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
    first_files: moments.Moment | None = None  # Only where there is no commit.
    first_found: dict[str, tuple[str, ...]] = {}  # By its first check of each tree.


async def new_asker(project: Project) -> Asker:
    root, files = project.root, None
    head = await git.head_of(root)
    if not head and is_a_project(root):
        with contextlib.suppress(GreenloopError):  # The first question meets it too.
            files = await moments.this_moment(project.tree, await project.snapshot())
    return Asker(started=time.time(), first_root=str(root), first_head=head, first_files=files)


class Questions:
    """It is for one call, which is about the files `now`. Each public method is a tool."""

    def __init__(self, session: Session, checks: Checks, now: Snapshot, asker: Asker) -> None:
        self._runs, self._project, self._tree = session.runs, session.project, session.project.tree
        self._checks, self._now, self.asker = checks, now, asker

    async def check(self, exitfirst: bool) -> Answer:
        check_id, result = await self._checks.check(self._now, exitfirst)
        root, found = str(self._project.root), self.asker.first_found
        if root not in found and result.total:
            ids = tuple(finding.id for finding in result.findings)
            self.asker = self.asker.model_copy(update={"first_found": found | {root: ids}})
        text = check_briefing(result, set(found.get(root, ())))
        return check_summary(result, check_id, ADVICE), text

    async def verify(self, against: str) -> Answer:
        subject, against = (b"", against) if against else await self._work_so_far()
        request = Request(kind="verify", against=against, may_be_empty=True)
        run = await self._runs.start(request, subject).wait()
        return run_summary(run, ADVICE), run_briefing(run)

    async def fix(self, test: str) -> Answer:
        targets = (self._relative(test),) if test else ()
        request = Request(kind="fix", targets=targets, executor="builtin")
        run = await self._runs.start(request).wait()
        return run_summary(run, ADVICE), run_briefing(run, with_diff=True)

    async def explain(self, test: str) -> Answer:
        async with self._checks.tested(self._now) as tested:
            test = _test_named(tested, self._relative(test))
            hidden = HiddenFiles(self._tree, tested.snapshot)
            return await explain(tested, test, await self._earlier_files(tested.snapshot), hidden)

    async def tests_for(self, target: str) -> Answer:
        async with self._checks.tested(self._now) as tested:
            return await tests_that_run(tested, self._relative(target))

    async def inspect(self, test: str, at: str, expression: str) -> Answer:
        """No warm process will do, since a model's code must see no secret variable."""
        now, test, at = self._now, self._relative(test), self._relative(at)
        setup = replace(await self._project.setup(self._project.settings(), now), code=Code.PATCH)
        runner = await Runner.open(setup, now, for_patches=True)
        try:
            watched = await watch(runner, now, HiddenFiles(self._tree, now), test, at, expression)
        finally:
            await runner.close()
        text = fitted([str(watched)])
        summary = bare_summary("inspect", "answered", text.partition("\n")[0])
        return summary | {"values": list(watched.values), "times": watched.times}, text

    async def compare(self, calls: Sequence[str]) -> Answer:
        (before, now), against = await self._work_so_far()
        setup = await self._project.setup(self._project.settings(), now)
        hidden = HiddenFiles(self._tree, now)
        compared = await snippets.compare(setup, before.snapshot, now, hidden, calls)
        KeptInputs(self._tree.cache).propose(calls)
        differing, of_all = sum(c.old != c.new for c in compared), count(len(compared), "call")
        words = f"Against {against}, {differing} of {of_all} gave another result."
        summary = bare_summary("compare", "answered", words) | {"results": [*map(asdict, compared)]}
        return summary, fitted([words, *map(str, compared)])

    async def _work_so_far(self) -> tuple[moments.Stretch, str]:
        """Also says in words where it began."""
        tree, now, asker, words = self._tree, self._now, self.asker, "the start of the work"
        start = earliest_start(now.root, asker.started - HOOK_LEAD_SECONDS)
        if start is None and asker.first_root != str(now.root):
            start = await moments.moment_past(tree, now, asker.started, ())
        elif start is None and asker.first_head:
            start = await moments.moment_of_commit(tree, now, asker.first_head)
            words = asker.first_head[:7]
        elif start is None:
            start = asker.first_files
        if start is None:
            raise GreenloopError(f"{self._project.root} is no project. Name one with -C.")
        return moments.Stretch(await moments.as_it_was(start, tree, now), now), words

    async def _earlier_files(self, now: Snapshot) -> list[Mapping[str, bytes]]:
        """As they were when the tests last passed, and when the work began."""
        versions = [ResultStore(self._tree.cache).changed_since_green(now)]
        with contextlib.suppress(GreenloopError):
            work, _ = await self._work_so_far()
            then = work.before.snapshot
            edited = self._tree.python_files(then.entries.differences(now.entries))
            versions.append({path: old for path in edited if (old := then.read(path)) is not None})
        return sorted((files for files in versions if files), key=len)

    def _relative(self, name: str) -> str:
        """Agents mostly give absolute paths."""
        if os.path.isabs(name):
            drive, rest = os.path.splitdrive(name)
            path, colon, within = rest.partition(":")
            full = real_path(drive + path)
            if full.is_relative_to(self._project.root):
                return full.relative_to(self._project.root).as_posix() + colon + within
        return name.removeprefix("./")


def _test_named(tested: Tested, name: str) -> str:
    """A file or a function stands for its first failure."""
    failing = [each.id for each in tested.results.run.findings]
    known = [*failing, *tested.results.footprints.tests]
    if name in known:
        return name
    for test in known:
        if covers(name, test) or test.endswith(f"::{name}") or family(test).endswith(f"::{name}"):
            return test
    if holder := next((each for each in failing if covers(each, name)), None):
        return holder  # Its file cannot be collected.
    if close := difflib.get_close_matches(name, known[:20_000], 1):
        raise GreenloopError(f"{name} is not a test. Did you mean {close[0]}?")
    raise GreenloopError(f"{name} is not a test. Give its id, as pytest does.", Action.CHECK)
