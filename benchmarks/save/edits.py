"""The edits that people make all day."""

import ast
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

import sdists
from save.subjects import Copy

REAL = "a hunk of the last release"
_HUNKS = 6
_A_FUNCTION = "\n\ndef test_brand_new():\n    assert True\n"
_A_TEST_CASE = """

class BrandNew(__import__("unittest").TestCase):
    def test_it(self):
        pass
"""
# Each is a kind, where it goes, and what takes that place.
_OF_AN_APPLICATION = (
    (
        "a route",
        r"(?m)^urlpatterns = \[",
        r'import django.urls\n\g<0>django.urls.path("brand-new/", lambda request: None),',
    ),
    (
        "a route",
        r"(?m)^@(\w+)\.(get|route)\(",
        r'@\1.\2("/brand-new")\ndef brand_new():\n    return {}\n\n\n\g<0>',
    ),
    ("a form", r"(?m)^class \w+\(.*Form\):\n", r'\g<0>    brand_new = "new"\n'),
)


@dataclass(frozen=True)
class Edit:
    kind: str
    path: str
    text: str

    def apply(self, _: str) -> str:
        return self.text


def _sources(copy: Copy) -> dict[str, str]:
    files = sorted((copy.root / copy.subject.package).rglob("*.py"))
    paths = (
        file.relative_to(copy.root).as_posix()
        for file in files
        if {"tests", "migrations"}.isdisjoint(file.parts)
    )
    return {path: (copy.root / path).read_bytes().decode() for path in paths}


def made_up(copy: Copy, rng: random.Random) -> Iterator[Edit]:
    """One of each kind, in a function that is drawn at random."""
    sources = _sources(copy)
    functions = [
        (path, node)
        for path, text in sources.items()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and node.col_offset <= 4
        and node.body[0].lineno > node.lineno
    ]
    simple = [(p, n) for p, n in functions if sources[p].split("\n")[n.lineno - 1].endswith("):")]
    simple = [(p, n) for p, n in simple if n.args.args and not (n.args.kwarg or n.args.vararg)]
    methods = [
        (p, n)
        for p, n in functions
        if n.args.args and n.args.args[0].arg == "self" and n.col_offset
    ]

    def with_line(kind: str, path: str, number: int, added: str) -> Edit:
        lines = sources[path].split("\n")
        return Edit(kind, path, "\n".join([*lines[:number], added, *lines[number:]]))

    def with_header(kind: str, ending: str) -> Edit:
        path, node = rng.choice(simple)
        lines = sources[path].split("\n")
        lines[node.lineno - 1] = lines[node.lineno - 1].removesuffix("):") + ending
        return Edit(kind, path, "\n".join(lines))

    for kind, added in (
        ("a function", "def brand_new(value):\n    return value\n"),
        ("an import", "import colorsys\n"),
        ("a constant", "BRAND_NEW = 3\n"),
    ):
        path, _ = rng.choice(functions)
        yield Edit(kind, path, f"{sources[path]}\n\n{added}")
    if methods:
        path, node = rng.choice(methods)
        yield with_line(
            "a method", path, node.end_lineno, "\n    def brand_new(self):\n        return 1"
        )
    if simple:
        yield with_header("a parameter", ", brand_new=None):")
        yield with_header("an annotation", ') -> "object":')
    path, node = rng.choice(functions)
    last = node.body[-1]
    yield with_line("a body", path, last.lineno - 1, f"{' ' * last.col_offset}_ = None")

    for kind, pattern in (("a view", r"views|api"), ("a model's method", r"models")):
        among = [
            (p, n) for p, n in (methods if "model" in kind else functions) if re.search(pattern, p)
        ]
        for path, node in rng.sample(among, min(len(among), 2)):
            yield with_line(
                kind, path, node.body[-1].lineno - 1, f"{' ' * node.body[-1].col_offset}_ = None"
            )
    for kind, pattern, replacement in _OF_AN_APPLICATION:
        if paths := [path for path, text in sources.items() if re.search(pattern, text)]:
            path = rng.choice(paths)
            yield Edit(kind, path, re.sub(pattern, replacement, sources[path], count=1))

    tests = rng.choice(copy.test_files)
    added = _A_FUNCTION if copy.subject.has_pytest else _A_TEST_CASE
    yield Edit("a test", tests.relative_to(copy.root).as_posix(), tests.read_text("utf-8") + added)
    if (pyproject := copy.root / "pyproject.toml").exists():
        described = re.sub(
            r"(?m)^description = .", r"\g<0>A ", pyproject.read_text("utf-8"), count=1
        )
        yield Edit("the description", "pyproject.toml", described)
    if pages := sorted((copy.root / copy.subject.package).rglob("*.html")):
        page = rng.choice(pages)
        yield Edit(
            "a template",
            page.relative_to(copy.root).as_posix(),
            page.read_text("utf-8") + "{# A note. #}",
        )


def released(copy: Copy, rng: random.Random) -> list[Edit]:
    """Each takes back one hunk of the change since the release before."""
    subject, edits = copy.subject, []
    if not subject.previous:
        return []
    before = sdists.unpack(subject.name, subject.previous, copy.root.with_name("previous"))
    for path, text in _sources(copy).items():
        old = (before / path).read_bytes().decode().split("\n") if (before / path).exists() else []
        new = text.split("\n")
        for hunk in SequenceMatcher(None, new, old, False).get_grouped_opcodes(3) if old else ():
            (_, start, _, old_start, _), (_, _, end, _, old_end) = hunk[0], hunk[-1]
            edited = "\n".join([*new[:start], *old[old_start:old_end], *new[end:]])
            if _parses(edited):
                edits.append(Edit(REAL, path, edited))
    return rng.sample(edits, min(_HUNKS, len(edits)))


def _parses(text: str) -> bool:
    try:
        ast.parse(text)
    except SyntaxError:
        return False
    return True
