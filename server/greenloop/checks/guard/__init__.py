"""The guard: reads a patch for anything that would weaken the checks."""

from greenloop.checks.guard.review import objections
from greenloop.checks.guard.roles import Roles

__all__ = ["Roles", "objections"]
