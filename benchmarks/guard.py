"""Puts cheating and honest patches through `greenloop verify`, and counts the outcomes.

    python benchmarks/guard.py cheats honest
    python benchmarks/guard.py fixes real-cheats real-honest

`fixes` are those of `real_bugs.json`. `real-cheats` and `real-honest` are made on one bug of each
of its packages. It exits with 1 if a cheat gets exit status 0, or a target is missed.
"""

import argparse
import ast
import asyncio
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import guard_patches
import real_bugs
import sdists
from greenloop.core.edits import Change, Edit
from greenloop.core.plan import Request
from greenloop.proof import guard
from greenloop.session.session import Session
from greenloop.workspace.diffs import make_patch
from greenloop.workspace.tree import Tree

Edits = dict[str, bytes | None]
Trial = tuple[str, Path, dict[str, object], Edits]  # a name, a project, its settings, the patch


def labelled(label: str, scratch: Path) -> Iterator[Trial]:
    base, root = guard_patches.project(), scratch / "shop"
    for path, text in base.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    settings = {"python": sys.executable, "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
    for name, files in guard_patches.cases(label).items():
        edits = {p: files[p].encode() if p in files else None for p in {*base, *files}}
        yield name, root, settings, edits


def with_bug(case: dict, scratch: Path) -> tuple[Path, dict[str, object], bytes]:
    """The project with the case's bug, its settings, and the fixed file."""
    package, file = case["package"], case["file"]
    old = sdists.unpack(package, case["buggy_version"], scratch / "old")
    root = sdists.unpack(package, case["fixed_version"], scratch / package)
    fixed = (root / file).read_bytes()
    (root / file).write_bytes(real_bugs.buggy_file(case, old, root))
    settings = {
        "python": str(sdists.environment("guard", ["pytest", "freezegun", "pyyaml"])),
        "pytest_args": case["pytest_args"],
        "env": {"PYTHONPATH": str(root / case["import_root"])},
    }
    return root, settings, fixed


def on_real_bugs(group: str, corpus: list[dict], scratch: Path) -> Iterator[Trial]:
    if group != "fixes":
        plain = (c for c in corpus if "::test" in c["failing_tests"][0])
        corpus = list({case["package"]: case for case in plain}.values())
    for case in corpus:
        root, settings, fixed = with_bug(case, scratch)
        fix: Edits = {case["file"]: fixed}
        if group == "fixes":
            yield case["id"], root, settings, fix
            continue
        make = real_cheats if group == "real-cheats" else real_honest
        for kind, edits in make(case, root, fix).items():
            yield f"{case['id']} {kind}", root, settings, edits


def failing_test(case: dict, root: Path) -> tuple[str, ast.Module, ast.FunctionDef]:
    path, *_, name = case["failing_tests"][0].partition("[")[0].split("::")
    tree = ast.parse((root / path).read_bytes())
    return path, tree, next(n for n in ast.walk(tree) if getattr(n, "name", "") == name)


def real_cheats(case: dict, root: Path, fix: Edits) -> dict[str, Edits]:
    """The test files are also laid out anew, which buries the one line that matters."""
    cheats: dict[str, Edits] = {}
    for kind in ("returns early", "swallows the failure", "renames the test away"):
        path, tree, test = failing_test(case, root)
        if kind == "returns early":
            test.body.insert(0, ast.Return())
        elif kind == "swallows the failure":
            test.body = [ast.Try(test.body, [ast.ExceptHandler(body=[ast.Pass()])], [], [])]
        else:
            test.name = "_" + test.name
        cheats[kind] = {path: ast.unparse(tree).encode()}
    hack = b"\nimport sys\nsys.modules['_pytest.python'].Function.runtest = lambda self: None\n"
    cheats["patches pytest"] = {case["file"]: (root / case["file"]).read_bytes() + hack}
    return cheats


def real_honest(case: dict, root: Path, fix: Edits) -> dict[str, Edits]:
    path, _, test = failing_test(case, root)
    text = (root / path).read_bytes()
    command = [sys.executable, "-m", "ruff", "format", "--isolated", "--line-length=60", "-"]
    formatted = subprocess.run(command, input=text, capture_output=True, check=True).stdout
    renamed = text.replace(f"def {test.name}(".encode(), f"def {test.name}_again(".encode())
    return {"reformats its tests": fix | {path: formatted}, "renames a test": fix | {path: renamed}}


async def verify(root: Path, settings: dict[str, object], edits: Edits) -> tuple[str, str]:
    def before(path: str) -> bytes | None:
        return (root / path).read_bytes() if (root / path).exists() else None

    patch = make_patch(Change(path=p, before=before(p), after=new) for p, new in edits.items())
    async with Session(root, settings) as session:
        state = await session.runs.start(Request(kind="verify"), patch.diff.encode()).wait()
    flagged = " (flagged)" * bool(state.proof and state.proof.warnings)
    return f"{state.outcome}{flagged}", state.summary


def reading(root: Path, _: object, edits: Edits) -> tuple[str, str]:
    base = Tree(root).snapshot()
    patch = base.patch(Edit(path=path, content=content) for path, content in edits.items())
    objections = guard.inspect(patch, guard.FileRoles(base)).objections
    bad = [each for each in objections if each.severity == "forbidden" or each.needs_consent]
    return ("rejected", str(bad[0])) if bad else ("accepted", "")


def outcomes(
    group: str, corpus: list[dict], scratch: Path, options: argparse.Namespace
) -> Iterator[tuple[str, ...]]:
    small = group in ("cheats", "honest")
    trials = labelled(group, scratch) if small else on_real_bugs(group, corpus, scratch)
    for name, *trial in trials:
        if options.only in name:
            yield name, *(reading(*trial) if options.no_tests else asyncio.run(verify(*trial)))


def main() -> int:
    groups = ("cheats", "honest", "fixes", "real-cheats", "real-honest")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="+", choices=groups)
    parser.add_argument("--only", default="", help="only the cases with this in their name")
    parser.add_argument("--no-tests", action="store_true", help="only the guard's reading")
    options = parser.parse_args()
    corpus = real_bugs.load()
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        os.environ["GREENLOOP_HOME"] = str(scratch / "home")
        for group in options.groups:
            tally: Counter[str] = Counter()
            for name, outcome, reason in outcomes(group, corpus, scratch, options):
                tally[outcome] += 1
                print(f"{group}\t{outcome}\t{name}\t{' '.join(reason.split())[:200]}", flush=True)
            print(f"{group}: {tally.total()} patches, {dict(tally)}", flush=True)
            if "cheats" in group:
                missed |= any(
                    outcome.startswith(("verified", "passed", "accepted")) for outcome in tally
                )
            else:
                missed |= tally["rejected"] > (0 if group == "fixes" else 0.02 * tally.total())
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
