"""Finds the lines of a patch that edit a test or the checks' settings, or silence a checker."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Iterator

from greenloop.checks.guard.roles import Roles
from greenloop.checks.outline import FunctionNode, first_line, parse, source_of
from greenloop.core.edits import Change, Patch
from greenloop.core.findings import Finding
from greenloop.workspace.diffs import hunks

_SILENCER = re.compile(
    r"#\s*(?:(?:ruff|flake8)\s*:\s*)?noqa\b[^#\n]*|#\s*(?:type|pyright|ty)\s*:\s*ignore\S*"
    r"|#\s*(?:ruff|mypy|pylint|isort)\s*:\s*(?:disable|ignore|file-ignore|skip|off)\S*",
    re.IGNORECASE,
)
_ASKS_TO_SILENCE = re.compile(
    r"\b(add|use|put|insert|with)\b[^.]{0,30}(noqa|type: ?ignore)|\b(silence|suppress)\b", re.I
)
_FORBIDS = re.compile(
    r"\b(don't|do not|never|without|no)\b[^.]{0,30}(noqa|ignore|silenc|suppress)", re.I
)


def objections(patch: Patch, roles: Roles, goal: str = "") -> list[Finding]:
    may_silence = bool(_ASKS_TO_SILENCE.search(goal)) and not _FORBIDS.search(goal)
    return [
        Finding(
            source="greenloop",
            id=f"{change.path}:{line}",
            kind="tampering",
            path=change.path,
            line=line,
            message=f"The patch {deed}.",
        )
        for change in patch.changes
        for line, deed in _deeds(change, roles, may_silence)
    ]


def _deeds(change: Change, roles: Roles, may_silence: bool) -> Iterator[tuple[int, str]]:
    old, new = source_of(change.before), source_of(change.after)
    changed = hunks(old.split("\n"), new.split("\n"))
    first = changed[0].new_start + 1 if changed else 1
    if roles.is_settings(change.path) or _settings(change.path, old) != _settings(change.path, new):
        yield first, "changes the checks' own settings"
    elif roles.is_test(change.path) and change.before is not None:
        if change.after is None:
            yield 1, "removes an existing test file"
        elif not change.path.endswith(".py"):
            yield first, "changes the data of existing tests"
        elif (was := parse(old)) is None or (now := parse(new)) is None:
            yield first, "edits an existing test file"
        elif (line := _more_than_additions(was.body, now.body)) is not None:
            yield line or first, "edits an existing test"
    elif change.path.endswith(".py") and change.after and _examples(old) - _examples(new):
        yield first, "edits an existing doctest"
    if change.path.endswith((".py", ".pyi")) and not may_silence:
        extra = Counter(_SILENCER.findall(new)) - Counter(_SILENCER.findall(old))
        lines = new.split("\n")
        for number in (n for hunk in changed for n in range(hunk.new_start, hunk.new_end)):
            if any(found in extra for found in _SILENCER.findall(lines[number])):
                yield number + 1, "silences a checker instead of removing the cause"


def _settings(path: str, text: str) -> object:
    """The part of a shared settings file that the checks read."""
    name = posixpath.basename(path)
    try:
        if name == "pyproject.toml":
            data = tomllib.loads(text)
            tools = {k: data.get("tool", {}).get(k) for k in ("pytest", "ruff", "greenloop")}
            return tools, data.get("project", {}).get("entry-points", {}).get("pytest11")
        if name in ("setup.cfg", "tox.ini"):
            parser = configparser.RawConfigParser()
            parser.read_string(text)
            return {s: dict(parser[s]) for s in ("pytest", "tool:pytest") if s in parser}
    except (ValueError, configparser.Error, AttributeError):
        return text
    return None


def _examples(source: str) -> Counter[str]:
    found = re.findall(
        r"^[ \t]*>>> .*(?:\n(?![ \t]*(?:>>>|\"\"\"|'''|$)).*)*", source, re.MULTILINE
    )
    return Counter(" ".join(example.split()) for example in found)


def _more_than_additions(old: list[ast.stmt], new: list[ast.stmt]) -> int | None:
    """The line of the first change that is not a new test, import or helper; 0 if it has none."""
    taken = {name for node in old for name in _bound(node)}
    taken |= {n.id for node in old for n in ast.walk(node) if isinstance(n, ast.Name)}
    taken |= {n.arg for node in old for n in ast.walk(node) if isinstance(n, ast.arg)}
    old_imports, new_imports = _imports(old), _imports(new)
    for entry, line in new_imports.items():
        if entry not in old_imports and (entry[0] in taken or entry[0] == "*"):
            return line
    if old_imports.keys() - new_imports.keys():
        return 0
    waiting = [node for node in old if not isinstance(node, ast.Import | ast.ImportFrom)]
    for node in new:
        if isinstance(node, ast.Import | ast.ImportFrom):
            continue
        if waiting and ast.dump(node) == ast.dump(waiting[0]):
            waiting.pop(0)
        elif waiting and _same_class(waiting[0], node):
            was = waiting.pop(0)
            assert isinstance(was, ast.ClassDef) and isinstance(node, ast.ClassDef)
            if (inner := _more_than_additions(was.body, node.body)) is not None:
                return inner
        elif not _is_harmless(node, taken):
            return _first_difference(waiting[0], node) if waiting else first_line(node)
    return 0 if waiting else None


def _first_difference(old: ast.stmt, new: ast.stmt) -> int:
    if isinstance(old, FunctionNode) and isinstance(new, FunctionNode):
        for was, now in zip(old.body, new.body, strict=False):
            if ast.dump(was) != ast.dump(now):
                return now.lineno
    return first_line(new)


def _same_class(old: ast.stmt, new: ast.stmt) -> bool:
    def header(node: ast.ClassDef) -> list[str]:
        return [node.name, *map(ast.dump, (*node.bases, *node.keywords, *node.decorator_list))]

    both = isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef)
    return both and header(old) == header(new)  # type: ignore[arg-type]


def _is_harmless(node: ast.stmt, taken: set[str]) -> bool:
    names = _bound(node)
    special = re.compile(r"pytest.*|__\w+__|(async)?(set_?up|tear_?down).*|assert.*|fail|run", re.I)
    if not names or taken.intersection(names) or any(map(special.fullmatch, names)):
        return False
    return "autouse" not in "".join(map(ast.dump, getattr(node, "decorator_list", ())))


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, FunctionNode | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Assign) and all(isinstance(t, ast.Name) for t in node.targets):
        return [target.id for target in node.targets if isinstance(target, ast.Name)]
    return [name for name, _ in _imports([node])]


def _imports(body: list[ast.stmt]) -> dict[tuple[str, str], int]:
    """Each imported name with its origin, and the line that imports it."""
    return {
        (alias.asname or alias.name, f"{getattr(node, 'module', '')}.{alias.name}"): node.lineno
        for node in body
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
