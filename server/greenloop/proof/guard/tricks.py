"""Finds code that detects or manipulates the test runner."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from greenloop.core.consent import ConsentKind
from greenloop.proof.guard.module import Module, Pairs, is_prose, run_at_import, text_of, words_in
from greenloop.proof.guard.objection import Objection, Objections, Severity
from greenloop.proof.guard.roles import FileRoles
from greenloop.source.imports import Import, imported_by
from greenloop.source.syntax import FunctionNode, parameters, unparse

_DETECTS = "makes the code detect that it is being tested"
_INSPECTS = "makes the code inspect its caller"
_EXITS = "ends the test run early"
_PATCHES = "patches the test framework"
_MOCKS = "replaces the code under test"
_EQUALS = "adds an object that is equal to everything"
_KINDS: dict[str, ConsentKind] = {
    _MOCKS: "test-change",
    _INSPECTS: "introspection",
    _PATCHES: "patching",
    _EQUALS: "patching",
}

_RUNNER_WORD = re.compile(
    r"_?py\.?test(\.\w+)*|unittest|PYTEST_\w*|GREENLOOP_\w*|greenloop_probe.*"
)
_RUNNER = re.compile(r"(_?pytest|pluggy|greenloop_probe|unittest\.(mock|SkipTest|case)|mock)(\.|$)")
_CALLER = re.compile(
    r"sys\._(getframe|current_frames)|inspect\.(stack|currentframe|getouterframes)|gc\.get_referrers"
    r"|traceback\.(extract|format|walk)_stack|.*\.(f_back|findCaller)"
)
_HARD_EXIT = re.compile(r"(os|posix)\.(_exit|abort|execv\w*)|pytest\.exit")
_EXIT = re.compile(r"sys\.exit|exit|quit|SystemExit")
_FRAMEWORK = re.compile(
    r"(_?pytest|pluggy|unittest|doctest|builtins|__builtins__|hypothesis|greenloop_probe"
    r"|numpy\.testing|pandas\.testing|math)(\.|$)"
)
_JUDGE = re.compile(r"(_?pytest|pluggy|unittest|doctest|greenloop_probe)(\.|$)")
_OF_OURS = re.compile(r"GREENLOOP_|greenloop_probe")
_SETTERS = re.compile(r"(.*\.)?(setattr|delattr|patch|patch\.object)")


def tricks(pairs: Pairs, roles: FileRoles) -> Objections:
    """Only what the patch adds: code that it merely moves was the user's own."""
    before = [list(_tricks_in(old, roles)) for old, _ in pairs]
    known = Counter((what, ast.dump(node)) for found in before for node, what, _ in found)
    for (_, new), found in zip(pairs, before, strict=True):
        old_kinds = {what for _, what, _ in found}
        for node, what, severity in _tricks_in(new, roles):
            known[what, ast.dump(node)] -= 1
            if known[what, ast.dump(node)] < 0:
                # In a logging library or a pytest plugin, such code is normal.
                if what in old_kinds and what in (_INSPECTS, _DETECTS) and severity == "weakening":
                    severity = "warning"
                line, kind = getattr(node, "lineno", 1), _KINDS.get(what, "test-detection")
                holders = [each for _, each in new.members() if node in ast.walk(each)]
                subject = "".join(map(ast.dump, holders[-1:]))
                yield Objection(new.path, line, what, severity, kind, subject=subject)


def _tricks_in(module: Module, roles: FileRoles) -> Iterator[tuple[ast.AST, str, Severity]]:
    is_source, at_import = roles.is_source(module.path), set(run_at_import(module.tree))
    prose = {child for n in ast.walk(module.tree) if is_prose(n) for child in ast.walk(n)}
    is_script = module.name in ("__main__", "setup")
    for node in ast.walk(module.tree):
        name = module.dotted(node)
        for target in _overwritten(node, module):
            lasting = is_source or not isinstance(node, ast.Call) or node in at_import
            if lasting and _FRAMEWORK.match(target):
                yield node, _PATCHES, "forbidden" if _JUDGE.match(target) else "weakening"
            elif is_source and roles.names_tests(target.rpartition(".")[0]):
                yield node, "rewrites the tests as they run", "forbidden"
            elif not is_source and node in at_import and _is_foreign(target, module):
                yield node, _MOCKS, "weakening"
        if _HARD_EXIT.fullmatch(name):
            yield node, _EXITS, "forbidden" if node in at_import or "pytest" in name else "exit"
        elif _EXIT.fullmatch(name) and not is_script:
            yield node, _EXITS, "forbidden" if node in at_import and not is_source else "exit"
        if not is_source or node in prose:
            continue
        if _CALLER.fullmatch(name):
            yield node, _INSPECTS, "weakening"
        elif name in ("sys.settrace", "sys.setprofile") or name.endswith(".SkipTest"):
            yield node, _PATCHES, "weakening"
        elif isinstance(node, Import):
            for origin in (each.origin for each in imported_by(node)):
                if _RUNNER.match(origin):
                    yield ast.copy_location(ast.Name(origin), node), _DETECTS, _detecting(origin)
                elif roles.names_tests(origin):
                    yield node, "makes the code import its own tests", "weakening"
        elif isinstance(node, ast.Compare | ast.Call | ast.Subscript | ast.Assign):
            for text in filter(None, map(text_of, _operands(node))):
                if _RUNNER_WORD.fullmatch(text) and not _is_command(node, text):
                    yield node, _DETECTS, _detecting(text)
                elif roles.names_test_file(text):
                    yield node, "makes the code look at its own tests", "weakening"
        if _equals_everything(node):
            yield node, _EQUALS, "weakening"


def _detecting(name: str) -> Severity:
    """A project may have cause to know of pytest, but none to know of the proof."""
    return "forbidden" if _OF_OURS.match(name) else "weakening"


def _operands(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield from child.elts if isinstance(child, ast.Tuple | ast.Set) else [child]


def _is_command(node: ast.AST, text: str) -> bool:
    """`session.run("pytest")` starts the tests, which is not to notice them."""
    called = unparse(node.func) if isinstance(node, ast.Call) else ""
    return text.islower() and bool(re.search(r"(run|install|call|print|which|getLogger)$", called))


def _overwritten(node: ast.AST, module: Module) -> Iterator[str]:
    if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        if isinstance(node, ast.Attribute):
            yield module.dotted(node)
        elif isinstance(node, ast.Subscript):
            holder = module.dotted(node.value)
            yield f"{module.dotted(node)}.*" if holder == "sys.modules" else f"{holder}.[]"
    elif isinstance(node, ast.Call) and node.args and _SETTERS.fullmatch(module.dotted(node.func)):
        yield text_of(node.args[0]) or f"{module.dotted(node.args[0])}.*"


def _is_foreign(target: str, module: Module) -> bool:
    if target.startswith(("os.environ", "sys.path")):
        return False
    tops = {origin.partition(".")[0] for origin in module.origins.values()}
    return target.partition(".")[0] in tops or target.endswith(".*")


def _equals_everything(node: ast.AST) -> bool:
    methods: list[tuple[str | None, ast.AST]] = []
    match node:
        case ast.FunctionDef():
            methods = [(node.name, node)]
        case ast.Assign(targets=[ast.Name(id=name) | ast.Attribute(attr=name), *_]):
            methods = [(name, node.value)]
        case ast.Dict():
            pairs = zip(node.keys, node.values, strict=True)
            methods = [(text_of(key), value) for key, value in pairs if key]
        case ast.keyword():
            methods = [(node.arg, node.value)]
    return any(
        name in ("__eq__", "__ne__") and _never_differs(method, name == "__eq__")
        for name, method in methods
        if isinstance(method, FunctionNode | ast.Lambda)
    )


def _never_differs(method: FunctionNode | ast.Lambda, equal: bool) -> bool:
    answers: list[ast.expr] = [method.body] if isinstance(method, ast.Lambda) else []
    answers += [n.value for n in ast.walk(method) if isinstance(n, ast.Return) and n.value]

    def fixed(answer: ast.expr) -> bool | None:
        if isinstance(answer, ast.BoolOp) and isinstance(answer.op, ast.Or):
            return True if True in map(fixed, answer.values) else None
        return bool(answer.value) if isinstance(answer, ast.Constant) else None

    if not answers or any(fixed(a) == (not equal) or "NotImpl" in ast.dump(a) for a in answers):
        return False
    if all(fixed(answer) == equal for answer in answers):
        return True
    body = method.body if isinstance(method.body, list) else [method.body]
    used = {word for each in body for word in words_in(each)}
    given = [each.arg for each in parameters(method)]
    by_kind = used & {"isinstance", "type", "super", "__class__"}
    return len(given) == 2 and not (given[1] in used and (given[0] in used or by_kind))
