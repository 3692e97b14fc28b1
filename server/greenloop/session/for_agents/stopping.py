"""Decides whether an agent may stop: from the proof of its changes, and what it has been told."""

from typing import NamedTuple

from greenloop.core.access import HOW_TO_GRANT
from greenloop.core.errors import with_advice
from greenloop.core.findings import TESTS
from greenloop.core.state import RunState
from greenloop.core.words import headline, some
from greenloop.session.for_agents.briefing import causes, fitted, run_briefing
from greenloop.session.for_agents.notes import Note

MOST_REFUSALS = 3
_WEAKENED = (
    "rejected: This weakens the project's checks. Take it back, and mend the code instead. "
    "If the task really calls for it, tell the user why and stop again: they will be asked."
)
_UNPINNED = (
    "verified, but the change also alters behaviour that no test pins. If that is meant, add a "
    "test or tell the user. If not, correct it. You will not be told this again."
)


class Ruling(NamedTuple):
    for_agent: str = ""  # With this, it is sent back.
    for_human: str = ""
    is_a_warning: bool = False  # The work is not proven.
    raised: tuple[str, ...] = ()


class Judgement(NamedTuple):
    run: RunState
    with_consent: RunState | None  # How it would end if the user allowed all that it asks about.

    @property
    def has_a_verdict(self) -> bool:
        return (self.with_consent or self.run).outcome not in ("blocked", "error", "cancelled")


def only_lacks_consent(run: RunState) -> bool:
    findings = [each for each in run.proof.findings if not each.old] if run.proof else []
    return bool(findings) and all(each.consent for each in findings)


def rule(judgement: Judgement, note: Note, may_refuse: bool = True) -> Ruling:
    run, with_consent = judgement
    proof, judged = run.proof, with_consent or run
    if proof is None:
        return Ruling(for_human=_not_proven(run, run.summary), is_a_warning=True)
    if run.outcome != "rejected" and not _has_tests(run):  # Its own settings may hide the tests.
        return Ruling()

    weakenings = [each for each in proof.findings if each.weakens and each.consent]
    ids = tuple(each.consent.id for each in weakenings if each.consent)
    is_faulty = judged.outcome in ("failed", "rejected")
    is_faulty |= bool(judged.proof and judged.proof.can_be_mended)
    if may_refuse and note.refusals < MOST_REFUSALS:
        if with_consent and not set(ids) <= set(note.raised):
            return Ruling(fitted([_WEAKENED, *causes(weakenings)]), raised=ids)
        if is_faulty:
            return Ruling(_reason(judged))

    problems = []
    if is_faulty:
        problems.append(f"It was sent back {MOST_REFUSALS} times. " * may_refuse + judged.summary)
    if with_consent:
        items = [f"{each.path}:{each.line}: {each.message}" for each in run.consents]
        problems.append(f"Only you can consent to this, so please read it. {some(items, 5)}")
    if problems or run.outcome not in ("verified", "passed"):
        return Ruling(
            for_human=_not_proven(run, " ".join(problems) or run.summary), is_a_warning=True
        )
    return _of_proven_work(run, note)


def _has_tests(run: RunState) -> bool:
    """Where there are none, and no pytest, nobody has asked for any."""
    assert run.proof is not None
    some_fail = any(each.source == TESTS for each in run.proof.findings)
    return run.baseline.tested or run.proof.passed > 0 or some_fail


def _reason(run: RunState) -> str:
    """The verdict alone. An unproven one has notes that the agent need not act on."""
    if run.proof and run.outcome == "unproven":
        lines = some(run.proof.lines_not_run, 20)
        return fitted([f"unproven: {run.summary}", lines and f"Lines that no test ran: {lines}."])
    return run_briefing(run)


def _of_proven_work(run: RunState, note: Note) -> Ruling:
    assert run.proof is not None
    unpinned = run.proof.behaviour.unpinned if run.proof.behaviour else []
    said = [f"greenloop: {run.outcome}. {run.summary}", *map(str, unpinned[:3])]
    if old := [each.id for each in run.proof.findings if each.old]:
        said.append(f"Failing before too: {some(old)}.")
    said += (f"Warning: {each}" for each in run.proof.warnings[:3])
    for_human = fitted(said) if run.outcome == "verified" or len(said) > 1 else ""
    # By file, because the next search may well find another call in the same work.
    names = {each.path for each in unpinned if each.is_grave}
    if names <= set(note.raised):
        return Ruling(for_human=for_human)
    mention = fitted([_UNPINNED, *(f"- {each.path}:{each.line}: {each}" for each in unpinned)])
    return Ruling(mention, for_human, raised=tuple(sorted(names)))


def _not_proven(run: RunState, why: str) -> str:
    story = with_advice(f"See `greenloop show {run.run_id}`.", run.remedies, HOW_TO_GRANT)
    return fitted([f"greenloop: the agent's work is NOT proven. {headline(why, 1500)} {story}"])
