"""Judgements: of one attempt, and of a whole patch."""

from typing import Literal

from greenloop.core.access import Need
from greenloop.core.behaviour import Behaviour
from greenloop.core.errors import Action
from greenloop.core.findings import Finding
from greenloop.core.value import Value

Judged = Literal["rejected", "failed", "blocked", "unproven", "passed", "verified"]
Outcome = Literal["cancelled", "error", Judged, "planned", "answered"]
GOOD = ("verified", "passed")  # A patch with one of these may be applied.
HOLDING = (*GOOD, "unproven")
FULFILLED = (*GOOD, "planned", "answered")  # The user has what they asked for.


class Validation(Value):
    """The verdict on one attempt at one task."""

    status: Literal["success", "partial", "failure"]
    reason: str
    retry: bool = False  # another attempt at the same task could succeed
    ask: bool = False  # it does what needs consent, as the goal requires: the user decides
    findings: tuple[Finding, ...] = ()

    @property
    def rejected(self) -> bool:
        return any(finding.is_an_objection for finding in self.findings)


class Proof(Value):
    """The verdict on a whole patch, against the workspace without it."""

    outcome: Judged
    reason: str
    scope: str = ""
    passed: int = 0
    evidence: Literal["red_to_green", "tests_ran_change"] | None = None
    can_be_mended: bool = False  # It is unproven for what a test or an edit in Python can cure.
    fixed: tuple[str, ...] = ()
    lines_run: tuple[str, ...] = ()  # changed lines, as file:line, that a passing test ran
    lines_not_run: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # a patch with any is never applied automatically
    notes: tuple[str, ...] = ()  # such as the test changes that were allowed, and the confinement
    findings: tuple[Finding, ...] = ()
    behaviour: Behaviour | None = None  # None if no comparison was asked for, or came to be made.
    needs: tuple[Need, ...] = ()  # It is blocked until the user grants these.

    @property
    def holds(self) -> bool:
        return self.outcome in HOLDING


class Review(Value):
    approved: bool
    reason: str


class Reflection(Value):
    steps: tuple[str, ...]
    failed_checks: tuple[str, ...]
    root_cause: str
    alternative: str
    drop_tasks: tuple[str, ...] = ()  # finished tasks to take back


class CheckResult(Value):
    """What the checks say of the user's own code. Findings include those known from before."""

    outcome: Literal["cancelled", "error", "failed", "blocked", "unproven", "passed"]
    summary: str
    remedies: tuple[Action, ...] = ()
    scope: str = ""
    findings: tuple[Finding, ...] = ()
    others: tuple[Finding, ...] = ()  # known findings outside the tests or paths that were named
    needs: tuple[Need, ...] = ()  # what its tests were denied
    denied: tuple[str, ...] = ()  # those tests
    question: str = ""  # that in words, with what a grant would risk
    ran: int = 0
    total: int = 0
    passed: int = 0  # with those known from before
    syntax_error: bool = False  # so no test was run
    pending: tuple[str, ...] = ()  # slower checks, which a second verdict will add
    settled: bool = False  # a plain run of the whole suite agrees, on these very files
    is_confirming: bool = False  # such a run is to follow
    unsaved: tuple[str, ...] = ()  # the files for which the editor's text stood in
    disagreement: str = ""  # between this verdict and the provisional one before it
