"""The project's source files, parsed when first needed, and what they define."""

import ast
import functools
import itertools
import re
from collections.abc import Callable, Sequence

from greenloop.agents.repair.familiarity import Familiarity
from greenloop.agents.repair.source import Source, Splice, spliced
from greenloop.core.edits import Edit
from greenloop.source.syntax import FunctionNode
from greenloop.workspace.text import decode

_MOST_FILES = 40  # No more are parsed to answer one question.


class Codebase:
    def __init__(self, read: Callable[[str], bytes | None], paths: Sequence[str]) -> None:
        self.paths = paths
        self.text = functools.cache(lambda path: decode(read(path) or b"", path))
        self.source = functools.cache(lambda path: Source(path, self.text(path).text))
        self.familiarity = functools.cache(lambda path: Familiarity(self.text(path).text))
        self.functions = functools.cache(self._functions)
        self.sibling_members = functools.cache(self._sibling_members)

    def edits(self, splices: Sequence[Splice]) -> list[Edit]:
        edits = []
        for path in dict.fromkeys(splice.path for splice in splices):
            text = self.text(path)
            new = spliced(text.text, [splice for splice in splices if splice.path == path])
            edits.append(Edit(path=path, content=text.encode(new, path)))
        return edits

    def matching(self, word: str, pattern: str = r"\b@\b", most: int = _MOST_FILES) -> list[Source]:
        """The files with this word in them, standing as `@` does in the pattern."""
        wanted = re.compile(pattern.replace("@", re.escape(word)))
        texts = ((path, self.text(path).text) for path in self.paths)
        paths = (path for path, text in texts if word in text and wanted.search(text))
        return [self.source(path) for path in itertools.islice(paths, most)]

    def _functions(self, name: str) -> list[FunctionNode]:
        """What a call of this name may run: a function, a method, or a class's `__init__`."""
        found: list[FunctionNode] = []
        sources = self.matching(name, r"(def|class) @\b", 3) if name else []
        for node in (each for source in sources for each in source.definitions):
            if isinstance(node, FunctionNode) and node.name == name:
                found.append(node)
            elif node.name == name:
                methods = (each for each in node.body if isinstance(each, FunctionNode))
                found += [method for method in methods if method.name == "__init__"]
        return found

    def _sibling_members(self, attribute: str) -> set[str]:
        """The other members of the classes that have this one."""
        defining = self.matching(attribute, r"def @\b|self\.@ ?[:=]|\n    @ ?[:=]", 3)
        groups = (members(each) for source in defining for each in source.classes)
        return {name for group in groups if attribute in group for name in group} - {attribute}


@functools.lru_cache(maxsize=512)
def members(owner: ast.ClassDef) -> frozenset[str]:
    names = {node.name for node in owner.body if isinstance(node, FunctionNode)}
    for node in owner.body:
        targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
        names |= {target.id for target in targets if isinstance(target, ast.Name)}
    for each in ast.walk(owner):
        match each:
            case ast.Attribute(value=ast.Name(id="self" | "cls"), ctx=ast.Store()):
                names.add(each.attr)
    return frozenset(names)
