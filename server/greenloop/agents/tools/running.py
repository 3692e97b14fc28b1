"""The tools that run the project's code, with the model's edits in place."""

from collections import defaultdict

from pydantic import Field

from greenloop.agents.context import describe_finding
from greenloop.agents.tools.draft import Draft, Tool, listed
from greenloop.core.errors import Refused
from greenloop.core.findings import Finding
from greenloop.core.words import clip, count, some

_IN_FULL = 5  # So many failures come with their values, and so many tests with their output.


class RunTests(Tool):
    """Runs tests. It shows the counts, the failures with their values, the reasons for skips,
    and what the named tests print."""

    tests: tuple[str, ...] = Field(description="pytest ids, files or folders. Empty runs all.")

    async def run(self, draft: Draft) -> str:
        draft.say(f"Running {some(self.tests) or 'the tests'}")
        report = await draft.trial.run_tests(self.tests)
        parts = [f"{report.tally.capitalize()}."]
        if report.unknown:
            parts.append(f"No test is found for {some(report.unknown, 10)}.")
        failures = sorted(map(draft.workbench.as_shown, report.failures), key=lambda f: f.old)
        parts += [_age(each) + describe_finding(each) for each in failures[:_IN_FULL]]
        parts.append(listed([f"{_age(each)}{each}" for each in failures[_IN_FULL:]], 20))
        by_reason = defaultdict(list)
        for test, reason in report.skips.items():
            by_reason[reason or "Skipped"].append(test)
        parts.append(listed([f"{why} ({some(tests)})" for why, tests in by_reason.items()], 10))
        printed = [
            f"{test} printed:\n{clip(draft.workbench.redact(text), 1500)}"
            for test, text in report.printed.items()
        ]
        return "\n\n".join(filter(None, [*parts, listed(printed, _IN_FULL)]))


class RunPython(Tool):
    """Runs a few lines of Python that may import the project, and shows what they print.

    They have 30 seconds and no network, and what they write to files is thrown away.
    """

    code: str = Field(min_length=1)

    async def run(self, draft: Draft) -> str:
        draft.say("Running a snippet")
        return await draft.trial.run_python(self.code)


class RunCommand(Tool):
    """Runs a program of the project's, with no shell and no network, and keeps the files that it
    writes as your edits. Use it for migrations, snapshots, formatters and other generated files."""

    command: tuple[str, ...] = Field(
        min_length=1,
        description="Its words. A database lasts for one call, so join commands with the word &&.",
    )

    async def run(self, draft: Draft) -> str:
        draft.say(f"Running {' '.join(self.command)}")
        ran = await draft.trial.run_command(self.command)
        if not ran.edits:
            return f"{ran.said}\n\nIt changed no file."
        diff = draft.workbench.redact(draft.files.diff(ran.edits))
        _, *objections = draft.keep(ran.edits).split("\n")
        kept = "This is kept. Use discard_edits for any file that should not be:"
        return "\n\n".join([ran.said, f"{kept}\n{clip(diff, 6000)}", *objections])


class Inspect(Tool):
    """Runs one test, and shows an expression's value each time that a line is about to run."""

    test: str
    at: str = Field(description="FILE:LINE")
    expression: str

    async def run(self, draft: Draft) -> str:
        draft.say(f"Inspecting {self.at}")
        return str(await draft.trial.inspect(self.test, self.at, self.expression))


class Compare(Tool):
    """Runs snippets without the edits and with them, and shows each one's last expression."""

    calls: tuple[str, ...] = Field(description="Each is a few lines of Python, with its imports.")

    async def run(self, draft: Draft) -> str:
        draft.say("Comparing calls")
        return "\n".join(map(str, await draft.trial.compare_calls(self.calls)))


class TestsForLine(Tool):
    """Finds the tests that run a line of Python. It traces them, so it is as slow as they are."""

    path: str
    line: int = Field(ge=1)

    async def run(self, draft: Draft) -> str:
        path = draft.workbench.resolve(self.path)
        if not path.endswith(".py") or self.line > len(draft.textual(path).splitlines()):
            raise Refused(f"{self.path}:{self.line} is not a line of a Python file.")
        draft.say(f"Finding the tests that run {path}:{self.line}")
        found = await draft.trial.tests_that_run(path, self.line)
        parts = [listed(found.tests, 60) or "No test runs that line."]
        if found.runs_at_import:
            parts.append("It runs when the module is imported.")
        if found.untried:
            untried = count(found.untried, "test")
            parts.append(f"[… the search was cut short, with {untried} to go …]")
        return "\n".join(parts)


class RunCheckers(Tool):
    """Runs the project's linter and type checkers, and shows what your edits have added."""

    async def run(self, draft: Draft) -> str:
        draft.say("Running the linter and the type checkers")
        rows = [f"{_age(each)}{each}" for each in await draft.trial.run_checkers()]
        return listed(rows, 40) or "They find nothing that was not there before."


class CompareBehaviour(Tool):
    """Runs the old and the new code alike, and shows how results, responses and queries differ.

    It first runs the tests that the edits can affect, since the inputs come from those.
    """

    async def run(self, draft: Draft) -> str:
        found = await draft.trial.compare_behaviour()
        rows = [
            f"{each} (a test pins it)" if each.pinned else str(each) for each in found.everything
        ]
        rows += [*map(str, found.survivors), *found.scope]
        return listed(rows, 30) or "No changed function could be compared."


def _age(finding: Finding) -> str:
    return "(This was there before your edits.) " if finding.old else ""
