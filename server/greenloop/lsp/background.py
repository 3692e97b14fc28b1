"""Decides when a save is worth a search for a fix, and words the fix that it finds."""

import re

from greenloop.core.edits import Change
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult
from greenloop.core.words import count
from greenloop.lsp.documents import Document
from greenloop.lsp.folder import Folder
from greenloop.lsp.runs import Runs
from greenloop.workspace.diffs import hunks, line_mapper
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, with_line_end

_TOKEN = re.compile(r"\w+|[-+*/%&|^<>=!]+|\s+|.")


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
        offer = self._runs.offer
        if (
            offer
            and offer.request.background
            and not self._broken.intersection(offer.request.targets)
        ):
            self._runs.latest = None  # the user has mended it themselves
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
        try:
            run = self._runs.start(
                Request(kind="fix", targets=tuple(sorted(tests)), background=True)
            )
        except GreenloopError as error:
            self._folder.say_once(str(error))
            return
        if (await run.wait()).outcome not in ("verified", "cancelled"):
            self._given_up = tests

    def title(self, state: RunState) -> str:
        """Such as "Apply proven fix: `<` → `<=` (214 tests pass)"."""
        changes = state.patch.changes
        what = _in_brief(changes[0]) if len(changes) == 1 else count(len(changes), "file")
        if state.outcome != "verified" or state.proof is None:
            return f"Apply unproven change: {what}"
        passing = (
            f"{state.proof.passed:,} {'test passes' if state.proof.passed == 1 else 'tests pass'}"
        )
        verb = "Revert your edit" if all(map(self._reverts, changes)) else "Apply proven fix"
        return f"{verb}: {what} ({passing})"

    def _reverts(self, change: Change) -> bool:
        if change.path not in self._earlier or change.before is None or change.after is None:
            return False
        before, after = (with_line_end(decode(side).text) for side in (change.before, change.after))
        earlier = line_mapper(after, self._earlier[change.path])
        changed = hunks(before.split("\n"), after.split("\n"))
        lines = [line + 1 for hunk in changed for line in range(hunk.new_start, hunk.new_end)]
        return bool(lines) and all(earlier(line) is not None for line in lines)


def _in_brief(change: Change) -> str:
    before, after = (decode(side or b"").text.split("\n") for side in (change.before, change.after))
    changed = hunks(before, after)
    if (
        len(changed) == 1
        and changed[0].end - changed[0].start == changed[0].new_end - changed[0].new_start == 1
    ):
        old, new = (
            _TOKEN.findall(before[changed[0].start]),
            _TOKEN.findall(after[changed[0].new_start]),
        )
        parts = hunks(old, new)
        start, end, new_end = parts[0].start, parts[-1].end, parts[-1].new_end
        while start > 0 and not all(
            "".join(side).strip() for side in (old[start:end], new[start:new_end])
        ):
            start -= 1
        was, now = "".join(old[start:end]).strip(), "".join(new[start:new_end]).strip()
        if max(len(was), len(now)) <= 40:
            return f"`{was}` → `{now}`"
    return change.path
