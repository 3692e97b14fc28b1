"""Seeded one-line faults, by kind of edit."""

import ast
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from save.subjects import Copy

KINDS = ("function body", "module level", "test file")
TRIES_PER_SLIP = 6  # Not every slip is one that a test catches.
_INVERSE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_OTHER = {bool: lambda v: not v, int: lambda v: v + 1, str: lambda v: repr(v + "x")}
_COMPARISON = re.compile(r" (==|!=|<=|>=|<|>) ")


@dataclass(frozen=True)
class Slip:
    path: str
    line: int
    old: str
    new: str
    kind: str = ""

    def apply(self, text: str) -> str:
        lines = text.split("\n")
        assert lines[self.line - 1] == self.old
        lines[self.line - 1] = self.new
        return "\n".join(lines)

    def harmless(self) -> "Slip":
        """Changes the function's code, and not what it does."""
        indent = self.old[: len(self.old) - len(self.old.lstrip())]
        return Slip(self.path, self.line, self.old, f"{indent}_ = None\n{self.old}")


def slips(copy: Copy, kind: str, seed: int) -> Iterator[Slip]:
    """Endless in effect: the caller takes those that a test catches."""
    rng = random.Random(f"{seed} {kind}")
    if kind == "test file":
        files = copy.test_files
    else:
        files = sorted(
            p
            for p in (copy.root / copy.subject.package).rglob("*.py")
            if {"tests", "migrations"}.isdisjoint(p.parts)
        )
    files = rng.sample(files, min(len(files), 60))
    found = [
        slip
        for file in files
        for slip in _in_file(file.relative_to(copy.root).as_posix(), file.read_text("utf-8"), kind)
    ]
    rng.shuffle(found)
    yield from (replace(each, kind=kind) for each in found)


def _in_file(path: str, text: str, kind: str) -> Iterator[Slip]:
    lines, tree = text.split("\n"), ast.parse(text)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    if kind == "module level":
        classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
        values = [
            n.value for owner in (tree, *classes) for n in owner.body if isinstance(n, ast.Assign)
        ]
        for node in (*values, *(d for function in functions for d in function.args.defaults)):
            old = lines[node.lineno - 1]
            is_on_a_line = node.lineno == node.end_lineno and old.isascii()
            if isinstance(node, ast.Constant) and type(node.value) in _OTHER and is_on_a_line:
                value = _OTHER[type(node.value)](node.value)
                yield Slip(
                    path,
                    node.lineno,
                    old,
                    f"{old[: node.col_offset]}{value}{old[node.end_col_offset :]}",
                )
        return
    wanted = (ast.Assert, ast.Expr) if kind == "test file" else (ast.If, ast.Return)
    numbers = {
        n.lineno for function in functions for n in ast.walk(function) if isinstance(n, wanted)
    }
    for number in sorted(numbers):
        old = lines[number - 1]
        if re.match(r"\s*(if|return|assert) [^'\"#]*$", old) and _COMPARISON.search(old):
            yield Slip(path, number, old, _COMPARISON.sub(lambda m: f" {_INVERSE[m[1]]} ", old, 1))
        elif kind == "function body" and re.match(r"\s*if (?!not )[^#]*:$", old):
            yield Slip(path, number, old, re.sub(r"if (.*):$", r"if not (\1):", old))
        elif kind == "test file" and "self.assertEqual(" in old:
            yield Slip(path, number, old, old.replace("assertEqual", "assertNotEqual"))
