"""Tells an editor that lists the tests what has changed among them, a batch at a time."""

import asyncio

from greenloop.core.words import printable
from greenloop.history.summary import Json
from greenloop.lsp.client import Client
from greenloop.lsp.positions import Locations
from greenloop.session.state import State
from greenloop.session.suite import Ending, ending_of, lines_of_tests, listed

_BATCH_SECONDS = 0.1  # The diagnostics of a save's first failure must not wait for this.
_BATCH_SIZE = 500


def described(state: State, locations: Locations, test: str, line: int | None) -> Json:
    ending = ending_of(state, test)
    place = {"uri": locations.uri(test.partition("::")[0]), "line": line}
    return {"id": test, **place, "status": ending.status, "seconds": ending.seconds}


class SuiteView:
    def __init__(self, folder: str, client: Client, locations: Locations, state: State) -> None:
        self._folder, self._client, self._locations, self._state = folder, client, locations, state
        self._sent: dict[str, tuple[object, int | None]] = {}
        self._lines: dict[str, int] = {}
        self._ended: dict[str, Ending] = {}  # Those that have run since the last batch.
        self._has_a_verdict = self._is_sending = False

    def test_ended(self, test: str) -> None:
        """A verdict keeps only how each test ended, so what it printed is taken now."""
        if self._client.shows_tests:
            self._ended[test] = ending_of(self._state, test)
            self._send_soon()

    def verdict_changed(self) -> None:
        if self._client.shows_tests:
            self._has_a_verdict = True
            self._send_soon()

    def _send_soon(self) -> None:
        if not self._is_sending:
            self._is_sending = True
            self._client.spawn(self._send())

    async def _send(self) -> None:
        try:
            while self._ended or self._has_a_verdict:
                await asyncio.sleep(_BATCH_SECONDS)
                is_whole, self._has_a_verdict = self._has_a_verdict, False
                if is_whole and self._state.checked:
                    work = lines_of_tests, self._state.checked, listed(self._state)
                    self._lines = await asyncio.to_thread(*work)
                ended, self._ended = self._ended, {}
                await self._place_failures(list(ended))
                await self._send_news(ended, is_whole)
        finally:
            self._is_sending = False

    async def _place_failures(self, tests: list[str]) -> None:
        """These are shown at once, and the verdict with every test's line may be long in coming."""
        findings = self._state.findings
        if failing := [test for test in tests if test in findings]:
            snapshot = findings[failing[-1]].snapshot
            self._lines |= await asyncio.to_thread(lines_of_tests, snapshot, failing)

    async def _send_news(self, ended: dict[str, Ending], is_whole: bool) -> None:
        state = self._state
        tests = listed(state) if is_whole else list(ended)
        removed = list(self._sent.keys() - set(tests)) if is_whole else []
        for test in removed:
            del self._sent[test]
        is_running = state.is_checking or not is_whole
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
        news = described(self._state, self._locations, test, line)
        news["is_new"] = bool(just_now) or earlier is None or earlier[0] != how
        news["seconds"] = just_now.seconds if just_now else ending.seconds
        return [
            news | {"output": printable(ending.printed or ending.note), **self._failure(ending)}
        ]

    def _failure(self, ending: Ending) -> Json:
        failure, uri = ending.failure, self._locations.uri
        if failure is None:
            return {"failure": None}
        frames = [
            {"uri": uri(f.path), "line": f.line, "function": f.function} for f in failure.frames
        ]
        texts = {"message": failure.message, "traceback": failure.traceback}
        sides = {"expected": failure.expected, "actual": failure.actual}
        words = {name: text and printable(text) for name, text in (texts | sides).items()}
        return {"failure": {**words, "line": failure.line, "frames": frames}}

    def _notify(self, tests: list[Json], removed: list[str], is_running: bool) -> None:
        if tests or removed or not is_running:
            params = {"tests": tests, "removed": removed, "is_running": is_running}
            self._client.notify("tests", {"folder": self._folder, **params})
