"""Goals such as "fix the failing tests", which are another way to say `greenloop fix`.

These need no model, so no planner can say what they intend. A goal counts only if every one of its
words is listed here, and it can ask for more to be fixed, but never for anything to be allowed.
"""

import string

from greenloop.core.plan import Request

_MENDING = {"fix", "repair", "mend"}
_TESTS = {"test", "tests", "pytest", "suite"}
_OF_RUFF = {"lint", "ruff"}
_THINGS = {*_TESTS, *_OF_RUFF, "diagnostics", "failure", "failures", "check", "checks"}
_PASSING = {"pass", "passing", "green"}
_FAILING = {"fail", "fails", "failing", "failed", "broken", "red", "errors"}
_FILLERS = {"run", "and", "then", "the", "all", "any", "my", "our", "every", "that", "which"}
_MORE_FILLERS = {"are", "is", "please", "again", "unit", "them", "it", "to", "make", "get"}
_KNOWN = _MENDING | _THINGS | _PASSING | _FAILING | _FILLERS | _MORE_FILLERS


def as_plain_fix(request: Request) -> Request | None:
    words = {word.strip(string.punctuation) for word in request.goal.lower().split()} - {""}
    if request.kind == "ask" or not words <= _KNOWN or not words & _THINGS:
        return None
    makes = bool(words & {"make", "get"})
    if makes and words & {"fail", "red"}:
        return None
    if not words & _MENDING and not (makes and words & _PASSING):
        return None
    fixes = ""
    if words & {*_OF_RUFF, "diagnostics"}:
        fixes = "everything" if words & _TESTS else "ruff" if "ruff" in words else "diagnostics"
    elif words & {"check", "checks"}:
        fixes = "everything"
    return request.model_copy(update={"goal": "", "fixes": fixes})
