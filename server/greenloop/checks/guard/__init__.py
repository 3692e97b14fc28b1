"""The guard: reads a patch for anything that would weaken the checks."""

from greenloop.checks.guard.deeds import Deed
from greenloop.checks.guard.goal import asks_for_test_changes
from greenloop.checks.guard.literals import special_cases
from greenloop.checks.guard.review import Reading, read
from greenloop.checks.guard.roles import Roles

__all__ = ["Deed", "Reading", "Roles", "asks_for_test_changes", "read", "special_cases"]
