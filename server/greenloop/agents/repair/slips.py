"""The search's likeliest edits, made to sound code: what undoes a slip also makes one."""

import contextlib
from collections.abc import Collection

from greenloop.agents.repair import families
from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import Mutation
from greenloop.core.behaviour import Slip
from greenloop.core.errors import Refused

_HIGHEST_COST = 2.0


def everyday_slips(path: str, content: bytes, lines: Collection[int]) -> list[Slip]:
    """The likeliest come first."""
    codebase = Codebase(lambda _: content, [path])
    source, distinct = codebase.source(path), dict[str, Mutation]()
    for statement in filter(None, dict.fromkeys(map(source.statement_at, lines))):
        made = families.mutations(Scope(codebase, source, statement))
        for each in sorted(made, key=lambda each: each.cost):
            if each.cost <= _HIGHEST_COST and (code := source.fingerprint(statement, each)):
                distinct.setdefault(each.effect or code, each)
    slips = []
    for each in sorted(distinct.values(), key=lambda each: each.cost):
        with contextlib.suppress(Refused):  # The file's encoding cannot hold it.
            slips.append(Slip(each.label, each.line, codebase.edits(each.splices)[0]))
    return slips
