"""Hands the regular expressions that a fork compiled to its parent, so the next need not."""

from __future__ import annotations

import contextlib
import json
import os
import re
import warnings

_NAME = ".greenloop-patterns"
_MOST = 400  # of the 512 that `re` keeps


def _cached() -> set[tuple[str, int]]:
    keys = list(getattr(re, "_cache", ()))
    return {(pattern, int(flags)) for kind, pattern, flags in keys if kind is str}


def leave(scratch: str) -> None:
    with contextlib.suppress(Exception), open(os.path.join(scratch, _NAME), "w") as file:
        json.dump(list(_cached()), file)


def take(scratch: str) -> None:
    """One that warns is left out: a test may expect the warning, and a cached one gives none."""
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("error")
        with open(os.path.join(scratch, _NAME)) as file:
            left = {(pattern, flags) for pattern, flags in json.load(file)}
        known = _cached()
        for pattern, flags in list(left - known)[: max(_MOST - len(known), 0)]:
            with contextlib.suppress(Exception):
                re.compile(pattern, flags)
