"""Decides when a save is worth a search for a fix."""

from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult
from greenloop.lsp.documents import Document
from greenloop.lsp.folder import Folder
from greenloop.lsp.runs import Runs
from greenloop.lsp.titles import offer_title
from greenloop.workspace.snapshot import Snapshot

_OUT_OF_MONEY = (
    "A repair on save stopped at its limit on cost (daily_cost, max_cost). The free search goes on."
)


class Background:
    def __init__(self, folder: Folder, runs: Runs) -> None:
        self._folder, self._runs = folder, runs
        self._failing: set[str] = set()
        self._broken: set[str] = set()  # failing since an edit to something other than themselves
        self._given_up: set[str] = set()
        self._edited: set[str] = set()  # since the last verdict
        self._earlier: dict[str, str] = {}  # each file's text when it last broke nothing

    def opened(self, path: str, document: Document) -> None:
        self._earlier.setdefault(path, document.opened_with)

    def edited(self, path: str) -> None:
        self._edited.add(path)
        self._runs.stop_searching()

    def forget_edits(self) -> None:
        """Our own edit, or its undoing, is not a slip to be searched for."""
        self._edited.clear()

    def checked(self, result: CheckResult, snapshot: Snapshot) -> None:
        if result.syntax_error:
            return
        failing = {f.id: f for f in (*result.findings, *result.others) if f.source == TESTS}
        new = [finding for name, finding in failing.items() if name not in self._failing]
        if self._edited:
            self._broken |= {finding.id for finding in new if finding.path not in self._edited}
        self._broken &= failing.keys()
        self._failing, self._edited = set(failing), set()
        if (state := self._runs.waiting) and _is_overtaken(state, self._failing):
            self._runs.latest = None
        if not self._broken:
            self._given_up = set()
            for path in list(self._earlier):
                self._earlier[path] = self._folder.places.checked_text(snapshot, path)
        elif self._is_worth_a_search(snapshot):
            self._folder.client.spawn(self._search(set(self._broken)))

    def _is_worth_a_search(self, snapshot: Snapshot) -> bool:
        offer = self._runs.offer
        taken = offer and (not offer.request.background or offer.snapshot == snapshot.digest)
        idle = not self._runs.asked_for and not taken
        return self._folder.settings.repair_on_save and idle and self._broken != self._given_up

    async def _search(self, tests: set[str]) -> None:
        if self._edited or self._runs.asked_for:  # the user was quicker
            return
        try:
            run = self._runs.start(
                Request(kind="fix", targets=tuple(sorted(tests)), background=True)
            )
        except GreenloopError as error:
            self._folder.say_once(str(error))
            return
        state = await run.wait()
        if state.outcome not in ("verified", "cancelled"):
            self._given_up = tests
        if self._folder.settings.paid_repair_on_save and state.plan:
            if state.outcome == "error":
                self._folder.say_once(state.summary)
            elif state.outcome == "failed" and "(max_cost)" in state.summary:
                self._folder.say_once(_OUT_OF_MONEY)

    def title(self, state: RunState) -> str:
        return offer_title(state, self._earlier)


def _is_overtaken(state: RunState, failing: set[str]) -> bool:
    """Whether the user has themselves mended all the tests that a run set out to fix."""
    targets = state.baseline.targets
    mended = all(each.source == TESTS and each.id not in failing for each in targets)
    return bool(targets) and mended and not state.request.goal
