"""Something that the error shows was left out: `await`, `self`, `return`, a call, a conversion."""

import ast
import re

from greenloop.agents.repair.families.calls import with_argument
from greenloop.agents.repair.from_errors.error import Error
from greenloop.agents.repair.scope import Scope, likeness
from greenloop.agents.repair.source import POWER, Mutation, Mutations, Source
from greenloop.source.syntax import FunctionNode, last_name, parameters
from greenloop.workspace.text import bare

_PATHS = r"'\w*Path' (object|and)|not \"?\w*Path"
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def anywhere(error: Error) -> Mutations:
    """These omissions show only later, at some other line."""
    if error.says("coroutine"):
        yield from _awaits(error)
    if found := error.says(r"(\w+)\(\) takes (?:from \d+ to )?\d+ positional arguments? but"):
        for source in error.codebase.matching(found[1], r"def @\("):
            for node in source.definitions:
                if isinstance(node, FunctionNode) and node.name == found[1]:
                    yield from _self_parameter(source, node)


def in_statement(error: Error, scope: Scope) -> Mutations:
    if error.undefined == "self" and scope.function:
        yield from _self_parameter(scope.source, scope.function)
    for node in scope.source.head(scope.statement):
        if isinstance(node, ast.Name) and node.id == error.undefined and node.id in scope.members:
            yield scope.source.replace(node, f"self.{node.id}", 0)
        if isinstance(node, ast.Call):
            yield from _arguments(error, node, scope)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            yield from _values(error, node, scope)


def _awaits(error: Error) -> Mutations:
    for source in error.codebase.matching("async def"):
        for node in source.nodes:
            if not isinstance(node, ast.Call) or isinstance(source.parents[node], ast.Await):
                continue
            home = next(iter(source.functions_around(node)), None)
            if isinstance(home, ast.AsyncFunctionDef):
                callees = error.codebase.functions(last_name(node.func))
                known = any(isinstance(each, ast.AsyncFunctionDef) for each in callees)
                last = home.end_lineno or 0
                here = source is error.source and home.lineno <= error.line <= last
                if known or here:
                    cost = 2 - known - here
                    yield source.replace(node, f"await {source.code(node)}", cost, POWER)


def _self_parameter(source: Source, method: FunctionNode) -> Mutations:
    names = [each.arg for each in parameters(method)]
    if isinstance(source.parents[method], ast.ClassDef) and not {"self", "cls"} & {*names}:
        at = source.text.index("(", source.span(method)[0]) + 1
        new = "self" if source.text[at] == ")" else "self, "
        yield source.rewrite(method.lineno, at, at, new, 0, f"give `{method.name}` its `self`")


def _arguments(error: Error, call: ast.Call, scope: Scope) -> Mutations:
    if found := error.says(r"(\w+)\(\) missing 1 required [\w-]+ argument: '(\w+)'"):
        name, wanted = found.groups()
        if name in (last_name(call.func), "__init__"):
            values = scope.variables(call)
            values += [f"self.{wanted}"] if wanted in scope.members else []
            for value in sorted(values, key=lambda value: -likeness(value, wanted))[:4]:
                cost = 3 - 2.5 * likeness(value, wanted)
                yield with_argument(scope.source, call, f"{wanted}={value}", cost)


def _values(error: Error, node: ast.Name | ast.Attribute, scope: Scope) -> Mutations:
    source, code = scope.source, scope.source.code(node)
    parent = source.parents[node]
    if isinstance(parent, ast.Call) and parent.func is node:
        if error.says("object is not callable") and not parent.args and not parent.keywords:
            yield source.replace(parent, code, 0.5)
        return
    if error.says(r"'(method|function|builtin_function_or_method)'"):
        yield source.replace(node, f"{code}()", 0.5)
    if code not in scope.variables(node):
        return
    if error.says(r"concatenate str|expected str|'str' and '(int|float)|'(int|float)' and 'str"):
        for conversion in ("str", "int"):
            yield source.replace(node, f"{conversion}({code})", 2)
    if error.says(_PATHS):
        convert = "os.fspath" if "os" in source.globals else "str"
        if (indent := source.indent(scope.statement)) is not None:
            line = f"{code} = {convert}({code})"
            yield source.insert(scope.statement.lineno, indent, [line], 3)


def punctuation(error: Error) -> Mutations:
    """For a syntax error whose message names what is missing."""
    source = error.source
    if source.tree.body or not 0 < error.line <= len(source.lines):
        return
    start, line = source.offsets[error.line - 1], bare(source.lines[error.line - 1])
    code = re.sub(r"""\s*(#[^'"]*)?$""", "", line)

    def adding(text: str, column: int) -> Mutation:
        return source.rewrite(error.line, start + column, start + column, text, 0, f"add `{text}`")

    if error.says("expected ':'"):
        yield adding(":", len(code))
    elif found := error.says(r"'([(\[{])' was never closed"):
        yield adding(_CLOSERS[found[1]], len(code.removesuffix(":")))
    elif error.says("Maybe you meant '=='"):
        for sign in re.finditer(r"(?<![=!<>:])=(?!=)", code):
            yield source.rewrite(error.line, start + sign.start(), start + sign.end(), "==", 0)
