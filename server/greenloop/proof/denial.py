"""Says why tests that were denied something leave a run blocked, and what would free it."""

from typing import NamedTuple

from greenloop.core.access import Denials, Need, needs_in, question_about, what_was_denied
from greenloop.proof.checks import Checks
from greenloop.runner.rights import Code


class Denial(NamedTuple):
    reason: str
    needs: tuple[Need, ...] = ()  # Empty if no grant would help.


def denial_in(checks: Checks, denials: Denials) -> Denial | None:
    if not denials:
        return None
    environment, denied = checks.runner.environment, what_was_denied(denials)
    if environment.runs_inventions and environment.granted is not environment.ungranted:
        return Denial(
            f"{denied}: an edit that the search has found never gets that, whatever is granted. "
            "Read the diff, and prove it as your own with `greenloop verify`."
        )
    if checks.setup.code is Code.INVENTED:
        return Denial(
            f"{denied}: unsaved text and edits that the search has found never get that, whatever "
            "is granted. Save your files, and try again."
        )
    return Denial(question_about(denials), needs_in(denials))
