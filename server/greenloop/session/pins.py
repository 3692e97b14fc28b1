"""`greenloop pin`: which of a run's differences get a test, and on which files."""

from greenloop.core.behaviour import Pin
from greenloop.core.difference import Difference
from greenloop.core.errors import GreenloopError
from greenloop.core.plan import Request
from greenloop.core.state import RunState


def request_to_pin(run: RunState, old: bool, only: str = "") -> Request:
    """`only` is a part of the calls that are meant."""
    behaviour = run.proof.behaviour if run.proof else None
    pins = []
    if behaviour:
        pins = [Pin(difference=each, keeps_before=old) for each in behaviour.unpinned]
        for each in () if old else behaviour.survivors:
            difference = Difference(**each.model_dump(include=set(Difference.model_fields)))
            pins.append(Pin(difference=difference, keeps_before=True))
    if not pins:
        raise GreenloopError(
            f"Run {run.run_id} shows no difference that is still to be pinned. "
            "To find those of your own work, verify it against a commit."
        )
    if not (pins := [each for each in pins if only in each.difference.call]):
        raise GreenloopError(f"Run {run.run_id} shows no call with {only} in it. Check its report.")
    request = Request(kind="verify", pins=tuple(pins))
    if old or run.fate == "applied" or run.request.against:
        return request
    # The new behaviour is not in the user's files yet, so its tests come with its patch.
    consent = run.request.model_dump(include={"allow", "packages"})
    return request.model_copy(update={"on_top_of": run.run_id, **consent})
