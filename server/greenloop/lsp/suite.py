"""Tells an editor that lists the tests what has changed among them, a batch at a time."""

import asyncio

from greenloop.core.findings import Finding
from greenloop.core.words import printable
from greenloop.history.summary import Json, map_strings
from greenloop.lsp.folder import Folder
from greenloop.session.views import Ending, ending_of, lines_of_tests, listed_tests

_BATCH_SECONDS = 0.1  # The diagnostics of a save's first failure must not wait for this.
_BATCH_SIZE = 500


def described(folder: Folder, test: str, line: int | None = None) -> Json:
    ending = ending_of(folder.state, test)
    place = {"uri": folder.uri_of(test.partition("::")[0]), "line": line}
    return {"id": test, **place, "status": ending.status, "seconds": ending.seconds}


class SuiteView:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._state = folder, folder.state
        self._sent: dict[str, tuple[object, int | None]] = {}
        self._lines: dict[str, int] = {}
        self._ended: dict[str, Ending] = {}  # Those that have run since the last batch.
        self._has_a_verdict = False
        self._sending: asyncio.Task[None] | None = None

    def test_ended(self, test: str) -> None:
        """A verdict keeps only how each test ended, so what it printed is taken now."""
        if self._folder.client.shows_tests:
            self._ended[test] = ending_of(self._state, test)
            self._send_soon()

    def verdict_changed(self) -> None:
        if self._folder.client.shows_tests:
            self._has_a_verdict = True
            self._send_soon()

    def _send_soon(self) -> None:
        if self._sending is None or self._sending.done():
            self._sending = self._folder.client.spawn(self._send())

    async def _send(self) -> None:
        state = self._state
        while self._ended or self._has_a_verdict:
            await asyncio.sleep(_BATCH_SECONDS)
            is_whole, self._has_a_verdict = self._has_a_verdict, False
            if is_whole and (checked := state.checked):
                self._lines = await asyncio.to_thread(lines_of_tests, checked, listed_tests(state))
            ended, self._ended = self._ended, {}
            # Failures are shown at once, and the verdict with every test's line may take long.
            if failing := [test for test in ended if test in state.findings]:
                snapshot = state.findings[failing[-1]].snapshot
                self._lines |= await asyncio.to_thread(lines_of_tests, snapshot, failing)
            await self._send_news(ended, is_whole)

    async def _send_news(self, ended: dict[str, Ending], is_whole: bool) -> None:
        tests = listed_tests(self._state) if is_whole else list(ended)
        removed = list(self._sent.keys() - set(tests)) if is_whole else []
        for test in removed:
            del self._sent[test]
        is_running = self._state.is_checking or not is_whole
        news: list[Json] = []
        for number, test in enumerate(tests, 1):
            news += self._news_of(test, ended.get(test))
            if number % _BATCH_SIZE == 0:
                self._notify(news, [], is_running=True)
                news = []
                await asyncio.sleep(0)  # A long suite must not hold up a hover.
        self._notify(news, removed, is_running)

    def _news_of(self, test: str, just_now: Ending | None) -> list[Json]:
        ending, line = ending_of(self._state, test), self._lines.get(test)
        if just_now and just_now.status == ending.status != "failed":
            ending = just_now
        how = ending.status, ending.failure and (ending.failure.message, ending.failure.line)
        earlier, self._sent[test] = self._sent.get(test), (how, line)
        if earlier == (how, line) and not just_now:
            return []
        news = described(self._folder, test, line)
        news["is_new"] = bool(just_now) or earlier is None or earlier[0] != how
        news["seconds"] = (just_now or ending).seconds
        news["output"] = printable(ending.output)
        news["failure"] = ending.failure and self._failure(ending.failure)
        return [news]

    def _failure(self, failure: Finding) -> Json:
        uri_of = self._folder.uri_of
        frames = [
            {"uri": uri_of(f.path), "line": f.line, "function": f.function} for f in failure.frames
        ]
        texts = failure.model_dump(include={"message", "traceback", "expected", "actual"})
        return {**map_strings(printable, texts), "line": failure.line, "frames": frames}

    def _notify(self, tests: list[Json], removed: list[str], is_running: bool) -> None:
        if tests or removed or not is_running:
            params = {"tests": tests, "removed": removed, "is_running": is_running}
            self._folder.notify("tests", params)
