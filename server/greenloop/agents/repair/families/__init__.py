"""The families of small edits. Each undoes a kind of slip that programmers are known to make.

The kinds are those of TBar's fix patterns and of the ManySStuBs4J and PySStuBs surveys. None
removes a statement, makes a condition constant, adds a handler, or reads a test.
"""

import ast

from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.families import (
    bounds,
    calls,
    conditions,
    constants,
    flow,
    names,
    operators,
    patterns,
    statements,
)
from greenloop.agents.repair.scope import Scope
from greenloop.agents.repair.source import Mutation, Source, Statement
from greenloop.source.syntax import is_constant

_FAMILIES = (operators, constants, bounds, names, calls, conditions, statements, flow, patterns)


def mutations(codebase: Codebase, source: Source, statement: Statement) -> list[Mutation]:
    if is_constant(statement) or isinstance(statement, ast.Assert):  # A check is not a slip.
        return []
    scope = Scope(source, statement)
    pairs = ((node, family) for node in source.head(statement) for family in _FAMILIES)
    return [each for node, family in pairs for each in family.mutate(node, scope, codebase)]
