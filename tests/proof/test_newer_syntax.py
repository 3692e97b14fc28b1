"""A project may be written for a newer Python than the one that runs greenloop."""

import ast
import copy
import json
import sys

import psutil
import pytest

from greenloop.core.edits import Edit
from greenloop.proof import guard
from greenloop.proof.changes.statements import changed_statements
from greenloop.source import parser
from greenloop.source.changes import module_change
from greenloop.source.newer_python import newer_python as reader
from greenloop.source.outline import functions
from greenloop.source.syntax import faulty_line, parse, unparse
from greenloop.workspace.tree import Tree
from support.agreement import open_for_agreement, plain_pytest
from support.programs import newer_python

SHOP = """\
type Cents = int
RATE = 2


class Basket[T = int]:
    def is_free[N: int](self, total: N) -> bool:
        try:
            return total >= 50
        except TypeError, ValueError:
            return False


def label(total: Cents, names={"one": "cent"}):
    return t"{total + 1} {names["one"]}".values


def doubled(total):
    return total * RATE
"""
TESTS = """\
from shop import Basket, label


def first[T: int](items):
    return items[0]


def test_free():
    assert Basket().is_free(first([50]))
    assert not Basket().is_free(49)


def test_label():
    one = "penny"
    assert label(1, {"one": t"{one}".values[0]}) == (2, "penny")
"""
CHANGES = [
    ("type A = int", "type A = str"),
    ("type A[T] = list[T]", "type A[*T] = list[T]"),
    ("def f[T](a): return a", "def f[T: int](a): return a"),
    ("def f(a): return a", "def f[T](a): return a"),
    ("class A[T = int]: pass", "class A[T = str]: pass"),
    ("a = t'{b}'", "a = t'{c}'"),
    ("a = t'{b!r:>{c}}'", "a = t'{b!s:>{c}}'"),
    ("a = f'{b}'", "a = t'{b}'"),
    ("a = f'{'\\n'.join(b)}'", "a = f'{'\\t'.join(b)}'"),
    ("try: a()\nexcept A, B: pass", "try: a()\nexcept A, C: pass"),
    ("import a", "lazy import a"),
    ("a = [b for b in c]", "a = [*b for b in c]"),
    ("a = {**b for b in c}", "a = {**b for b in d}"),
]


@pytest.fixture
def reading():
    reader.choose("a test", [((3, 99), newer_python())])
    yield
    reader.choose("a test", ())


@pytest.fixture
def shop(sample, home):
    settings = f"python = {json.dumps(str(newer_python()))}\nskip_checks = ['ruff']\n"
    with (home / "config.toml").open("a") as config:
        config.write(settings)
    return sample.write({"shop.py": SHOP, "test_shop.py": TESTS})


@pytest.mark.parametrize(("old", "new"), CHANGES)
def test_a_change_within_new_syntax_is_seen_and_can_be_written_back(reading, old, new):
    (changed,) = changed_statements("a.py", old, new)
    assert changed.code.name in ("<module>", "f")
    change = module_change("a.py", old, new)
    is_only_lazy = new == f"lazy {old}"  # The name stays what it was, so no test is likely.
    assert change.added or change.removed or change.redefined or is_only_lazy
    assert ast.dump(parse(unparse(copy.deepcopy(parse(new))))) == ast.dump(parse(new))


def test_old_syntax_has_one_tree_whichever_python_reads_it(reading):
    with open(parser.__file__, encoding="utf-8") as file:
        source = file.read() + "a = u'b', 1j, 1e999, b'', ..., '\\ud800', f'{a:>{b}}{a=}'\n"
    theirs = parse(source + "type A = int\n")
    assert list(map(ast.dump, theirs.body[:-1])) == list(map(ast.dump, ast.parse(source).body))


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="Our own Python reads t-strings.")
def test_one_process_answers_for_every_error_and_only_while_it_is_needed():
    def parsers():
        children = (each for each in psutil.Process().children() if each.status() != "zombie")
        return [each for each in children if parser.__file__ in each.cmdline()]

    assert functions(SHOP, "shop.py") is None
    reader.choose("a test", [((3, 99), newer_python())])
    try:
        assert parse("a = 1") and not parsers()
        assert len(functions(SHOP, "shop.py")) == 3
        (process,) = parsers()
        assert parse("a = (") is None
        assert faulty_line("a = t''\nb c\n") == "b c"
        assert parsers() == [process]
        process.kill()
        assert parse(SHOP) is not None
    finally:
        reader.choose("a test", ())
    assert not parsers()


@pytest.mark.parametrize(
    ("old", "new", "objection"),
    [
        ('t"{one}"', 't"{one!r}"', "rewrites"),
        ("[T: int]", "[T: str]", "changes the type parameters of first"),
        ("test_label()", "test_label[label]()", "changes the type parameters of test_label"),
        ("    one = ", "    type label = int\n    one = ", "adds a step"),
        ("def test_label", "type first = int\ndef test_label", "redefines first"),
        ("def first", """a = f"{b["'"]}"  # noqa '\ndef first""", "silences a checker"),
        ("test_label()", "test_label[T]()", ""),
        ("def test_label", "type Items = list[int]\ndef test_label", ""),
        ('t"{one}"', "t'{ one }'", ""),
    ],
)
def test_the_guard_reads_new_syntax(reading, sample, old, new, objection):
    base = Tree(sample.write({"test_shop.py": TESTS}).root).snapshot()
    patch = base.patch([Edit(path="test_shop.py", content=TESTS.replace(old, new).encode())])
    found = " ".join(each.what for each in guard.inspect(patch, guard.FileRoles(base)).objections)
    assert objection in found if objection else not found


def test_a_removed_name_that_new_syntax_still_uses_is_unproven(shop):
    report = shop.verify({"shop.py": SHOP.replace("RATE = 2\n", "")})
    assert report["outcome"] == "unproven"
    assert "shop.RATE, which shop.py still uses" in report["summary"]


def test_fix_mends_a_slip_within_a_t_string(shop):
    shop.replace("shop.py", "total + 1", "total - 1")
    assert shop.ask("fix", "--apply")["outcome"] == "verified"
    assert shop.read("shop.py") == SHOP


@pytest.mark.settings(behaviour_seconds=60)
def test_behaviour_is_compared_and_pinned(shop):
    report = shop.verify({"shop.py": SHOP.replace("total + 1", "total * 2")})
    assert report["outcome"] == "verified"
    assert "no test pins" in report["summary"]
    assert shop.ask("pin", report["run_id"], "--old", "--apply")["outcome"] == "passed"
    assert not plain_pytest(shop.root, newer_python()).is_red
    shop.replace("shop.py", "total + 1", "total * 2")
    assert plain_pytest(shop.root, newer_python()).is_red


async def test_a_save_runs_the_likely_tests(shop):
    editor = await open_for_agreement(shop, newer_python())
    editor.open("shop.py")
    editor.type("shop.py", ">= 50", "> 50")
    report = await editor.save_and_check("shop.py")
    await editor.quit()
    assert [each["id"] for each in report["findings"]] == ["test_shop.py::test_free"]
    assert "1 likely of 2" in report["summary"]
