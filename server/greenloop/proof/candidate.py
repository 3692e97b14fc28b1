"""A patch that is to be proven, with all that the steps of its proof work from."""

from greenloop.core.edits import Patch
from greenloop.proof.baseline import Before
from greenloop.proof.checker_comparison import sides_of
from greenloop.proof.checks import Checks


class Candidate:
    def __init__(self, checks: Checks, before: Before, patch: Patch) -> None:
        self.checks, self.before, self.patch = checks, before, patch
        self.request, self.roles = before.request, before.roles
        self.sides = sides_of(patch, checks.base, self.roles, self.request.tests_may_change)
        self.patched = self.sides.patched
