"""Finds the definitions that mention a name. It goes by the bare word, and so errs towards more."""

import re
from collections.abc import Callable, Collection, Iterator

from greenloop.source.imports import module_name
from greenloop.source.outline import Definition, outline


class Mentions:
    def __init__(self, paths: Collection[str], source_of: Callable[[str], str]) -> None:
        self.paths, self._source_of = paths, source_of

    def files_with(self, word: str) -> list[str]:
        found = _pattern(word).search
        sources = ((path, self._source_of(path)) for path in self.paths)
        return [path for path, source in sources if word in source and found(source)]

    def of(self, name: str, only_in: str = "") -> Iterator[tuple[str, Definition, bool]]:
        """Each comes after its file, and before whether the mention is in a function's body."""
        found = _pattern(name).search
        for path in [only_in] if only_in else self.files_with(name):
            for each in outline(self._source_of(path), path) or ():
                if name in each.code and found(each.code):
                    yield path, each, True
                # A definition's header has its own name once without using it.
                uses = len(_pattern(name).findall(each.header)) if name in each.header else 0
                if uses > (name in each.names):
                    yield path, each, False

    def imports_of(self, module: str) -> Iterator[tuple[str, Definition]]:
        """The imports that name this file's module, each after the file that holds it."""
        name = module_name(module)
        found = _pattern(name).search
        for path in self.files_with(name):
            for each in outline(self._source_of(path), path) or ():
                if each.kind == "import" and found(each.header):
                    yield path, each


def _pattern(word: str) -> re.Pattern[str]:
    # With the word first, `re` can skip ahead to it.
    return re.compile(rf"{re.escape(word)}(?!\w)(?<!\w.{{{len(word)}}})")
