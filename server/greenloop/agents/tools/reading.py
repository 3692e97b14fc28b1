"""The tools that look at the project and its libraries."""

import asyncio
import time
from collections.abc import Iterator

import regex
from pydantic import Field

from greenloop.agents.names import definitions_of, imported_as
from greenloop.agents.tools.draft import Draft, Tool, listed
from greenloop.core.conversation import Span
from greenloop.core.errors import Refused
from greenloop.core.words import headline
from greenloop.workspace.replace import numbered
from greenloop.workspace.text import bare, read_text, split_lines, with_line_end

_MOST_FILES = 500
_MOST_LINES = 400
_MOST_MATCHES = 80
_FEW_MATCHES = 12  # So few are the places that were looked for, and the next model is shown them.
_SEARCH_SECONDS = 10


class ListFiles(Tool):
    """Lists the project's files."""

    pattern: str = Field(description="A glob such as src/*.py, where * also crosses folders.")

    async def run(self, draft: Draft) -> str:
        return listed(draft.paths(self.pattern), _MOST_FILES) or "No file matches that."


class ReadFile(Tool):
    """Reads a file, with your edits in it. Each line comes behind its number and a tab."""

    path: str
    start: int = Field(1, description="The first line to show.")
    lines: int = Field(_MOST_LINES, description="How many lines, at most 400.")

    async def run(self, draft: Draft) -> str:
        draft.say(f"Reading {self.path}")
        path = draft.workbench.resolve(self.path)
        lines = split_lines(draft.workbench.redact(read_text(draft.textual(path), path)))
        start = max(self.start, 1) - 1
        end = min(start + min(max(self.lines, 1), _MOST_LINES), len(lines))
        more = f"\n… the file has {len(lines)} lines." if end < len(lines) else ""
        draft.spans_read.append(Span(path=path, first=start + 1, last=end))
        return numbered(lines, start, end) + more


class Search(Tool):
    """Finds the lines that contain a piece of text, or that match a regular expression."""

    text: str = Field(min_length=1)
    pattern: str = Field("*", description="A glob for the files to search.")
    is_regex: bool = Field(False, description="Read the text as a Python regular expression.")

    async def run(self, draft: Draft) -> str:
        draft.say(f"Searching for {self.text}")
        expression = self.text if self.is_regex else regex.escape(self.text)
        found = await asyncio.to_thread(lambda: list(_matches(draft, expression, self.pattern)))
        if len(found) <= _FEW_MATCHES:
            draft.spans_read += (Span(path=p, first=n - 3, last=n + 3) for p, n, _ in found)
        return listed([_row(*each) for each in found], _MOST_MATCHES) or "No line matches that."


class FindName(Tool):
    """Finds where a name is defined, and each line that uses it.

    For a name from an installed library or the standard library, it shows the source.
    """

    name: str = Field(
        min_length=1, description="Such as total, Cart.total or requests.Session.get."
    )

    async def run(self, draft: Draft) -> str:
        draft.say(f"Looking for {self.name}")
        if not all(part.isidentifier() for part in self.name.split(".")):
            raise Refused(f"{self.name} is not a name. Use search for other text.")
        defined, used, library = await asyncio.to_thread(self._in_the_project, draft)
        parts = [f"Defined at:\n{listed(defined, 20)}"] if defined else []
        if library:
            parts.append(await draft.trial.library_definition(library))
        uses = listed(used, _MOST_MATCHES)
        # Nothing resolves these, so another thing of the same name is listed too.
        parts.append(
            f"The word is also at:\n{uses}" if uses else "The project has no other use of it."
        )
        return "\n\n".join(parts)

    def _in_the_project(self, draft: Draft) -> tuple[list[str], list[str], str]:
        """The definitions, the uses, and the dotted name to look for among the libraries."""
        first, dot, rest = self.name.partition(".")
        last = self.name.rpartition(".")[2]
        found = list(_matches(draft, rf"\b{last}\b", "*"))
        sources = {path: draft.text(path) for path, _, _ in found if path.endswith((".py", ".pyi"))}
        lines = {path: definitions_of(last, source) for path, source in sources.items()}
        defined = [_row(*each) for each in found if each[1] in lines.get(each[0], ())]
        used = [_row(*each) for each in found if each[1] not in lines.get(each[0], ())]
        imports = (name for source in sources.values() for name in imported_as(first, source))
        dotted = next(imports, first) + dot + rest
        own = {part.removesuffix(".py") for path in draft.paths("*.py") for part in path.split("/")}
        is_foreign = bool(dot) and dotted.partition(".")[0] not in own
        is_foreign = is_foreign and not any(definitions_of(first, s) for s in sources.values())
        return defined, used, dotted if is_foreign or not defined else ""


class ListPackages(Tool):
    """Lists the project's version of Python, and the packages that are installed for it."""

    async def run(self, draft: Draft) -> str:
        draft.say("Listing the installed packages")
        return await draft.trial.packages()


def _row(path: str, number: int, line: str) -> str:
    return f"{path}:{number}: {headline(line, 200)}"


def _matches(draft: Draft, expression: str, pattern: str) -> Iterator[tuple[str, int, str]]:
    """`re` cannot be stopped once it backtracks, and would hold up the whole server."""
    try:
        compiled = regex.compile(expression, regex.MULTILINE)
    except regex.error as error:
        raise Refused(f"That is not a regular expression: {error}.") from None
    deadline = time.monotonic() + _SEARCH_SECONDS

    def is_in(text: str) -> bool:
        left = max(deadline - time.monotonic(), 0.1)
        return compiled.search(text, timeout=left, concurrent=True) is not None

    try:
        for path in draft.paths(pattern):
            text = with_line_end(draft.text(path))
            # Searched after redaction, or a match would give a secret away letter by letter.
            lines = split_lines(draft.workbench.redact(text)) if is_in(text) else []
            yield from ((path, n, line) for n, line in enumerate(lines, 1) if is_in(bare(line)))
    except TimeoutError:
        raise Refused("That search takes too long. Simplify it, or name fewer files.") from None
