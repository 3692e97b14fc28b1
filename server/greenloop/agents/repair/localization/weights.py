"""How likely a line is to hold the fault, by its form and by what the failing tests say."""

import ast
from collections import Counter, defaultdict
from collections.abc import Collection

from greenloop.agents.repair.localization.coverage import words_of
from greenloop.agents.repair.localization.failure_text import FailureText, text_of
from greenloop.agents.repair.localization.statements import Statement, Variable, names
from greenloop.workspace.syntax import FunctionNode, without_docstring

INERT = (ast.Pass, ast.Try, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal, ast.ClassDef)
BRANCHES = (ast.If, ast.While, ast.For, ast.AsyncFor, ast.ExceptHandler, ast.match_case)
_LOGIC = (ast.Compare, ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Call, ast.Subscript, ast.IfExp)


def of_statements(ran: Collection[Statement], failure_text: FailureText) -> dict[Statement, float]:
    """Code that the failing tests name, and code with more in it to get wrong, weighs more."""
    entered = {statement.parent for statement in ran}
    homes = {statement: _home(statement, failure_text.called) for statement in ran}
    called_next = {v.name for each in ran if homes[each] in failure_text.called for v in each.reads}
    asserted = set(map(Variable, failure_text.attributes))
    weights = {}
    for statement, home in homes.items():
        own = words_of(home)
        mentioned = {word for each in names(statement.reads) for word in words_of(each)}
        nearness = 1.15 if home in called_next else 1
        if home in failure_text.called:
            nearness = 1.3
        weights[statement] = (
            _substance(statement)
            * _part(statement, statement in entered)
            * nearness
            * (1 + 0.5 * len(own & failure_text.words) / max(len(own), 1))
            * (1.25 if (mentioned - own) & failure_text.words else 1)
            * (1.5 if statement.sets & asserted else 1)
        )
    return weights


def of_lines(statement: Statement, failure_text: FailureText, at_import: bool) -> dict[int, float]:
    """Within a statement: the lines that hold its logic, or text that the failures mention."""
    logic: Counter[int] = Counter()
    mentioned: dict[int, float] = defaultdict(float)
    for node in statement.nodes:
        line = getattr(node, "lineno", 0)
        logic[line] += isinstance(node, _LOGIC)
        if text := text_of(node):
            mentioned[line] = max(mentioned[line], failure_text.of(text))
    most = max(logic.values(), default=0)
    trust = 2.5 if at_import else 0.7  # nothing else tells one row of a table from another
    return {
        line: (1 + trust * mentioned[line]) * (0.8 + 0.2 * logic[line] / most if most else 1)
        for line in range(statement.line, statement.last + 1)
    }


def _home(statement: Statement, called: set[str]) -> str:
    """The name by which a test would know the code that a statement is in."""
    function = statement.function
    while function and function.function and function.name not in called:
        function = function.function
    if function and function.name.startswith("__") and function.parent:
        return function.parent.name
    return function.name if function else ""


def _substance(statement: Statement) -> float:
    if isinstance(statement.node, INERT) or statement.defines_function:
        return 0.3
    if isinstance(statement.node, ast.While):
        return 1
    weight = sum(isinstance(node, _LOGIC) for node in statement.nodes)
    return (0.85 + 0.05 * min(weight, 4)) * (0.7 if isinstance(statement.node, ast.Raise) else 1)


def _part(statement: Statement, entered: bool) -> float:
    """A branch that was taken did more to the result than one that was passed by."""
    node, parent = statement.node, statement.parent and statement.parent.node
    if isinstance(node, ast.If) and not entered:
        return 0.7 if isinstance(node.body[-1], ast.Raise) else 0.8
    if isinstance(parent, ast.If) and not isinstance(node, BRANCHES):
        return 1.15
    alone = isinstance(parent, FunctionNode) and len(without_docstring(parent)) == 1
    work = {type(each) for each in statement.nodes if isinstance(each, (*_LOGIC, ast.Constant))}
    return 0.6 if alone and work == {ast.Call} else 1  # the function only hands on
