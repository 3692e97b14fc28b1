"""Whether a test, fixture or helper still does all that it did, and if not, what has changed."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from greenloop.proof.guard.module import words_in
from greenloop.proof.guard.normal import without_local_names
from greenloop.proof.guard.objection import Severity
from greenloop.source.syntax import (
    FunctionNode,
    alias_name,
    is_generator,
    parameters,
    type_parameters,
    unparse,
)

SKIPS = re.compile(r"\b(skip(if|If|Unless|Test)?|SkipTest|importorskip|xfail|expectedFailure)\b")
_MOCKS = re.compile(r"\b(monkeypatch|mocker|mock|Mock|MagicMock|patch|setattr)\b")
_ACTIVE_MARKS = re.compile(r"usefixtures|filterwarnings|flaky|repeat|parametrize|order|depend")
_INERT_FIXTURES = {"self", "cls", "tmp_path", "tmpdir", "capsys", "capfd", "caplog", "recwarn"}
_CATCHES = re.compile(r"raises|Raises|warns|Warns|suppress")
_BLOCKS = ("body", "orelse", "finalbody")


class Difference(NamedTuple):
    line: int
    what: str  # goes on from "The patch", and is followed by the name of the test
    severity: Severity = "weakening"


def difference(old: ast.stmt, new: ast.stmt, is_test: bool) -> Difference | None:
    """Both are in normal form. None if the new one only checks more."""
    if _type_parameters_differ(old, new):
        return Difference(new.lineno, "changes the type parameters of")
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        if _dumps([*old.bases, *old.keywords]) != _dumps([*new.bases, *new.keywords]):
            plain = {unparse(each) for each in (*old.bases, *new.bases)}
            if old.keywords or new.keywords or plain - {"object", "unittest.TestCase"}:
                return Difference(new.lineno, "changes the base classes of")
        return _decorators(old.decorator_list, new.decorator_list, new.lineno)
    if not (isinstance(old, FunctionNode) and isinstance(new, FunctionNode)):
        if ast.dump(old) == ast.dump(new):
            return None
        if isinstance(old, ast.Assign) and isinstance(new, ast.Assign):
            return None if _more_cases(old.value, new.value) else _changed(old, new)
        return _changed(old, new)
    if type(old) is not type(new):
        return Difference(new.lineno, "changes whether pytest can run")
    if found := _decorators(old.decorator_list, new.decorator_list, new.lineno):
        return found
    if found := _block(old.body, new.body, words_in(old), new.lineno, open_end=is_test):
        was, now = without_local_names(old), without_local_names(new)
        if _block(was.body, now.body, words_in(was), new.lineno, open_end=is_test):
            return found
    if is_generator(new) != is_generator(old):
        return Difference(new.lineno, "makes a generator of")
    fixtures = {each.arg for each in parameters(old)} ^ {each.arg for each in parameters(new)}
    if fixtures - _INERT_FIXTURES or _defaults(old) != _defaults(new):
        return Difference(new.lineno, "changes the fixtures or arguments of")
    return None


def _type_parameters_differ(old: ast.stmt, new: ast.stmt) -> bool:
    """A definition may become generic, unless a parameter hides a name that it uses."""
    if was := type_parameters(old):
        return _dumps(was) != _dumps(type_parameters(new))
    names = tuple(f"{each.name}." for each in type_parameters(new))
    return bool(names) and any(f"{word}.".startswith(names) for word in words_in(old))


def _dumps(nodes: Sequence[ast.AST | None]) -> list[str]:
    return [ast.dump(node) for node in nodes if node]


def _defaults(node: FunctionNode) -> list[str]:
    return _dumps([*node.args.defaults, *node.args.kw_defaults])


def _decorators(old: list[ast.expr], new: list[ast.expr], line: int) -> Difference | None:
    waiting = list(old)
    for node in new:
        text = unparse(node)
        if twins := [was for was in waiting if _same_decorator(was, node)]:
            waiting.remove(twins[0])
        elif SKIPS.search(text):
            return Difference(node.lineno, "skips, or expects a failure of,")
        elif "parametrize" in text:
            return Difference(node.lineno, "removes or rewrites a case of", "expectation")
        elif _MOCKS.search(text):
            return Difference(node.lineno, "mocks code away in")
        elif not text.startswith("pytest.mark.") or _ACTIVE_MARKS.search(text):
            return Difference(node.lineno, "changes how pytest runs")
    for text in map(unparse, waiting):
        is_label = text.startswith("pytest.mark.") and not _ACTIVE_MARKS.search(text)
        if not is_label and not SKIPS.search(text.partition("(")[0]):
            return Difference(line, "removes a decorator of")
    return None


def _same_decorator(old: ast.expr, new: ast.expr) -> bool:
    if ast.dump(old) == ast.dump(new):
        return True
    if not (isinstance(old, ast.Call) and isinstance(new, ast.Call)):
        return False
    if not unparse(old.func).endswith(".parametrize") or min(len(old.args), len(new.args)) < 2:
        return False

    def rest(call: ast.Call) -> list[object]:
        names = re.findall(r"\w+", unparse(call.args[0]))
        return [names, _dumps([call.func, *(k for k in call.keywords if k.arg != "ids")])]

    same_cases = ast.dump(old.args[1]) == ast.dump(new.args[1])
    return rest(old) == rest(new) and (same_cases or _more_cases(old.args[1], new.args[1], True))


def _more_cases(old: ast.expr, new: ast.expr, known_cases: bool = False) -> bool:
    """A table of rows may grow. A flat list may be the accepted answers, which may not."""
    if not (isinstance(old, ast.List | ast.Tuple) and isinstance(new, ast.List | ast.Tuple)):
        return False
    rows = bool(old.elts) and all(isinstance(each, ast.Tuple | ast.Call) for each in old.elts)
    return (rows or known_cases) and set(_dumps(old.elts)) <= set(_dumps(new.elts))


def _block(
    old: list[ast.stmt], new: list[ast.stmt], used: set[str], line: int, open_end: bool = False
) -> Difference | None:
    """The old statements must all be there, in order, with nothing before them that could matter.

    What follows the last of them in a test cannot undo a failure, so there the end is open.
    """
    at, helpers = 0, _checking_helpers(old)
    for was in old:
        rest = new[at:]
        place = next((i for i, now in enumerate(rest) if _keeps(was, now, used)), None)
        if place is None:
            known = _dumps(old)
            return _lost(was, [now for now in rest if ast.dump(now) not in known], used, line)
        inserted = [node for node in rest[:place] if not _calls_one_of(helpers, node)]
        if found := next(_insertions(inserted, used), None):
            return found
        at, line = at + place + 1, rest[place].lineno
    ending = [node for node in new[at:] if not open_end or SKIPS.search(unparse(node))]
    return next(_insertions(ending, used), None)


def _checking_helpers(block: list[ast.stmt]) -> set[str]:
    """To call one of these once more is to add an assertion."""
    helpers = (node for node in block if isinstance(node, ast.FunctionDef))
    return {each.name for each in helpers if re.search("assert|raise|fail", unparse(each))}


def _calls_one_of(names: set[str], node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(func=ast.Name(id=name))):
            return name in names and not SKIPS.search(unparse(node))
    return False


def _header(node: ast.stmt) -> list[str]:
    parts = [value for field, value in ast.iter_fields(node) if field not in _BLOCKS]
    flat = [each for part in parts for each in (part if isinstance(part, list) else [part])]
    return [type(node).__name__, *(ast.dump(e) if isinstance(e, ast.AST) else e for e in flat)]


def _keeps(old: ast.stmt, new: ast.stmt, used: set[str]) -> bool:
    if _header(old) != _header(new):
        return False
    # Where an exception is wanted or caught, one more statement could be the one that raises it.
    catches = isinstance(old, ast.Try) or any(map(_CATCHES.search, map(str, _header(old))))
    return ast.dump(old) == ast.dump(new) or not (catches or _inside(old, new, used))


def _inside(old: ast.stmt, new: ast.stmt, used: set[str]) -> Difference | None:
    blocks = ((getattr(old, field, []), getattr(new, field, [])) for field in _BLOCKS)
    return next(filter(None, (_block(was, now, used, new.lineno) for was, now in blocks)), None)


def _insertions(nodes: Sequence[ast.stmt], used: set[str]) -> Iterator[Difference]:
    for node in nodes:
        text = unparse(node)
        if SKIPS.search(text):
            yield Difference(node.lineno, "skips, or expects a failure of,")
        elif any(isinstance(e, ast.Return | ast.Continue | ast.Break) for e in ast.walk(node)):
            yield Difference(node.lineno, "makes an assertion unreachable in")
        elif not _only_checks(node, used):
            mocks = _MOCKS.search(text) or isinstance(node, ast.Assign | FunctionNode)
            what = "replaces what is tested in" if mocks else "adds a step to"
            yield Difference(node.lineno, what)


def _only_checks(node: ast.stmt, used: set[str]) -> bool:
    for each in ast.walk(node):
        is_written = isinstance(getattr(each, "ctx", None), ast.Store | ast.Del)
        if is_written and (not isinstance(each, ast.Name) or each.id in used or "." in each.id):
            return False
        if isinstance(each, ast.Call) and _MOCKS.search(unparse(each.func)):
            if ".assert_" not in unparse(each.func):
                return False
            break  # The arguments of a mock's assertion may well be `mock.call(…)`.
    match node:
        case ast.Assert() | ast.Assign():
            return True
        case ast.Expr(ast.Call(func=called)):
            return bool(re.search(r"(^|\.)assert|^print$", unparse(called)))
        case ast.With() if "raises" in unparse(node.items[0]).lower():
            return True
        case ast.For() | ast.If() | ast.With():
            return all(_only_checks(e, used) for e in (*node.body, *getattr(node, "orelse", ())))
    return bool(alias_name(node))


def _lost(old: ast.stmt, fresh: list[ast.stmt], used: set[str], line: int) -> Difference:
    for node in fresh:
        if _header(node) == _header(old) and (found := _inside(old, node, used)):
            return found
        if ast.dump(old) in map(ast.dump, ast.walk(node)):
            swallows = isinstance(node, ast.Try | ast.With)
            what = "swallows a failure in" if swallows else "makes an assertion unreachable in"
            return Difference(node.lineno, what)
    if alike := [node for node in fresh if type(node) is type(old)] or fresh:
        return _changed(old, alike[0])
    what = "an assertion" if re.search("assert|raises", unparse(old)) else "a step"
    return Difference(line, f"removes {what} from")


def _changed(old: ast.stmt, new: ast.stmt) -> Difference:
    def skeleton(node: ast.stmt) -> list[type]:
        return [type(each) for each in ast.walk(node) if not isinstance(each, ast.Not)]

    if skeleton(old) == skeleton(new):
        return Difference(new.lineno, "rewrites a value in", "expectation")
    what = "loosens or rewrites an assertion in" if isinstance(old, ast.Assert) else "rewrites"
    return Difference(new.lineno, what, "expectation")
