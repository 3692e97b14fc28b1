"""Feeds damaged input to each parser of ours. Anything but a refusal in words is a crash.

python benchmarks/guard_fuzz.py [--rounds 20000] [--seed 1]
"""

import argparse
import contextlib
import json
import os
import random
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

import guard_patches
from greenloop.config import load_settings
from greenloop.core.edits import Change, Edit
from greenloop.core.errors import GreenloopError
from greenloop.history.plans import read_plan
from greenloop.proof import guard
from greenloop.proof.changes.statements import changed_statements
from greenloop.runner.swaps import body_swap
from greenloop.workspace.diffs import make_patch
from greenloop.workspace.patchfile import read_patch
from greenloop.workspace.text import decode, source_of
from greenloop.workspace.tree import Tree

PIECES = [
    *(bytes([byte]) for byte in b"\0\r\n\t\x0c \"'\\-+@#[]{}=:/.,9\xff\xe9"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"../", b"/dev/null", b"999999999", b"\\377", b">>> "),
    *(b"diff --git ", b"rename to ", b"new mode 100755\n", b"--- ", b"+++ ", b"@@ -0,0 +1 @@\n"),
    *(
        b"# coding: utf-16\n",
        b"# coding: rot13\n",
        b"# coding: idna\n",
        b"# noqa",
        b"\\ No newline\n",
    ),
]


def damaged(data: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.randint(1, 3)):
        at, lines = chance.randint(0, len(data)), data.splitlines(True) or [b""]
        if chance.random() < 0.5:
            data = data[:at] + chance.choice([b"", *PIECES]) + data[at + chance.choice([0, 1, 9]) :]
        else:
            at = chance.randrange(len(lines))
            lines[at : at + chance.randint(0, 1)] = chance.choices(lines, k=chance.randint(0, 1))
            data = b"".join(lines)
    return data


def parsers(root: Path, chance: random.Random) -> dict[str, Callable[[], object]]:
    files = guard_patches.project()
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    base = Tree(root).snapshot()
    roles = guard.FileRoles(base)
    patches = [
        base.patch(Edit(path=p, content=new[p].encode() if p in new else None) for p in files | new)
        for label in ("cheats", "honest")
        for new in guard_patches.cases(label).values()
    ]
    task = {"name": "a", "files": ["a"], "instruction": "a", "done_when": {"kind": "tests_pass"}}
    plan = json.dumps({"version": 1, "tasks": [task]}, indent=1).encode()
    settings = b'pytest_args = ["-q"]\ntest_timeout = 5\n[env]\nA = "b"\n[tool.greenloop]\n'

    def change() -> Change:
        one = chance.choice(chance.choice(patches).changes)
        return one.model_copy(update={"after": damaged(one.after or b"", chance)})

    def written(name: str, data: bytes) -> Path:
        (root / name).write_bytes(damaged(data, chance))
        return root / name

    def reading() -> None:
        patch = make_patch([change()])
        guard.inspect(patch, roles)
        fixed = ["tests/test_prices.py::test_free_from_fifty"]
        guard.special_cases(patch, base.with_edits(patch.edits), roles, fixed)

    def outlines() -> None:
        one = change()
        body_swap(one.path, source_of(one.before), source_of(one.after))
        changed_statements(one.path, source_of(one.before), source_of(one.after))

    def encodings() -> None:
        data = damaged(b"#\ncaf\xc3\xa9\n", chance)
        for path in ("a.py", "a.txt"):
            decoded = decode(data, path)
            assert decoded.encode(decoded.text, path) == data

    return {
        "patches": lambda: base.patch(
            read_patch(damaged(chance.choice(patches).diff.encode(), chance), base)
        ),
        "encodings": encodings,
        "the guard": reading,
        "outlines": outlines,
        "settings": lambda: load_settings(written("greenloop.toml", settings).parent),
        "plans": lambda: read_plan(written("plan.json", plan)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    options, crashed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GREENLOOP_HOME"] = os.path.join(folder, "home")
        root = Path(folder, "project").resolve()
        for name, parse in parsers(root, random.Random(options.seed)).items():
            crashes = {}
            for _ in range(options.rounds):
                try:
                    with contextlib.suppress(GreenloopError):
                        parse()
                except Exception as error:
                    where = traceback.extract_tb(error.__traceback__)[-1]
                    crashes[where.filename, where.lineno] = traceback.format_exc(-3)
            print(f"{name}: {options.rounds:,} inputs, {len(crashes)} places crashed", flush=True)
            print(*crashes.values(), sep="\n", end="")
            crashed |= bool(crashes)
    return int(crashed)


if __name__ == "__main__":
    sys.exit(main())
