"""The families of small edits. Each undoes a kind of slip that programmers are known to make.

The kinds are those of TBar's fix patterns and of the ManySStuBs4J and PySStuBs surveys. None
removes a statement, makes a condition constant, adds a handler, or reads a test.
"""

import ast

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
from greenloop.agents.repair.source import Mutation
from greenloop.source.syntax import is_constant

_FAMILIES = (operators, constants, bounds, names, calls, conditions, statements, flow, patterns)


def mutations(scope: Scope) -> list[Mutation]:
    if is_constant(scope.statement) or isinstance(scope.statement, ast.Assert):
        return []  # A check is not a slip.
    try:
        nodes = scope.source.head(scope.statement)
        return [each for node in nodes for kind in _FAMILIES for each in kind.mutate(node, scope)]
    except RecursionError:  # Generated code can nest without end.
        return []
