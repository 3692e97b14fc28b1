"""Turns "good, but…" into a run that knows the earlier ones, and builds on their work."""

from greenloop.core import events
from greenloop.core.conversation import EarlierRun
from greenloop.core.edits import Patch
from greenloop.core.errors import GreenloopError
from greenloop.core.execution import Checkpoint
from greenloop.core.findings import TESTS
from greenloop.core.plan import DoneWhen, Request, Task
from greenloop.core.state import RunState
from greenloop.core.words import clip, headline
from greenloop.history.journal import StoredRun

_MOST_REMEMBERED = 8  # The first goal, and the latest runs.
_DIFF_CHARACTERS = 8000


def start_after(stored: StoredRun, run_id: str, request: Request) -> events.Started:
    run = stored.state
    if stored.entry.status == "running":
        raise GreenloopError(f"Run {run.run_id} is still running. Wait for it, or cancel it.")
    is_in_the_files = run.fate == "applied" or bool(run.request.against)
    # A plan or an answer has no patch of its own, but hands on what it was given.
    patch = Patch() if is_in_the_files else run.patch if run.patch.changes else run.done
    earlier = (*run.request.earlier, _remembered(stored, is_in_the_files))
    if len(earlier) > _MOST_REMEMBERED:
        earlier = (earlier[0], *earlier[1 - _MOST_REMEMBERED :])
    executor = request.executor or (run.request.executor if run.all_sessions else None)
    update = {"after": run.run_id, "earlier": earlier, "executor": executor}
    request = request.model_copy(update=update)
    if not patch.changes:
        return events.Started(run_id=run_id, request=request)
    # The combined patch holds the edits that the user has consented to already.
    allow = tuple(dict.fromkeys((*run.request.allow, *request.allow)))
    return events.Started(
        run_id=run_id,
        request=request.model_copy(update={"allow": allow, "packages": run.request.packages}),
        checkpoints=(_as_one_task(run, patch),),
        snapshot=run.snapshot,
    )


def _remembered(stored: StoredRun, is_in_the_files: bool) -> EarlierRun:
    """An unapplied diff is shown with the finished work, so only an applied one is kept here."""
    run = stored.state
    return EarlierRun(
        goal=run.request.title,
        ending=f"{stored.entry.status}: {run.summary}",
        message=str(run.answer or run.message),
        exchanges=run.exchanges,
        sessions=tuple(run.all_sessions.items()),
        diff=clip(run.diff, _DIFF_CHARACTERS) if is_in_the_files else "",
    )


def _as_one_task(run: RunState, patch: Patch) -> Checkpoint:
    """The follow-up may rewrite the run's own tests, but the user's tests must stay fixed."""
    was_failing = [each.id for each in run.baseline.findings if each.source == TESTS]
    fixed = run.proof.fixed if run.proof else ()
    task = Task(
        id=f"RUN-{run.run_id}",
        name=headline(run.request.title),
        files=tuple(patch.paths),
        instruction=run.request.title,
        done_when=DoneWhen(kind="tests_pass", items=tuple(t for t in was_failing if t in fixed)),
    )
    return Checkpoint(task=task, patch=patch, intends=run.intends)
