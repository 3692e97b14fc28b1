"""For each kind of slip, the edit that undoes it is among those that the search would try."""

import pytest

from greenloop.agents.repair.candidates import CandidateQueue
from greenloop.agents.repair.codebase import Codebase
from greenloop.core.findings import Suspect

SLIPS = {
    "a pattern's repeat": (
        'import re\n\ndef f(x):\n    return bool(re.fullmatch(r"v[0-9]+", x))\n',
        ("]+", "]*"),
    ),
    "a variable that is not set yet": (
        "def f(key):\n    path = [key]\n    msg = len(path)\n    return path, msg\n",
        ("[key]", "[msg]"),
    ),
    "a second type": (
        "def f(x):\n    return isinstance(x, (int, float))\n",
        ("(int, float)", "int"),
    ),
    "`if` for `while`": (
        "def f(n):\n    while n % 2 == 0:\n        n //= 2\n    return n\n",
        ("while", "if"),
    ),
    "one level too shallow": (
        "def f(xs):\n    out = []\n    for x in xs:\n        y = x * x\n        out.append(y)\n"
        "    return out\n",
        ("        out.append", "    out.append"),
    ),
    "one level too deep": (
        "def f(xs):\n    out = []\n    for x in xs:\n        out.append(x)\n    out.append(0)\n"
        "    return out\n",
        ("    out.append(0)", "        out.append(0)"),
    ),
    "a missing update": (
        "def f(xs):\n    seen = set()\n    for x in xs:\n        if x in seen:\n"
        "            return x\n        seen.add(x)\n    return None\n",
        ("        seen.add(x)\n", ""),
    ),
    "a missing slice": (
        "def f(rows):\n    return [row.upper() for row in rows[1:]]\n",
        ("[1:]", ""),
    ),
    "a default": (
        "def f(n, times=2):\n    return n * times\n",
        ("=2", "=3"),
    ),
    "two statements in the wrong order": (
        "def f(xs):\n    xs.sort()\n    last = xs.pop()\n    return last, xs\n",
        ("xs.sort()\n    last = xs.pop()", "last = xs.pop()\n    xs.sort()"),
    ),
    "the order of arguments": (
        "def f(gone, before):\n    return divmod(gone, before)\n",
        ("divmod(gone, before)", "divmod(before, gone)"),
    ),
    "the wrong variable": (
        "def f(before, after):\n    gone = before - after\n    return gone / before\n",
        ("/ before", "/ after"),
    ),
    "the wrong method in an f-string": (
        'def f(name):\n    return f"x:{name.lower()}"\n',
        ("lower", "upper"),
    ),
    "`max` for `min`": ("def f(prices):\n    return min(prices)\n", ("min", "max")),
    "emptiness for None": (
        "def f(prefix=None):\n    if prefix is None:\n        return 0\n    return prefix\n",
        ("prefix is None", "not prefix"),
    ),
    "a missing guard": (
        "def f(prices):\n    if not prices:\n        return None\n    return min(prices)\n",
        ("    if not prices:\n        return None\n", ""),
    ),
    "the exception's type": (
        "def f(name):\n    if not name:\n        raise ValueError(name)\n    return name\n",
        ("ValueError", "KeyError"),
    ),
}


def versions_to_try(source, lines):
    """In order, where one failing test has run these lines and nothing tells them apart."""
    codebase = Codebase(lambda path: source.encode(), ["m.py"])
    suspects = [Suspect(path="m.py", line=line, score=1, tests=("t",)) for line in lines]
    for candidate in iter(CandidateQueue(codebase, (), suspects, ["t"]).pop, None):
        (edit,) = codebase.edits(candidate.mutation.splices)
        yield edit.content.decode()


@pytest.mark.parametrize("slip", SLIPS)
def test_the_way_back_is_tried(slip):
    good, change = SLIPS[slip]
    bad = good.replace(*change)
    assert bad != good
    assert good in versions_to_try(bad, range(1, bad.count("\n") + 1))


@pytest.mark.parametrize("operator", ["<", "<="])
def test_the_files_own_wording_is_tried_first(operator):
    good = (
        f"def is_due(day, limit):\n    return day {operator} limit\n\n\n"
        f"def is_open(day, limit):\n    return day {operator} limit\n"
    )
    assert next(versions_to_try(good.replace(operator, "==", 1), [2])) == good
