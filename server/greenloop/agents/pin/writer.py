"""Adds a test below the one that its call came from, in the manner of that one."""

import ast
import builtins
import contextlib
import io
import itertools
import re
import textwrap
import tokenize
from collections.abc import Sequence

from greenloop.agents.pin.assertions import Assertions
from greenloop.agents.pin.effects import pinning_test
from greenloop.core.behaviour import Pin
from greenloop.core.difference import RAISES, Difference
from greenloop.core.edits import Edit
from greenloop.core.effects import Effect
from greenloop.core.errors import Refused
from greenloop.runner.ids import family, file_of, is_test_module
from greenloop.source.imports import dotted_name, imported_by, module_name
from greenloop.source.syntax import (
    FunctionNode,
    function_nodes,
    line_for_an_import,
    parameters,
    parse,
    unparse,
)
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import decode, split_lines, usual_indent, usual_line_end

_LONGEST_NAME = 50


def with_a_test(snapshot: Snapshot, pin: Pin, sources: Sequence[str]) -> Edit:
    """`sources` are the files that may define an exception. Raises `Refused` with the reason."""
    path = _file_for(pin.difference, snapshot)
    text = decode(snapshot.read(path) or b"", path)
    return Edit(
        path=path, content=text.encode(_Writer(text.text, snapshot, sources).add(pin), path)
    )


def _file_for(difference: Difference, snapshot: Snapshot) -> str:
    if difference.test:
        if snapshot.read(file_of(difference.test)) is None:
            raise Refused(f"{file_of(difference.test)} is gone")
        return file_of(difference.test)
    # The call is from a docstring, so it goes where its function or its module is named most.
    words = difference.function.split(".")[0], module_name(difference.path)
    files = list(filter(is_test_module, snapshot.files()))
    if not files:
        raise Refused("there is no test file to put it in")
    return max(files, key=lambda path: [snapshot.text(path).count(word) for word in words])


class _Writer:
    def __init__(self, text: str, snapshot: Snapshot, sources: Sequence[str]) -> None:
        self._text, self._snapshot, self._sources = text, snapshot, sources
        self._lines = split_lines(
            text if text.endswith(("\n", "\r")) else text + usual_line_end(text)
        )
        tree = parse(text)
        if tree is None:
            raise Refused("its test file does not parse")
        self._tree = tree
        self._imported = {each.name: each for each in imported_by(*tree.body)}

    def add(self, pin: Pin) -> str:
        difference, model = pin.difference, self._model(pin.difference.test)
        is_unittest = model is not None and "self.assert" in unparse(model)
        assertions = Assertions(is_unittest, self._import_for)
        if isinstance(difference, Effect) and model:
            copied = pinning_test(model, difference, pin.keeps_before, assertions)
            words = [each for each in difference.part if isinstance(each, str)][-1:]
            copied.name = self._unused([model.name, *(words or [difference.border])])
            at_the_top, local = self._placed_imports(assertions.imports)
            copied.body[:0] = ast.parse("\n".join(local)).body
            test = unparse(copied)
        else:
            at_the_top, test = self._of_a_call(pin, model, assertions)
        test = self._in_style(f"{test}\n", model)

        lines, end = list(self._lines), usual_line_end(self._text)
        after = model.end_lineno if model and model.end_lineno else len(lines)
        lines.insert(after, end * (1 if model and model.col_offset else 2) + test)
        at = line_for_an_import(self._tree, self._lines) - 1
        gap = end * 2 if at_the_top and lines[at].strip() else ""
        lines.insert(at, "".join(line + end for line in at_the_top) + gap)
        return "".join(lines)

    def _of_a_call(
        self, pin: Pin, model: FunctionNode | None, assertions: Assertions
    ) -> tuple[list[str], str]:
        """The imports for the top of the file, and the test."""
        setup = pin.difference.setup.split("\n") if pin.difference.setup else []
        imports = list(itertools.takewhile(lambda line: line.startswith("from "), setup))
        body = setup[len(imports) :]
        body += ("    " * pin.difference.depth + line for line in assertions.of(pin))
        at_the_top, local = self._placed_imports([*imports, *assertions.imports])
        code = "\n".join([*local, *body])
        head = self._head(pin, model, code, assertions.fixtures)
        return at_the_top, f"{head}\n{textwrap.indent(code, '    ')}"

    def _model(self, test: str) -> FunctionNode | None:
        """A test may be inherited, and then it stands in another class than its id says."""
        if not test:
            return None
        *classes, name = family(test).split("::")[1:]
        named = [pair for pair in function_nodes(self._tree) if pair[1].name == name]
        if not named:
            raise Refused(f"{family(test)} is gone")
        return next((node for owners, node in named if list(owners) == classes), named[0][1])

    def _head(self, pin: Pin, model: FunctionNode | None, code: str, fixtures: list[str]) -> str:
        marks: list[str] = []
        if model:
            decorators = list(map(unparse, model.decorator_list))
            marks = [
                d for d in decorators if re.match(r"(pytest\.)?mark\.(?!parametrize|xfail)", d)
            ]
            fixtures = [*_fixtures_needed(model, decorators, code), *fixtures]
        keyword = "async def" if isinstance(model, ast.AsyncFunctionDef) else "def"
        signature = f"{keyword} {self._name(pin)}({', '.join(dict.fromkeys(fixtures))}):"
        return "\n".join([*(f"@{mark}" for mark in marks), signature])

    def _name(self, pin: Pin) -> str:
        inputs = re.sub(r"-(?=\d)", " minus ", pin.difference.call.partition("(")[2])
        words = re.findall(r"[A-Za-z]+|[0-9]+", inputs)
        if inputs.strip(")") and not inputs.strip("'\"[]{}(), "):
            words = ["empty"]
        function = re.findall(r"[A-Za-z0-9]+", pin.difference.function.rpartition(".")[2])
        ending = ["raises"] if pin.expected.startswith(RAISES) else []
        return self._unused(["test", *function, *ending, *(["with", *words] if words else [])])

    def _unused(self, words: Sequence[str]) -> str:
        name = " ".join(re.findall(r"[^\W_]+", " ".join(words)))
        name = textwrap.shorten(name, _LONGEST_NAME, placeholder="").replace(" ", "_").lower()
        names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        return next(each for each in names if f"def {each}(" not in self._text)

    def _import_for(self, kind: str) -> str | None:
        if hasattr(builtins, kind) or kind in self._imported:
            return ""
        defines = re.compile(rf"^class {re.escape(kind)}\b".encode(), re.MULTILINE).search
        homes = (path for path in self._sources if defines(self._snapshot.read(path) or b""))
        home = next(homes, None)
        return home and f"from {dotted_name(home, self._snapshot.entries)} import {kind}"

    def _placed_imports(self, statements: Sequence[str]) -> tuple[list[str], list[str]]:
        """Those for the top of the file, and those for the test, whose names the file has taken."""
        at_the_top, local = [], []
        for each in imported_by(*ast.parse("\n".join(dict.fromkeys(statements))).body):
            is_mentioned = re.search(rf"(?<![\w.]){each.name}\b", self._text)
            if each.name not in self._imported and not is_mentioned:
                at_the_top.append(str(each))
            elif self._imported.get(each.name) != each:
                local.append(str(each))
        return at_the_top, local

    def _in_style(self, test: str, model: FunctionNode | None) -> str:
        """With the file's quotes, indentation and line ends."""
        if self._text.count('"') >= self._text.count("'"):
            test = _with_double_quotes(test)
        margin = self._lines[model.lineno - 1][: model.col_offset] if model else ""
        step = usual_indent(self._text)
        test = re.sub(r"(?m)^((?:    )*)(?=.)", lambda m: margin + step * (len(m[1]) // 4), test)
        return test.replace("\n", usual_line_end(self._text))


def _fixtures_needed(model: FunctionNode, decorators: Sequence[str], code: str) -> list[str]:
    """Those that the code uses, and those that the model takes for their effect alone."""
    used = {node.id for node in ast.walk(parse(code) or model) if isinstance(node, ast.Name)}
    by_the_model = {n.id for s in model.body for n in ast.walk(s) if isinstance(n, ast.Name)}
    tables = (each.args[:1] for each in model.decorator_list if isinstance(each, ast.Call))
    columns = (unparse(first) for table in tables for first in table)
    has_rows = any("parametrize" in each for each in decorators)
    given = set(re.findall(r"\w+", " ".join(columns))) if has_rows else set()
    is_wrapped = not all("mark." in each for each in decorators)  # Then it may be given mocks.
    needed = []
    for name in (each.arg for each in parameters(model)):
        if name in given and name in used:
            raise Refused(f"the parameter {name} of {model.name} cannot be written out")
        is_for_effect = name not in by_the_model and name not in given and not is_wrapped
        if name == "self" or name in used or is_for_effect:
            needed.append(name)
    return needed


def _with_double_quotes(code: str) -> str:
    lines = code.split("\n")
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            (row, start), (_, end) = token.start, token.end
            if token.type == tokenize.STRING and re.fullmatch(r"b?'[^'\"\n]*'", token.string):
                line = lines[row - 1]
                lines[row - 1] = line[:start] + token.string.replace("'", '"') + line[end:]
    return "\n".join(lines)
