"""A name, attribute, keyword or module that is misspelt, or was renamed in only some places."""

import ast
import builtins
import importlib
import re
import sys
from collections.abc import Iterable, Iterator

from greenloop.agents.repair.codebase import Codebase, members
from greenloop.agents.repair.from_errors.error import Error
from greenloop.agents.repair.from_errors.imports import COMMON_MODULES, module_name
from greenloop.agents.repair.scope import Scope, likeness
from greenloop.agents.repair.source import Located, Mutation, Mutations, Source, Splice
from greenloop.source.syntax import FunctionNode, parameters, unparse

_MOST = 6
_NO_ATTRIBUTE = r"(module |type object )?'([\w.]+)'(?: object)? has no attribute '(\w+)'"
_BUILTIN_KEYWORDS = ("key", "reverse", "default", "start", "sep", "end", "encoding", "maxsplit")
_OF_A_MODULE = (ast.alias, ast.Name, ast.Attribute)  # The ways to use what a module defines.


def fixes(error: Error, scope: Scope) -> Mutations:
    source, codebase, users = error.source, error.codebase, [error.source]
    kinds: tuple[type[Located], ...]
    if old := error.undefined:
        variables = scope.variables(scope.statement)
        own = [*variables, *source.globals]
        unread = [name for name in own if len(re.findall(rf"\b{name}\b", source.text)) == 1]
        options, kinds = _closest(old, [*own, *dir(builtins)], unread), (ast.Name,)
        if error.says("UnboundLocalError"):  # It is spelt rightly, but another was meant.
            others = [name for name in variables if name != old][: 2 * _MOST]
            options = {name: 0.8 + 0.05 * rank for rank, name in enumerate(others)}
    elif found := error.says(r"cannot import name '(\w+)' from '([\w.]+)'"):
        old, module = found.groups()
        options = _closest(old, *_module_names(module, codebase))
        users, kinds = codebase.matching(old), _OF_A_MODULE
    elif found := error.says(_NO_ATTRIBUTE):
        kind, owner, old = found.groups()
        names = _module_names if kind == "module " else _member_names
        options, users = _closest(old, *names(owner, codebase)), codebase.matching(old)
        kinds = _OF_A_MODULE if kind == "module " else (ast.Attribute,)
    elif found := error.says(r"([\w.]+)\(\) got an unexpected keyword argument '(\w+)'"):
        callee, old = found[1].removesuffix(".__init__").rpartition(".")[2], found[2]
        taken = [each.arg for f in codebase.functions(callee) for each in parameters(f)]
        taken = [name for name in taken or _member_names(callee, codebase)[0] if name != "self"]
        options = _closest(old, taken, taken)
        users, kinds = codebase.matching(old, r"\b@\s*="), (ast.keyword,)
    elif found := error.says(r"'(\w+)' is an invalid keyword argument"):
        old = found[1]
        options, kinds = _closest(old, _BUILTIN_KEYWORDS, ()), (ast.keyword,)
    elif found := error.says(r"No module named '(?:[\w.]+\.)?(\w+)'"):
        old = found[1]
        modules = [module_name(path, codebase).rpartition(".")[2] for path in codebase.paths]
        options = _closest(old, [*modules, *sys.stdlib_module_names], ())
        users, kinds = codebase.matching(old), (ast.alias, ast.ImportFrom)
    else:
        return

    # It is renamed everywhere first, since a use that no test runs is stale too.
    users.sort(key=lambda each: each is not source)
    uses = [(node, each) for each in users for node in _uses(each, old, kinds)]
    at_error = set(ast.walk(scope.statement))
    near = [use for use in uses if use[0] in at_error]
    stale = [use for use in uses if use in near or not _is_bound(old, *use, users)]
    for new, cost in options.items():
        for extra, chosen in enumerate((stale, near)):
            splices = tuple(dict.fromkeys(_splice(*use, old, new) for use in chosen))
            label = f"`{old}` → `{new}`"
            if len(splices) > 1:
                label += f" in {len(splices)} places, first"
            yield Mutation(splices, error.line, label, cost + 0.3 * extra, f"{old}:{new}")


def _closest(old: str, names: Iterable[str], likely: Iterable[str]) -> dict[str, float]:
    """A `likely` name need not look like the old one: it may be what that was renamed to."""
    favoured = set(likely)
    costs = {n: (1.8 if n in favoured else 2) - 2 * likeness(old, n) for n in set(names)}
    kept = [name for name in costs if name != old and (costs[name] < 0.8 or name in favoured)]
    return {name: costs[name] for name in sorted(kept, key=lambda n: (costs[n], n))[:_MOST]}


def _module_names(module: str, codebase: Codebase) -> tuple[list[str], list[str]]:
    paths = [path for path in codebase.paths if module_name(path, codebase) == module]
    if not paths and module in COMMON_MODULES:
        return dir(importlib.import_module(module)), []
    names = [name for path in paths for name in codebase.source(path).globals]
    return names, names


def _member_names(owner: str, codebase: Codebase) -> tuple[list[str], list[str]]:
    names: list[str] = []
    classes = [owner]
    for name in classes:
        for source in codebase.matching(name, r"class @\b"):
            for node in (each for each in source.classes if each.name == name):
                names += members(node)
                bases = [unparse(base).rpartition(".")[2] for base in node.bases]
                classes += [base for base in bases if base not in classes]
    holders = [builtins, *map(importlib.import_module, COMMON_MODULES)]
    types = [getattr(holder, name, None) for name in classes for holder in holders]
    inherited = [member for each in types if isinstance(each, type) for member in dir(each)]
    return [*names, *inherited], [name for name in names if not name.endswith("__")]


def _uses(source: Source, old: str, kinds: tuple[type[Located], ...]) -> Iterator[Located]:
    for node in source.nodes:
        if isinstance(node, kinds) and not isinstance(getattr(node, "ctx", None), ast.Store):
            fields = ("id", "attr", "arg", "name", "module")
            names = (getattr(node, field, None) for field in fields)
            named = any(old in name.split(".") for name in names if isinstance(name, str))
            if named and re.search(rf"\b{old}\b", source.code(node)):
                yield node


def _is_bound(old: str, node: ast.AST, source: Source, sources: list[Source]) -> bool:
    """Whether the old name may still mean something there, so that it must be left alone."""
    if isinstance(node, ast.Name):
        around = [n for each in source.functions_around(node)[-1:] for n in ast.walk(each)]
        around += [n for each in source.tree.body for n in (each, *getattr(each, "targets", ()))]
        return old in map(_name_bound_by, around)
    if isinstance(node, ast.keyword):
        return any(isinstance(n, ast.arg) and n.arg == old for s in sources for n in s.nodes)
    if isinstance(node, ast.Attribute):
        builtin = any(hasattr(kind, old) for kind in (str, list, dict, set))
        return builtin or any(old in members(each) for s in sources for each in s.classes)
    return False


def _name_bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return node.id
    if isinstance(node, FunctionNode | ast.ClassDef):
        return node.name
    return node.arg if isinstance(node, ast.arg) else None


def _splice(node: Located, source: Source, old: str, new: str) -> Splice:
    places = list(re.compile(rf"\b{old}\b").finditer(source.text, *source.span(node)))
    place = places[-1 if isinstance(node, ast.Attribute) else 0]
    return Splice(source.path, place.start(), place.end(), new)
