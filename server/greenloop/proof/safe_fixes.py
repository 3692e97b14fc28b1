"""What `ruff check --fix` would do. A test that is changed in just that way is not weakened."""

import ast
from collections.abc import Sequence

from greenloop.checkers import ruff
from greenloop.core.edits import Change, Edit
from greenloop.core.findings import Finding
from greenloop.proof.checks import Checks
from greenloop.proof.matching import pair_diagnostics
from greenloop.source.syntax import parse
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, source_of

_PASSES = 100  # As ruff has it. One fix can uncover, or overlap, another.


async def safe_fixes(checks: Checks, start: Snapshot, wanted: Sequence[Finding]) -> list[Edit]:
    """For these findings of the base, and for those that their fixes bring to light."""
    paths, edits = sorted({finding.path for finding in wanted}), dict[str, Edit]()
    known = [each.finding for each in await checks.lint(checks.base, paths)]
    for _ in range(_PASSES):
        snapshot = start.with_edits(edits.values())
        lints = await checks.lint(snapshot, paths)
        now = [each.finding for each in lints]
        asked, remaining = pair_diagnostics(known, checks.base, now, snapshot)
        asked += (remaining[finding.id] for finding in wanted if finding.id in remaining)
        fixable = [each for each in lints if each.fix and each.finding in asked]
        if not fixable:
            break
        for path in {each.finding.path for each in fixable}:
            text = decode(snapshot.read(path) or b"", path)
            fixed = ruff.apply_fixes(text.text, [e for e in fixable if e.finding.path == path])
            edits[path] = Edit(path=path, content=text.encode(fixed, path))
    return list(edits.values())


async def made_by_ruff(checks: Checks, changes: Sequence[Change]) -> frozenset[str]:
    """The settings are those of the base, so a patch cannot declare a fix to be safe."""
    if not (changes and checks.uses_ruff_settings):
        return frozenset()
    lints = await checks.lint(checks.base, [change.path for change in changes])
    wanted = [each.finding for each in lints if each.fix]
    fixed = {e.path: _code(e.content) for e in await safe_fixes(checks, checks.base, wanted)}
    return frozenset(c.path for c in changes if c.path in fixed and fixed[c.path] == _code(c.after))


def _code(content: bytes | None) -> object:
    """Whatever a formatter has done to it."""
    tree = parse(source_of(content))
    return ast.dump(tree) if tree else content
