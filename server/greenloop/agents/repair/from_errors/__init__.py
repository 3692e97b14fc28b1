"""Fixes that an error's own words point to."""

from collections.abc import Sequence

from greenloop.agents.repair.candidates import Candidate
from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.from_errors import imports, omissions, spelling
from greenloop.agents.repair.from_errors.error import Error
from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import Mutations, Source
from greenloop.core.findings import TESTS, Finding

_MOST_ERRORS = 20


def candidates(codebase: Codebase, findings: Sequence[Finding]) -> list[Candidate]:
    """The likeliest come first. Each has, as its test, the finding that it is meant to cure."""
    distinct: dict[tuple[str, int, str], Finding] = {}
    sources = set(codebase.paths)
    for finding in findings:
        places = [(frame.path, frame.line) for frame in finding.frames]
        places = places if finding.source == TESTS else [(finding.path, finding.line)]
        path, line = next((place for place in reversed(places) if place[0] in sources), ("", 0))
        distinct.setdefault((path, line, finding.message.partition("\n")[0]), finding)
    found = []
    for (path, line, _), finding in list(distinct.items())[:_MOST_ERRORS]:
        source = codebase.source(path) if path else Source("", "")
        fixes = _fixes(Error(finding.message, codebase, source, line))
        found += [Candidate(each, each.cost, (finding.id,)) for each in fixes if each.splices]
    return sorted(found, key=lambda each: each.cost)


def _fixes(error: Error) -> Mutations:
    yield from imports.fixes(error)
    statement = error.source.statement_at(error.line)
    scope = Scope(error.codebase, error.source, statement) if statement else None
    yield from spelling.fixes(error, scope) if scope else ()
    yield from omissions.anywhere(error)
    yield from omissions.in_statement(error, scope) if scope else omissions.punctuation(error)
