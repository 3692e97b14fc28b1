"""The commands that only show something: as a page that any editor can open, or as data."""

import asyncio
import contextlib
import dataclasses
import os

from greenloop.core.errors import GreenloopError
from greenloop.core.words import block, plain
from greenloop.history.plans import save_plan
from greenloop.history.run_report import reflection_report, run_report
from greenloop.history.stats import figures, figures_in_words
from greenloop.history.summary import Json, run_summary
from greenloop.lsp import pages
from greenloop.lsp.arguments import Arguments
from greenloop.lsp.folder import Folder
from greenloop.lsp.panel import panel
from greenloop.lsp.run_tree import run_tree
from greenloop.lsp.suite import described
from greenloop.lsp.wording import ADVICE
from greenloop.session.names import names_like
from greenloop.session.next_actions import patch_to_review, wants_approval
from greenloop.session.views import lines_of_tests, listed_tests

_RUNS_IN_VIEW = 20
_PAGES_KEPT = 20


class Reports:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._client = folder, folder.client
        self._state, self._runs = folder.state, folder.session.runs

    async def show_run(self, given: Arguments) -> Json:
        if given.view == "failure":
            findings = self._state.findings
            found = [findings[test] for test in given.targets if test in findings]
            if not found:
                raise GreenloopError("That test no longer fails.")
            text = pages.failure_page(self._folder, found[0])
            return await self._show({}, "failure.md", text, given)
        stored = self._runs.find(given.run_id)
        run = stored.state
        summary = run_summary(run, ADVICE) | {"status": stored.entry.status}
        if given.view == "panel":
            thread = [stored]
            with contextlib.suppress(GreenloopError):  # The earliest may have been pruned.
                while len(thread) < _RUNS_IN_VIEW and (before := thread[0].state.request.follows):
                    thread.insert(0, self._runs.find(before))
            page = await asyncio.to_thread(panel, self._folder.uri, thread, self._state)
            return summary | {"panel": page}
        if given.view == "sides":
            return summary | {"sides": pages.sides_to_choose_from(run)}
        if given.view != "none" and self._client.shows_panels:
            self._folder.notify("panel", {"run_id": run.run_id})
            return summary
        if given.view == "diff" and patch_to_review(run).changes:
            if self._client.shows_reviews:
                self._folder.notify("review", pages.review(self._folder.uri, run))
                return summary
            if wants_approval(run):
                text = pages.approval_page(run)
                return await self._show(summary, f"{run.run_id}-approval.md", text, given)
        if given.view == "plan" and run.plan:
            await self._client.show(save_plan(run))
            return summary
        if given.view == "reflection" and run.reflection:
            text = f"# Reflection\n\n{reflection_report(run.reflection)}\n"
            return await self._show(summary, f"{run.run_id}-reflection.md", text, given)
        return await self._show(summary, f"{run.run_id}.md", run_report(stored, ADVICE), given)

    async def tests(self, given: Arguments) -> Json:
        """All of them, or those that run the function at a line."""
        state, title, not_run = self._state, "Tests", []
        tests = listed_tests(state)
        if given.line is not None:
            path, _ = self._folder.open_file(given.uri)
            function = self._folder.function_at(path, given.line)
            if function is None:
                raise GreenloopError(f"No function is known at {path}:{given.line}. Save it first.")
            title, tests = f"The tests that run {function.name}", list(function.tests)
            not_run = state.coverage[path].lines_not_run(function)
        tests.sort(key=lambda test: test not in state.findings)
        checked = state.checked
        lines = await asyncio.to_thread(lines_of_tests, checked, tests) if checked else {}
        found = [described(self._folder, test, lines.get(test)) for test in tests]
        answer = {"title": title, "tests": found, "lines_not_run": not_run}
        return await self._show(answer, "tests.md", pages.tests_page(title, found, not_run), given)

    async def names(self, given: Arguments) -> Json:
        project, tests = self._folder.project, listed_tests(self._state)
        snapshot = self._state.checked or await project.snapshot()
        about = given.text, snapshot, tests, project.tree.is_ignored
        return {"names": await asyncio.to_thread(names_like, *about)}

    async def compare(self, given: Arguments) -> Json:
        if given.difference is None:
            raise GreenloopError("Choose a difference in behaviour first.")
        sides = pages.sides_of_a_difference(given.difference)
        if self._client.shows_sides:
            self._client.notify("sides", sides)
            return sides
        old, new = block(sides["before"]), block(sides["after"])
        text = f"# {plain(sides['title'])}\n\nOld:\n\n{old}\n\nNew:\n\n{new}\n"
        return await self._show(sides, "behaviour.md", text, given)

    async def history(self, given: Arguments) -> Json:
        entries = self._folder.project.journal.entries()
        answer = {"runs": [dataclasses.asdict(entry) for entry in entries]}
        if self._client.shows_runs:
            answer["outlines"] = []
            for stored in self._folder.project.journal.runs(_RUNS_IN_VIEW):
                if stored.entry.status != "running" or not stored.state.request.background:
                    tree = run_tree(self._folder, stored.state, stored.entry.status)
                    answer["outlines"].append(tree)
                await asyncio.sleep(0)  # a long history must not hold up a hover
        return await self._show(answer, "history.md", pages.history_page(entries), given)

    async def stats(self, given: Arguments) -> Json:
        found = figures(self._folder.project.journal.runs())
        lines = [f"- {plain(line)}" for line in figures_in_words(found)]
        return await self._show(found, "stats.md", "\n".join(["# Figures", "", *lines, ""]), given)

    async def _show(self, answer: Json, name: str, text: str, given: Arguments) -> Json:
        if given.view == "none":
            return answer
        page = self._folder.project.tree.cache / "reports" / name
        page.parent.mkdir(exist_ok=True)
        for stale in sorted(page.parent.iterdir(), key=os.path.getmtime)[:-_PAGES_KEPT]:
            stale.unlink(missing_ok=True)
        page.write_text(text, "utf-8", "replace")
        await self._client.show(page)
        return answer | {"report": page.as_uri()}
