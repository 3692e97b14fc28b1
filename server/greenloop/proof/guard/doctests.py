"""Objects when a doctest's example is rewritten, switched off or removed."""

import ast
import doctest
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from greenloop.core.edits import Change
from greenloop.proof.guard.module import module_of
from greenloop.proof.guard.normal import normal
from greenloop.proof.guard.objection import Objection, Objections
from greenloop.proof.guard.renames import Renames
from greenloop.proof.guard.roles import FileRoles
from greenloop.source.syntax import parse
from greenloop.workspace.text import source_of


class _Example(NamedTuple):
    code: str
    wants: str
    line: int


def doctest_objections(changes: Sequence[Change], renames: Renames, roles: FileRoles) -> Objections:
    after = {c.path: list(_examples(c.path, c.after, renames)) for c in changes}
    unmatched = Counter(each[:2] for examples in after.values() for each in examples)
    for change in changes:
        before = list(_examples(change.path, change.before, renames))
        unchanged = {each[:2] for each in before}
        for old in before:
            unmatched[old[:2]] -= 1
            # An example that no check runs is documentation, which anyone may correct.
            if unmatched[old[:2]] >= 0 or not roles.runs_doctests(change.path):
                continue
            same_code = (each for each in after[change.path] if each.code == old.code)
            edited = [each for each in same_code if each[:2] not in unchanged]
            subject = repr([each[:2] for each in (old, *edited)])
            if edited:
                what = "rewrites what a doctest expects, or switches it off"
                yield Objection(change.path, edited[0].line, what, "expectation", subject=subject)
            else:
                what = "removes or rewrites a doctest"
                yield Objection(change.path, old.line, what, "expectation", subject=subject)


def _examples(path: str, data: bytes | None, renames: Renames) -> Iterator[_Example]:
    if not data or b">>>" not in data:
        return
    texts = [(source_of(data), 1)]
    if path.endswith(".py"):
        nodes = (n for n in ast.walk(module_of(path, data).tree) if isinstance(n, ast.Constant))
        texts = [(n.value, n.lineno) for n in nodes if isinstance(n.value, str)]
    for text, line in texts:
        try:
            examples = doctest.DocTestParser().get_examples(text) if ">>>" in text else []
        except ValueError:
            continue
        for each in examples:
            tree = parse(each.source)
            code = ast.dump(normal(tree, module_of("", None), renames)) if tree else each.source
            wants = repr((each.want.split(), sorted(each.options.items())))
            yield _Example(code, wants, line + each.lineno)
