"""All that is known of one open workspace. `State.apply` is the only code that changes it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from greenloop.config import Settings
from greenloop.core import events as run_events
from greenloop.core.errors import GreenloopError
from greenloop.core.findings import TESTS, Finding, checker_of
from greenloop.core.narration import RunProgress
from greenloop.core.state import RunState
from greenloop.core.verdict import CheckResult
from greenloop.runner.results import TestResult
from greenloop.session import events
from greenloop.session.offer import proven_title, what_changes
from greenloop.workspace.snapshot import Snapshot


class Found(NamedTuple):
    finding: Finding
    snapshot: Snapshot  # The files that it is true of.


@dataclass
class State:
    # What the user has chosen.
    settings: Settings = field(default_factory=Settings)  # The last that could be read.
    switched: bool | None = None  # This overrides `check_on_save` until the session ends.
    hidden_checkers: set[str] = field(default_factory=set)  # The editor runs these itself.
    shows_values: bool = False  # Tests are traced only for an editor that can show the result.
    shows_coverage: bool = False
    values_wanted: events.ValuesWanted = field(default_factory=events.ValuesWanted)

    # The editor's text. Only what the user has typed and not saved lies over the disk.
    buffers: dict[str, str] = field(default_factory=dict)
    unsaved: dict[str, str] = field(default_factory=dict)
    opened_with: dict[str, str] = field(default_factory=dict)
    edited: set[str] = field(default_factory=set)  # By the user, since the last verdict.

    # What the checks have found.
    is_checking: bool = False
    is_warm: bool = False
    verdict: CheckResult | None = None
    is_of_typing: bool = False  # The verdict is newer than the last save's check.
    checked: Snapshot | None = None  # The last files that the tests ran on.
    findings: dict[str, Found] = field(default_factory=dict)  # These arrive before the verdict.
    culprits: list[Found] = field(default_factory=list)  # The edited lines that break tests.
    hints: events.DifferencesFound | None = None
    syntax_error: Found | None = None
    tests: Sequence[str] = ()
    results: dict[str, TestResult] = field(default_factory=dict)  # So do these.
    slow_test: str = ""  # The check is waiting for it.
    how_far: str = ""  # A long run of the whole suite has come.
    coverage: dict[str, events.Covered] = field(default_factory=dict)  # Of the open files.
    values: events.ValuesSeen | None = None

    # What decides whether a save starts a repair.
    failing: set[str] = field(default_factory=set)  # At the last verdict.
    broken: set[str] = field(default_factory=set)  # Those that an edit to another file made fail.
    given_up: set[str] = field(default_factory=set)  # The last search found no fix for these.
    unbroken: Snapshot | None = None  # The last files with no broken test.

    # The runs.
    running: dict[str, RunState] = field(default_factory=dict)
    progress: dict[str, RunProgress] = field(default_factory=dict)
    latest: RunState | None = None  # The last that ended with something to say.
    proven_title: str = ""  # That of its patch, on the files that it was proven on.
    seen_since: dict[str, str] = field(default_factory=dict)  # By run: the files' latest digest.
    latest_is_outdated: bool = False  # It is a goal that the user has left, and saved since.
    has_saved_since_latest: bool = False
    delivered: RunState | None = None  # The last that was applied or undone.
    is_partly_undone: bool = False

    @property
    def checks_on_save(self) -> bool:
        return self.settings.check_on_save if self.switched is None else self.switched

    @property
    def traces_lines(self) -> bool:
        return self.shows_coverage and self.settings.show_coverage

    @property
    def requested_runs(self) -> list[RunState]:
        """The unfinished runs that the user started, and not a save."""
        return [run for run in self.running.values() if not (run.request.background or run.outcome)]

    @property
    def waiting(self) -> RunState | None:
        """The run that has ended, and that the user has done nothing about."""
        run = self.latest
        return run if run and not run.fate and run.run_id not in self.running else None

    @property
    def offer(self) -> RunState | None:
        """The patch that is waiting to be applied or discarded."""
        run = self.waiting
        return run if run and run.holds and run.diff else None

    @property
    def offer_title(self) -> str:
        """What the proof found is said only while the files are those that it was made on."""
        if self.offer and self.has_moved(self.offer):
            return f"Prove again and apply: {what_changes(self.offer)}"
        return self.proven_title

    @property
    def needs_repair(self) -> bool:
        """Whether the last save is worth a search for a fix."""
        if not self.settings.repair_on_save or self.edited or self.requested_runs:
            return False
        if offer := self.offer:
            is_current = self.checked is not None and offer.snapshot == self.checked.digest
            if is_current or not offer.request.background:
                return False
        return bool(self.broken) and self.broken != self.given_up

    def apply(self, event: events.SessionEvent) -> None:
        was_on = self.checks_on_save
        match event:
            case events.SettingsChanged(settings):
                if settings.hide_checks != self.settings.hide_checks:
                    self.hidden_checkers = set(map(checker_of, settings.hide_checks))
                self.settings = settings
            case events.ChecksSwitched(on):
                self.switched = on
            case events.CheckersHidden(names):
                self.hidden_checkers |= names
            case events.BufferChanged(path, None):
                self.coverage.pop(path, None)
                self.buffers.pop(path, None)
                self.unsaved.pop(path, None)
            case events.BufferChanged(path, str(text), is_saved):
                self.buffers[path] = self.unsaved[path] = text
                self.opened_with.setdefault(path, text)
                if is_saved:
                    del self.unsaved[path]
            case events.FilesSaved(paths):
                self.has_saved_since_latest |= bool(paths)
                for path in paths:
                    self.unsaved.pop(path, None)
            case events.FilesSeen(digest):
                self._files_seen(digest)
            case events.UserEdited(path):
                self.edited.add(path)
            case events.PatchDelivered():
                self.edited.clear()  # Our own edit is not a slip to be searched for.
            case events.CheckStarted():
                self.is_checking, self.is_warm, self.is_of_typing = True, False, False
            case events.TypingChecked(result, snapshot):
                self.verdict, self.is_of_typing, self.culprits = result, True, []
                self.findings = {each.id: Found(each, snapshot) for each in result.findings}
                self.syntax_error = self.values = None
            case events.TestFailed(finding, snapshot) if not self.is_of_typing:
                self.findings[finding.id] = Found(finding, snapshot)
            case events.TestEnded(result):
                self.results[result.test] = result._replace(touched=None)
                self.slow_test = "" if result.test == self.slow_test else self.slow_test
            case events.TestIsSlow(test):
                self.slow_test = test
            case events.WholeRunAdvanced(how_far):
                self.how_far = how_far
            case events.CheckFinished():
                self._check_finished(event)
            case events.Warmed():
                self.is_warm = True
            case events.CulpritsFound(culprits, snapshot):
                self.culprits = [Found(each, snapshot) for each in culprits]
            case events.DifferencesFound():
                self.hints = event
            case events.Covered(path) if self.verdict and path in self.buffers:
                self.coverage[path] = event
            case events.ValuesWanted():
                self.values_wanted, self.values = event, None
            case events.ValuesSeen() if self.verdict and not self.is_of_typing:
                self.values = event
            case events.RunRestored(run):
                self._make_latest(run)
                if self.checked:
                    self.seen_since[run.run_id] = self.checked.digest
            case events.PartlyUndone(_, is_partly_undone):
                self.is_partly_undone = is_partly_undone
            case events.RunProgressed(run_event, run):
                self._run_progressed(run_event, run)
            case events.RunFinished(run):
                self._run_finished(run)
        if was_on and not self.checks_on_save:
            self.verdict, self.findings, self.culprits, self.is_of_typing = None, {}, [], False
            self.syntax_error = self.values = None
            self.results, self.coverage = {}, {}
        if not (self.checks_on_save and self.settings.behaviour_hints):
            self.hints = None

    def _files_seen(self, digest: str) -> None:
        if self.hints and self.hints.snapshot.digest != digest:
            self.hints = None
        if self.values and self.values.snapshot.digest != digest:
            self.values = None
        runs = [*self.running, *([self.latest.run_id] if self.latest else [])]
        self.seen_since = dict.fromkeys(runs, digest)
        if self.offer and self.offer.request.background and self.has_moved(self.offer):
            self.latest = None  # If its tests still fail, a new search follows the check.

    def fate_of(self, run: RunState) -> str:
        is_the_last = self.delivered is not None and self.delivered.run_id == run.run_id
        if run.left.changes or (is_the_last and self.is_partly_undone):
            return "partly undone"
        return run.fate or ""

    def has_moved(self, run: RunState) -> bool:
        """Whether the user's files are known to differ from those that the run was proven on."""
        return self.seen_since.get(run.run_id, run.snapshot) != run.snapshot

    def _check_finished(self, event: events.CheckFinished) -> None:
        result, snapshot = event.result, event.snapshot
        self.is_checking, self.slow_test = False, ""
        if self.is_of_typing:  # This one is about older text.
            return
        if result.outcome != "cancelled":
            self.verdict = result
        if snapshot is None:
            return
        self.syntax_error = Found(result.findings[0], snapshot) if result.syntax_error else None
        if not result.syntax_error:  # Half-typed code leaves the earlier findings standing.
            if event.suite:
                self.tests, self.results = event.suite.tests, dict(event.suite.results)
            self.checked = snapshot
            self.findings = {f.id: Found(f, snapshot) for f in (*result.findings, *result.others)}
            has_moved = any(each.snapshot.digest != snapshot.digest for each in self.culprits)
            if has_moved or not self.findings:
                self.culprits = []
            if not event.is_a_repeat:
                self._note_broken_tests(snapshot)
        # A goal that the user has left waiting must not hide what their later saves find.
        run = self.waiting
        if run and run.request.goal:
            would_hide = result.outcome != "passed" or run.plan is None
            if run.snapshot:
                self.latest_is_outdated = would_hide and run.snapshot != snapshot.digest
            else:  # It stopped before it had read any file, as for want of a key.
                self.latest_is_outdated = result.outcome != "passed" or self.has_saved_since_latest

    def _note_broken_tests(self, snapshot: Snapshot) -> None:
        failures = [finding for finding, _ in self.findings.values() if finding.source == TESTS]
        if self.edited:
            new = (finding for finding in failures if finding.id not in self.failing)
            self.broken.update(finding.id for finding in new if finding.path not in self.edited)
        self.failing, self.edited = {finding.id for finding in failures}, set()
        self.broken &= self.failing
        if not self.broken:
            self.given_up, self.unbroken = set(), snapshot
        run = self.waiting
        if run and run.baseline.targets and not run.request.goal:
            targets = run.baseline.targets
            if all(each.source == TESTS and each.id not in self.failing for each in targets):
                self.latest = None  # The user has fixed all that it set out to fix.

    def _run_progressed(self, event: run_events.Event, run: RunState) -> None:
        if not isinstance(event, run_events.Afterwards):
            self.running[run.run_id] = run
            progress = self.progress.get(run.run_id, RunProgress())
            self.progress[run.run_id] = progress.after(event, run)
            return
        if self.latest and self.latest.run_id == run.run_id:
            self.latest = run
        if run.fate in ("applied", "undone"):
            self.delivered, self.is_partly_undone = run, False

    def _run_finished(self, run: RunState) -> None:
        self.running.pop(run.run_id, None)
        self.progress.pop(run.run_id, None)
        if run.request.background and self.has_moved(run):
            return
        if run.outcome == "verified" or not run.request.background:
            self._make_latest(run)
            self.has_saved_since_latest = False
        elif run.outcome != "cancelled":
            self.given_up = set(run.request.targets)

    def _make_latest(self, run: RunState) -> None:
        self.latest, self.latest_is_outdated = run, False
        self.proven_title = proven_title(run, self._unbroken_text)

    def _unbroken_text(self, path: str) -> str:
        with contextlib.suppress(GreenloopError):  # It may have been pruned from the cache.
            return self.unbroken.text(path) if self.unbroken else self.opened_with.get(path, "")
        return ""
