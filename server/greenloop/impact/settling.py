"""Whether a plain run of the whole suite has confirmed the quick results, and what it has shown."""

from pydantic import BaseModel, Field

from greenloop.core.findings import Finding


class Settling(BaseModel):
    # These hold for one check, and are never stored: the files may be the same, but not the world.
    is_settled: bool = Field(False, exclude=True)
    is_out_of_time: bool = Field(False, exclude=True)
    ran_quickly: set[str] = Field(default_factory=set, exclude=True)

    # These go on from one check to the next.
    edited: set[str] = set()  # Since the results last settled.
    session_failure: Finding | None = None  # Only a plain run can find it, or clear it.
    has_threshold: bool = False  # Lost coverage fails the session.
    may_fail_behind_tests: bool = False  # Failing tests hide whether the session fails too.
    selections_end_badly: bool = False  # A plugin fails any session that leaves tests out.

    def begin_check(self, edited: set[str]) -> None:
        self.is_settled, self.is_out_of_time, self.ran_quickly = False, False, set()
        self.edited |= edited

    def finish(self) -> None:
        self.is_settled, self.edited = True, set()
