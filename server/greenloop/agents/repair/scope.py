"""A statement, with what is at hand there: its function, its variables and the project."""

import ast
import functools
from collections import Counter
from difflib import SequenceMatcher

from greenloop.agents.repair.codebase import Codebase, members
from greenloop.agents.repair.source import Source, Statement
from greenloop.source.syntax import parameters

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FAR = 30  # Beyond so many lines, one mention is as far away as another.


def likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.lower(), other.lower()).ratio()


class Scope:
    def __init__(self, codebase: Codebase, source: Source, statement: Statement) -> None:
        self.codebase, self.source, self.statement = codebase, source, statement
        around = list(source.ancestors(statement))
        self.functions = source.functions_around(statement)
        self.function = self.functions[0] if self.functions else None
        self.owner = next((each for each in around if isinstance(each, ast.ClassDef)), None)
        self.members = members(self.owner) if self.owner else frozenset()
        self.loops = [each for each in around if isinstance(each, ast.For | ast.While)]
        self.nodes = list(ast.walk(self.functions[-1] if self.functions else statement))

    @functools.cached_property
    def parameters(self) -> list[str]:
        names = [each.arg for function in self.functions for each in parameters(function)]
        return [name for name in dict.fromkeys(names) if name not in ("self", "cls")]

    @functools.cached_property
    def reads(self) -> Counter[str]:
        names = (node for node in self.nodes if isinstance(node, ast.Name))
        return Counter(node.id for node in names if isinstance(node.ctx, ast.Load))

    @functools.cached_property
    def _locals(self) -> list[str]:
        """Those that may be set by now, the most recently mentioned first."""
        line = self.statement.lineno
        reach = self.loops[-1].end_lineno or line if self.loops else line - 1
        distance = dict.fromkeys(self.parameters, _FAR)
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        for node in names:
            if isinstance(node.ctx, ast.Store) and node.lineno <= reach and node.id != "_":
                functions = self.source.functions_around(node)
                is_visible = functions and functions[0] in self.functions
                if is_visible and ast.comprehension not in map(type, self.source.ancestors(node)):
                    distance[node.id] = _FAR
        for node in names:
            if node.id in distance:
                distance[node.id] = min(distance[node.id], abs(node.lineno - line))
        return sorted(distance, key=distance.__getitem__)

    def variables(self, node: ast.AST) -> list[str]:
        inner: list[str] = []
        for each in self.source.ancestors(node):
            if isinstance(each, ast.Lambda):
                inner += [parameter.arg for parameter in parameters(each)]
            elif isinstance(each, _COMPREHENSIONS):
                targets = (node for clause in each.generators for node in ast.walk(clause.target))
                inner += [target.id for target in targets if isinstance(target, ast.Name)]
        return list(dict.fromkeys((*inner, *self._locals)))
