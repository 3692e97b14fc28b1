"""Finds the failures that an agent's edit has caused, in the few seconds that it may wait."""

import asyncio
import contextlib
from collections.abc import Sequence

from greenloop.core.findings import TESTS, Finding
from greenloop.session.session import Session
from greenloop.workspace.snapshot import Snapshot

_CHECK_SECONDS = 15  # What is not done by then is left for the next edit, or for the stop.
_BLAME_SECONDS = 10
_PROSE = (".md", ".rst", ".log")


async def new_failures(
    session: Session, before: Snapshot, now: Snapshot, known: Sequence[str], is_final: bool = False
) -> tuple[list[Finding], list[str]]:
    """Those that are neither known nor old, and the ids of all that are known from now on.

    A linter's findings wait for the stop: halfway through a change, an unused import is no news.
    """
    changed = before.entries.differences(now.entries)
    if not changed:
        return [], []
    if all(path.endswith(_PROSE) for path in changed):
        return [], list(known)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(None if is_final else _CHECK_SECONDS):
            await session.check_unasked(is_final)
    state = session.state
    if state.syntax_error:
        error = state.syntax_error.finding
        is_new = error.path in changed and error.id not in known
        return [error] if is_new else [], [*known, error.id]

    failures = [found.finding for found in state.findings.values() if found.finding.source == TESTS]
    unknown = [each for each in failures if each.id not in known]
    still_known = [each.id for each in failures] + ([] if state.verdict else list(known))
    if not unknown:
        return [], still_known
    try:
        async with asyncio.timeout(_BLAME_SECONDS), session.borrow_tests() as tested:
            assert tested is not None
            earlier = await tested.run_on(before, [each.id for each in unknown], is_invented=False)
    except TimeoutError:
        return [], list(known)
    old = {each.id for each in earlier.findings}
    return [each for each in unknown if each.id not in old], still_known
