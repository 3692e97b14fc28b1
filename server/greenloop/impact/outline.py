"""A module as the statements that run when it is imported, and the functions that run later."""

import ast
import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from greenloop.impact.mentions import Code, read_code
from greenloop.source.syntax import (
    BLOCKS,
    FunctionNode,
    alias_name,
    first_line,
    is_constant,
    is_generator,
    parse,
    unparse,
)
from greenloop.workspace.text import split_lines

Classes = tuple[str, ...]
Kind = Literal["function", "class", "assignment", "import", "condition", "other"]
_NEVER_AT_IMPORT = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == '__main__'")
_EXAMPLE = re.compile(r"^\s*(?:>>>|\.\.\.) .*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Definition:
    """A statement at the top level or in a class. Of a `def`, only its header counts."""

    kind: Kind
    classes: Classes
    binds: tuple[str, ...]
    shape: int  # This is equal for equal code in the same place.
    code: Code
    first: int
    last: int
    is_conditional: bool = False
    bases: tuple[str, ...] = ()
    decorators: tuple[str, ...] = ()
    imported: tuple[str, ...] = ()  # The dotted source of each name that it binds.
    annotations: frozenset[str] = frozenset()  # What only its annotations mention.


@dataclass(frozen=True, slots=True)
class FunctionBody:
    classes: Classes
    name: str
    first: int
    last: int
    text: int  # A hash, which saves reading the same function again in the next version.
    code: Code
    docstring: int
    is_generator: bool

    @property
    def qualified(self) -> str:
        return ".".join((*self.classes, self.name))


@dataclass
class Outline:
    definitions: list[Definition] = field(default_factory=list)
    functions: list[FunctionBody] = field(default_factory=list)
    docstrings: dict[Classes, int] = field(default_factory=dict)  # The module's and its classes'.
    origins: dict[str, str] = field(default_factory=dict)  # Of the imported names, dotted.
    mentions: set[str] = field(default_factory=set)  # Anywhere in it.
    in_examples: frozenset[str] = frozenset()  # The words of its doctests.

    def binding(self, name: str, classes: Classes = ()) -> list[Definition]:
        return [each for each in self.definitions if name in each.binds and each.classes == classes]


def read_outline(source: str, earlier: Outline | None = None) -> Outline | None:
    """None if it does not parse. What is unchanged is taken from an earlier version's."""
    tree = parse(source)
    if tree is None:
        return None
    known = {each.text: each for each in earlier.functions} if earlier else {}
    reader = _Reader(split_lines(source), known)
    try:
        reader.read(tree, (), ())
    except RecursionError:
        return None
    outline = reader.outline
    for definition in outline.definitions:
        outline.mentions |= definition.code.mentions
        outline.origins.update(zip(definition.binds, definition.imported, strict=False))
    for function in outline.functions:
        outline.mentions |= function.code.mentions
    if ">>>" in source:
        outline.in_examples = frozenset(re.findall(r"\w+", " ".join(_EXAMPLE.findall(source))))
    return outline


class _Reader:
    def __init__(self, lines: list[str], known: Mapping[int, FunctionBody]) -> None:
        self._lines, self._known = lines, known
        self.outline = Outline()

    def read(self, parent: ast.AST, classes: Classes, blocks: tuple[str, ...]) -> None:
        if isinstance(parent, ast.Module | ast.ClassDef):
            self.outline.docstrings[classes] = hash(ast.get_docstring(parent, clean=False))
        for name in BLOCKS:
            if name == "body" and _never_runs_at_import(parent):
                continue
            within = blocks
            if not isinstance(parent, ast.Module | ast.ClassDef):
                within = (*blocks, f"{type(parent).__name__}.{name}")
            for node in getattr(parent, name, ()):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    for alias in node.names:  # To add one name to the line changes no other.
                        single = copy.copy(node)
                        single.names = [alias]
                        self._add(single, classes, within)
                elif not is_constant(node) and not isinstance(node, ast.Pass):
                    self._add(node, classes, within)

    def _add(self, node: ast.stmt, classes: Classes, blocks: tuple[str, ...]) -> None:
        definitions = self.outline.definitions
        definitions.append(_definition(node, classes, blocks))
        position = len(definitions)
        if isinstance(node, FunctionNode):
            self.outline.functions.append(self._body(node, classes))
        elif isinstance(node, ast.ClassDef):
            self.read(node, (*classes, node.name), blocks)
        else:
            self.read(node, classes, blocks)
            if definitions[position - 1].kind == "condition":
                definitions[position - 1] = _deciding(definitions[position - 1 :])

    def _body(self, node: FunctionNode, classes: Classes) -> FunctionBody:
        first, last = first_line(node), node.end_lineno or node.lineno
        text = hash("".join(self._lines[first - 1 : last]))
        if known := self._known.get(text):
            return replace(known, classes=classes, first=first, last=last)
        docstring = hash(ast.get_docstring(node, clean=False))
        code = read_code(node.body, node)
        return FunctionBody(
            classes, node.name, first, last, text, code, docstring, is_generator(node)
        )


def _never_runs_at_import(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and bool(_NEVER_AT_IMPORT.fullmatch(unparse(node.test)))


def _deciding(definitions: list[Definition]) -> Definition:
    """An `if` or a `try` decides all that the statements within it do."""
    condition = definitions[0]
    inner = [each for each in definitions if each.classes == condition.classes]
    binds = tuple(name for each in inner for name in each.binds)
    calls = frozenset(call for each in definitions for call in each.code.calls)
    has_effects = any(each.kind in ("other", "import") for each in definitions)
    kind: Kind = "other" if has_effects else "condition"
    return replace(condition, kind=kind, binds=binds, code=replace(condition.code, calls=calls))


def _header(node: ast.AST) -> Iterator[ast.AST]:
    for name, value in ast.iter_fields(node):
        if name not in BLOCKS:
            parts = value if isinstance(value, list) else [value]
            yield from (each for each in parts if isinstance(each, ast.AST))


def _definition(node: ast.stmt, classes: Classes, blocks: tuple[str, ...]) -> Definition:
    header = list(_header(node))
    kind, binds, imported = _what_it_binds(node)
    if any(not block.startswith(("If", "Try", "ExceptHandler")) for block in blocks):
        kind = "other"
    flags = tuple(each for _, each in ast.iter_fields(node) if isinstance(each, int))  # As `lazy`.
    shape = hash((classes, blocks, type(node), binds, imported, flags, *map(ast.dump, header)))
    first = first_line(node) if hasattr(node, "lineno") else 1
    last = getattr(node, "end_lineno", None) or first
    used = [each for each in header if not isinstance(getattr(each, "ctx", None), ast.Store)]
    code = read_code([node] if kind == "import" else used if kind == "assignment" else header)
    definition = Definition(kind, classes, binds, shape, code, first, last, bool(blocks))
    if isinstance(node, FunctionNode | ast.ClassDef):
        called = [each.func if isinstance(each, ast.Call) else each for each in node.decorator_list]
        decorators = tuple(map(unparse, called))
        code = replace(code, calls=code.calls.union(decorators))
        definition = replace(definition, code=code, decorators=decorators)
    if isinstance(node, ast.ClassDef):
        bases = (each.value if isinstance(each, ast.Subscript) else each for each in node.bases)
        named = map(
            unparse,
            (*bases, *(each.value for each in node.keywords if each.arg == "metaclass")),
        )
        return replace(definition, bases=tuple(named))
    if isinstance(node, FunctionNode):
        values = [*node.args.defaults, *filter(None, node.args.kw_defaults), *node.decorator_list]
        return replace(definition, annotations=code.mentions - read_code(values).mentions)
    return replace(definition, imported=imported)


def _what_it_binds(node: ast.AST) -> tuple[Kind, tuple[str, ...], tuple[str, ...]]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return "function", (node.name,), ()
        case ast.ClassDef():
            return "class", (node.name,), ()
        case ast.Import():
            binds = tuple(each.asname or each.name.partition(".")[0] for each in node.names)
            return "import", binds, tuple(each.name for each in node.names)
        case ast.ImportFrom():
            source = "." * node.level + (f"{node.module}." if node.module else "")
            binds = tuple(each.asname or each.name for each in node.names)
            return "import", binds, tuple(source + each.name for each in node.names)
        case ast.Assign() | ast.AnnAssign():
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = [each for target in targets for each in ast.walk(target)]
            if all(isinstance(each, ast.Name | ast.Tuple | ast.Store) for each in parts):
                return (
                    "assignment",
                    tuple(each.id for each in parts if isinstance(each, ast.Name)),
                    (),
                )
        case ast.If() | ast.Try() | ast.ExceptHandler():
            return "condition", (), ()
        case _ if name := alias_name(node):
            return "assignment", (name,), ()
    return "other", (), ()
