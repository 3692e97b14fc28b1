"""How far a plain run of the whole suite has come in confirming the quick results."""

from pydantic import BaseModel

from greenloop.core.findings import Finding


class Settling(BaseModel):
    # These hold for one version of the files.
    snapshot: str = ""
    is_settled: bool = False
    finished_files: list[str] = []  # A run from the first test was stopped after these.
    seconds_spent: float = 0
    has_swept: bool = False  # The tests that earlier runs never reached have had their turn.

    # These go on from one version to the next.
    reached_files: list[str] = []  # By runs that were stopped, since one last got to the end.
    edited: set[str] = set()  # Since the results last settled.
    ran_quickly: set[str] = set()  # The tests that a quick check has run on the present files.
    session_failure: Finding | None = None  # Only a plain run can find it, or clear it.
    has_threshold: bool = False  # Lost coverage fails the session.
    may_fail_behind_tests: bool = False  # Failing tests hide whether the session fails too.
    selections_end_badly: bool = False  # A plugin fails any session that leaves tests out.

    def move_to(self, snapshot: str, edited: set[str]) -> None:
        if snapshot != self.snapshot:
            self.start_over()
        self.snapshot = snapshot
        self.edited |= edited

    def start_over(self) -> None:
        self.is_settled = self.has_swept = False
        self.finished_files, self.seconds_spent, self.ran_quickly = [], 0, set()

    def finish(self) -> None:
        self.start_over()
        self.is_settled, self.reached_files, self.edited = True, [], set()
