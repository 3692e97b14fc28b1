"""A slip is made in a working project, and `greenloop.run` must undo exactly it.

`test_families.py` has the kinds of slip that no error names.
"""

import traceback

import pytest

import greenloop
from greenloop.agents.repair import from_errors
from greenloop.agents.repair.codebase import Codebase
from greenloop.core.findings import Finding, Frame

STOCK = '''\
"""Keeps the stock."""

import math
from collections import Counter

CRATE = 12


class Shelf:
    def __init__(self, names):
        self.counts = Counter(names)

    def held(self, name):
        return self.counts[name]

    def take(self, name, wanted):
        if wanted > self.held(name):  # never below nothing
            raise ValueError(name)
        self.counts[name] -= wanted


def crates(bottles):
    return math.ceil(bottles / CRATE)


def share(part, whole):
    return round(part / whole, ndigits=2)


def sold(before, after):
    gone = before - after
    return share(gone, whole=before)


def label(name, prefix=None):
    if prefix is None:
        return name
    return f"{prefix}:{name.lower()}"


def cheapest(prices):
    if not prices:
        return None
    return min(prices)


async def fetch(name):
    return len(name)


async def doubled(name):
    size = await fetch(name)
    return size * 2
'''
TESTS = """\
import asyncio

import pytest
from stock import Shelf, cheapest, crates, doubled, label, sold


def test_take():
    shelf = Shelf("aaaaab")
    shelf.take("a", 2)
    shelf.take("b", 1)
    assert (shelf.held("a"), shelf.held("b")) == (3, 0)


def test_take_too_many():
    with pytest.raises(ValueError):
        Shelf("a").take("a", 2)


def test_crates():
    assert [crates(n) for n in (0, 1, 12, 13, 24, 25)] == [0, 1, 1, 2, 2, 3]


def test_sold():
    assert (sold(9, 6), sold(10, 1)) == (0.33, 0.9)


def test_label():
    assert (label("Ale"), label("Ale", ""), label("Ale", "x")) == ("Ale", ":ale", "x:ale")


def test_cheapest():
    assert (cheapest([]), cheapest([3, 1, 2])) == (None, 1)


def test_doubled():
    assert asyncio.run(doubled("ale")) == 6
"""
# Each has the slip, and a call that stumbles on it.
NAMED_BY_AN_ERROR = {
    "a missing import": ("from collections import Counter\n", "", "Shelf('a')"),
    "a misspelt name": ("share(gone,", "share(gnoe,", "sold(9, 6)"),
    "a misspelt attribute": ("return self.counts", "return self.cuonts", "Shelf('a').held('a')"),
    "a misspelt keyword": ("whole=before", "whoel=before", "sold(9, 6)"),
    "a missing await": ("await fetch", "fetch", "doubled('ale').send(None)"),
    "a missing self": ("held(self, name)", "held(name)", "Shelf('a').take('a', 1)"),
}


@pytest.mark.filterwarnings("ignore:coroutine 'fetch' was never awaited")
@pytest.mark.parametrize("slip", NAMED_BY_AN_ERROR)
def test_what_an_error_names_is_tried_first(slip):
    old, new, call = NAMED_BY_AN_ERROR[slip]
    good = STOCK.replace("import math", "from os.path import *\nimport math")  # `*` is no name.
    bad = good.replace(old, new)
    with pytest.raises((NameError, AttributeError, TypeError)) as raised:
        exec(compile(f"{bad}\n{call}", "stock.py", "exec"), {})
    traceback.clear_frames(raised.tb)
    frames = [Frame(path=f.filename, line=f.lineno) for f in traceback.extract_tb(raised.tb)]
    failure = Finding(source="pytest", id="t", message=raised.exconly(), frames=frames)
    codebase = Codebase(lambda path: bad.encode(), ["stock.py"])
    first, *_ = from_errors.candidates(codebase, [failure])
    assert codebase.edits(first.mutation.splices)[0].content.decode() == good


def fixed(sample):
    state = greenloop.run("Fix the failing tests", sample.root, apply=True)
    assert state.outcome == "verified", state.summary
    return state


SLIPS = {
    "a missing await": ("await fetch", "fetch"),
    "a missing colon": ("if not prices:", "if not prices"),
    "a constant that is set at import": ("CRATE = 12", "CRATE = 13"),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_undone_exactly(sample, slip):
    sample.write({"stock.py": STOCK, "test_stock.py": TESTS}).replace("stock.py", *SLIPS[slip])
    fixed(sample)
    assert sample.read("stock.py") == STOCK


def test_independent_faults_are_fixed_one_after_another(sample):
    sample.write({"stock.py": STOCK, "test_stock.py": TESTS})
    sample.replace("stock.py", "wanted >", "wanted >=")
    sample.replace("stock.py", "return min(prices)", "min(prices)")
    state = fixed(sample)
    assert sample.read("stock.py") == STOCK
    causes = {each.explains for each in state.baseline.suspects if each.explains}
    assert causes == {("test_stock.py::test_take",), ("test_stock.py::test_cheapest",)}


def test_an_added_line_takes_the_files_line_ends_tabs_and_encoding(sample):
    text = "# coding: latin-1\n# é\n" + STOCK.replace("    ", "\t")
    good = text.replace("\n", "\r\n").encode("latin-1")
    bad = good.replace(b"\tif not prices:\r\n\t\treturn None\r\n", b"")
    fixed(sample.write({"stock.py": bad, "test_stock.py": TESTS}))
    assert (sample.root / "stock.py").read_bytes() == good


def test_a_rename_is_carried_to_callers_that_no_test_runs(sample):
    caller = "from prices import net\n\n\ndef total(amount):\n    return net(amount) + 1\n"
    sample.write(
        {
            "prices.py": "def without_tax(amount):\n    return amount // 2\n",
            "cart.py": caller,
            "report.py": caller,
            "test_cart.py": "from cart import total\n\ndef test_it():\n    assert total(8) == 5\n",
        }
    )
    result = sample.ask("fix", "--apply", "--allow-unproven")
    assert result["outcome"] == "unproven"
    assert "no passing test ran the top level of report.py" in result["summary"]
    assert (
        sample.read("cart.py") == sample.read("report.py") == caller.replace("net", "without_tax")
    )


def test_an_undefined_name_is_imported_where_only_ruff_has_seen_it(sample):
    sample.ages(
        source="def is_adult(age):\n    return age >= 18\n\n\ndef here():\n    return Path()\n"
    )
    fixed(sample)
    assert sample.read("ages.py").startswith("from pathlib import Path\n")


def test_a_condition_that_stops_an_import_is_corrected(sample):
    good = (
        "KNOWN = {}\n\n\ndef register(name):\n    if name in KNOWN:\n"
        "        raise KeyError(name)\n    KNOWN[name] = len(name)\n\n\nregister('tea')\n"
    )
    test = (
        "from kinds import *\n\ndef test_it():\n    register('rum')\n    assert len(KNOWN) == 2\n"
    )
    fixed(sample.write({"kinds.py": good.replace(" in ", " not in "), "test_kinds.py": test}))
    assert sample.read("kinds.py") == good


def test_a_test_that_needs_an_earlier_one_still_finds_its_fix(sample):
    good = "def last(items):\n    return items[-1]\n"
    tests = """
        from ends import last

        made = {}

        def test_make():
            made["items"] = [4, 5, 6, 7]

        def test_last():
            assert last(made["items"]) == 7
    """
    fixed(sample.write({"ends.py": good.replace("-1", "-2"), "test_ends.py": tests}))
    assert sample.read("ends.py") == good
