"""What checks find: failures, diagnostics and the places behind them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field

from greenloop.core.access import Need
from greenloop.core.consent import Consent
from greenloop.core.errors import Action
from greenloop.core.value import Value
from greenloop.core.words import count, headline

Kind = Literal[
    "tampering",
    "scope",
    "syntax",
    "collection",
    "crash",
    "timeout",
    "test",
    "session",  # pytest exits with a failure that belongs to no test.
    "diagnostic",
    "unmet",
]
TESTS = "pytest"
_VALUES = re.compile(r"'[^']*'|\"[^\"]*\"|-?\d[\w.]*")


class Frame(Value):
    path: str
    line: int
    function: str = ""
    values: str = ""  # the frame's locals, one a line


class Finding(Value):
    """Paths are relative to the workspace. Lines count from 1, columns from 1 in code points."""

    source: str
    id: str
    path: str = ""
    line: int = 1
    message: str
    kind: Kind = "diagnostic"
    code: str = ""
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None
    frames: tuple[Frame, ...] = ()  # the project's own frames, outermost first
    output: str = ""  # what the test printed
    expected: str | None = None  # the two sides of the comparison that failed
    actual: str | None = None
    # An editor's checks keep these whole. They are long, so they are never stored.
    traceback: str = Field("", exclude=True, repr=False)
    printed: str = Field("", exclude=True, repr=False)
    old: bool = False  # it was there before the patch
    consent: Consent | None = None  # the user can overrule this objection
    weakens: bool = False  # with that consent a check would check less, not just something else

    @property
    def has_a_place(self) -> bool:
        """An error that stops pytest has no file of its own, but its frames may lead to one."""
        return bool(self.path or self.frames)

    @property
    def is_a_remark(self) -> bool:
        """What a linter or a type checker says of one line."""
        return self.kind in ("diagnostic", "syntax") and self.source != TESTS

    @property
    def is_a_run(self) -> bool:
        """The failure of a test, or of a whole command."""
        return self.kind in ("test", "collection", "crash")

    @property
    def is_an_objection(self) -> bool:
        """The patch is not allowed to do this, whatever the tests say."""
        return self.kind in ("tampering", "scope")

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}: " if self.path else ""
        named = self.source == TESTS or self.is_a_run
        rule = self.code if self.source == "ruff" else f"{self.source} {self.code}".strip()
        name = self.id if named else rule
        return f"{place}{name}: {headline(self.message)}"


def consents_in(findings: Iterable[Finding]) -> list[Consent]:
    return list(dict.fromkeys(finding.consent for finding in findings if finding.consent))


def remedies_for(findings: Iterable[Finding]) -> tuple[Action, ...]:
    return (Action.ALLOW_ITEMS,) if consents_in(findings) else ()


def still_failing(findings: Sequence[Finding]) -> str:
    """Such as "2 tests still fail". It is empty unless every finding is a failing test."""
    tests = [each for each in findings if each.source == TESTS and each.kind in ("test", "timeout")]
    if not tests or len(tests) < len(findings):
        return ""
    return f"{count(len(findings), 'test')} still {'fails' if len(findings) == 1 else 'fail'}"


def cause_of(finding: Finding) -> object:
    """Failures share a cause if the same line raised them, or if they read alike but for values."""
    last = finding.frames[-1] if finding.frames else None
    if last and last.path != finding.path:
        return finding.code, last.path, last.line
    return finding.code, _VALUES.sub("", headline(finding.message))


def group_by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """The largest group comes first."""
    groups: dict[object, list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[cause_of(finding)].append(finding)
    return sorted(groups.values(), key=len, reverse=True)


def checker_of(source: str) -> str:
    """Our name for the checker behind a diagnostic's source, such as "Mypy Type Checker"."""
    name = source.lower().partition(" ")[0]
    return {"pylance": "pyright", "basedpyright": "pyright", "dmypy": "mypy"}.get(name, name)


def tally(findings: Iterable[Finding]) -> str:
    """Such as "2 tests failing, 1 diagnostic"."""
    tests = errors = diagnostics = 0
    for finding in findings:
        if finding.is_a_remark:
            diagnostics += 1
        elif "::" in finding.id and finding.kind != "collection":
            tests += 1
        else:
            errors += 1
    kinds = ((tests, "test", " failing"), (errors, "error", ""), (diagnostics, "diagnostic", ""))
    return ", ".join(count(number, noun) + ending for number, noun, ending in kinds if number)


class Suspect(Value):
    """A line that the failing tests ran."""

    path: str
    line: int
    score: float
    tests: tuple[str, ...] = ()  # the failing tests that ran it; none if it ran at import
    explains: tuple[str, ...] = ()  # failures with a common cause, of which it is the best guess


class Baseline(Value):
    """The workspace before any edit."""

    findings: tuple[Finding, ...] = ()
    targets: tuple[Finding, ...] = ()  # those that the run was asked to fix
    suspects: tuple[Suspect, ...] = ()  # the likeliest first
    culprits: tuple[Finding, ...] = ()  # the smallest parts of the user's edit that break tests
    scope: str = ""
    test_runner: str = "pytest"
    tested: bool = True  # at least one test passed or failed
    is_confined: bool = False  # tests were denied something, and `scope` says what
    needs: tuple[Need, ...] = ()  # those of their needs that the user can grant
