"""What greenloop asks of this process. The server's `runner/requests.py` explains each field."""

from __future__ import annotations

from typing import Any


class Request:
    """Each kind of request sends only its own fields, and the rest keep these values."""

    kind = ""
    markers = ""
    detail = "usual"
    tests: list[str] | None = None
    files: list[str] | None = None
    first = 0
    done: Any = ()
    is_for_trials = False
    fixtures: dict[str, str] | None = None
    recorder: dict[str, Any] | None = None
    inspector: dict[str, Any] | None = None

    # These come from the process that is kept ready, and not from whoever asks.
    swaps: Any = ()
    may_fork = False
    scratch = ""  # A folder that a fork has to itself.

    def __init__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
