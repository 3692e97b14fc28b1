"""Says how the tests were confined, and what would free those that were denied something."""

from typing import NamedTuple

from greenloop.core.access import Denials, Need, needs_in, question_about, what_was_denied
from greenloop.core.words import some
from greenloop.proof.checks import Checks
from greenloop.runner.confinement import confinement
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


def confinement_notes(checks: Checks) -> list[str]:
    layer, rights = checks.setup.interpreter.layer, checks.runner.environment.launch.rights
    notes = [f"Applying it installs {', '.join(layer.versions)}."] if layer else []
    if not rights.is_confined:
        why = confinement().why_not
        return [*notes, f"The tests ran unconfined, as you allowed. {why}".strip()]
    granted = [*(["the network"] if rights.network else ()), *rights.paths]
    granted += ["throwaway copies of your databases"] if rights.database else []
    but = f", but for {some(granted)}" if granted else ""
    return [*notes, f"The tests ran confined by {confinement().tool}{but}."]
