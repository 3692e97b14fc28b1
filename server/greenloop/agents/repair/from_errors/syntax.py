"""A syntax error whose message names what is missing."""

import re
from collections.abc import Iterator

from greenloop.agents.repair.codebase import Codebase
from greenloop.agents.repair.from_errors.error import Error
from greenloop.agents.repair.source import Mutation
from greenloop.workspace.text import bare

_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def fixes(error: Error, codebase: Codebase) -> Iterator[Mutation]:
    source = error.source
    if source is None or source.tree.body or not 0 < error.line <= len(source.lines):
        return
    start, line = source.offsets[error.line - 1], bare(source.lines[error.line - 1])
    code = re.sub(r"""\s*(#[^'"]*)?$""", "", line)

    def adding(text: str, column: int) -> Mutation:
        splice = source.splice(start + column, start + column, text)
        return Mutation((splice,), error.line, f"add `{text}`", 0)

    if error.says("expected ':'"):
        yield adding(":", len(code))
    elif found := error.says(r"'([(\[{])' was never closed"):
        yield adding(_CLOSERS[found[1]], len(code.removesuffix(":")))
    elif error.says("Maybe you meant '=='"):
        for sign in re.finditer(r"(?<![=!<>:])=(?!=)", code):
            yield source.rewrite(error.line, start + sign.start(), start + sign.end(), "==", 0)
