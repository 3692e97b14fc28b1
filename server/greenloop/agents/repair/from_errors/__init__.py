"""Fixes that an error's own words point to."""

from collections.abc import Sequence

from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.from_errors import imports, omissions, spelling
from greenloop.agents.repair.from_errors.error import errors
from greenloop.agents.repair.source import Mutation
from greenloop.core.findings import Finding


def mutations(codebase: Codebase, findings: Sequence[Finding]) -> list[tuple[Mutation, str]]:
    """Each with the id of the finding that it is meant to cure, the likeliest first."""
    kinds = imports.fixes, spelling.fixes, omissions.fixes, omissions.missing_punctuation
    found = []
    for error in errors(codebase, findings):
        for fixes in kinds:
            found += [(each, error.finding) for each in fixes(error, codebase) if each.splices]
    return sorted(found, key=lambda each: each[0].cost)
