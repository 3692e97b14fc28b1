"""The guard: reads a patch for anything that would weaken the checks."""

from greenloop.proof.guard.inspection import Inspection, inspect
from greenloop.proof.guard.literals import special_cases
from greenloop.proof.guard.objection import Objection
from greenloop.proof.guard.roles import FileRoles

__all__ = ["FileRoles", "Inspection", "Objection", "inspect", "special_cases"]
