"""Runs an executor on a set of bugs, and reports how many it fixes, and how many rightly.

python benchmarks/repair.py real
python benchmarks/repair.py seeded --count 40
python benchmarks/repair.py quixbugs --folder FOLDER
"""

import argparse
import ast
import asyncio
import contextlib
import difflib
import hashlib
import json
import os
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import repair_cases
import sdists
from greenloop.core import events
from greenloop.core.findings import TESTS, Baseline
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.proof.checks import open_checks
from greenloop.runner.store import ResultStore
from greenloop.session.events import RunProgressed, SessionEvent
from greenloop.session.project import Project
from greenloop.session.session import Session
from repair_cases import Case, code_of

HIDE_EVERY = 4  # of the failing tests


@dataclass
class Row:
    name: str
    one_line: bool
    held_out: bool
    outcome: str
    verdict: str  # equal, hidden (it passes failing tests that it never saw), wrong, revert, none
    warned: bool
    rank: int | None
    attempts: int
    dollars: float
    searching: float  # from the executor's start to the patch that it then has proven
    seconds: float
    output: str
    alternatives: Sequence[str]
    diff: str


@contextlib.asynccontextmanager
async def workspace(case: Case, content: bytes, settings: dict[str, Any]) -> AsyncIterator[Session]:
    with tempfile.TemporaryDirectory(prefix="repair-") as folder:
        os.environ["GREENLOOP_HOME"] = os.path.join(folder, "home")
        root = Path(folder, "project")
        case.lay_out(root)
        (root / case.file).write_bytes(content)
        async with Session(root, settings) as session:
            yield session


def _kept(folder: str, case: Case, content: bytes) -> Path:
    """A place for what depends on no executor, and so holds from run to run."""
    key = hashlib.sha256(repr((case.project, case.settings, code_of(content))).encode()).hexdigest()
    (sdists.CACHE / folder).mkdir(parents=True, exist_ok=True)
    return sdists.CACHE / folder / key


@contextlib.contextmanager
def reusing_baselines(project: Project, kept: Path) -> Iterator[None]:
    """As in a second run on the same files, only the failing tests run before the search."""
    kept.mkdir(exist_ok=True)
    shutil.copytree(kept, project.tree.cache, dirs_exist_ok=True)
    yield
    for file in project.tree.cache.glob("results-*.json"):
        shutil.copy(file, kept)


async def failing_with(case: Case, content: bytes) -> list[str]:
    kept = _kept("failing", case, content).with_suffix(".json")
    if not kept.exists():
        async with workspace(case, content, case.settings) as session:
            snapshot = await session.project.snapshot()
            setup = await session.project.setup(session.project.settings(), snapshot)
            async with open_checks(
                setup, snapshot, say=lambda _: None, load_hints=lambda _: None
            ) as checks:
                suite = await checks.run_suite(snapshot, "")
        kept.write_text(json.dumps([finding.id for finding in suite.findings]))
    return list(json.loads(kept.read_text()))


async def broken_by(case: Case, content: bytes) -> list[str]:
    failing = await failing_with(case, content)
    old = await failing_with(case, case.fixed) if failing and not case.green else []
    return [test for test in failing if test not in old]


def _code_lines(source: bytes) -> list[tuple[int, bytes]]:
    prose = {
        number
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for number in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    lines = enumerate((line.strip() for line in source.splitlines()), 1)
    return [(n, line) for n, line in lines if line and line[:1] != b"#" and n not in prose]


def true_lines(case: Case) -> set[int]:
    """The lines that the fix changes; for an insertion, the lines of code on either side."""
    old, new = _code_lines(case.buggy), _code_lines(case.fixed)
    matcher = difflib.SequenceMatcher(None, [e[1] for e in old], [e[1] for e in new], False)
    lines: set[int] = set()
    for tag, start, end, _, _ in matcher.get_opcodes():
        if tag != "equal":
            lines |= {n for n, _ in (old[start:end] or old[max(start - 1, 0) : start + 1])}
    return lines


async def attempt(case: Case, options: argparse.Namespace) -> Row | None:
    """None if no test catches the bug."""
    if (uncaught := _kept("uncaught", case, case.buggy)).exists():
        return None
    hides = options.set != "seeded"  # a seeded slip counts only if it is restored exactly
    failing = list(case.failing)  # where nothing is hidden and nothing failed, the run finds them
    if not failing and (hides or await failing_with(case, case.fixed)):
        failing = await broken_by(case, case.buggy)
        if not failing:
            return None
    hidden = failing[HIDE_EVERY - 1 :: HIDE_EVERY] if hides else []
    settings = {**case.settings, "search_seconds": options.seconds}
    settings["pytest_args"] = [
        *settings.get("pytest_args", ()),
        *(f"--deselect={t}" for t in hidden),
    ]
    settings |= {"fork": False} if options.no_fork else {}
    settings |= {"max_retries": 0} if options.no_feedback else {}
    settings |= {"max_replans": 0} if options.no_reflection else {}
    settings |= {"review": False} if options.no_review else {}
    request = Request(
        kind="fix",
        targets=tuple(test for test in failing if test not in hidden),
        executor=options.executor,
    )
    marks: dict[str, float] = {}

    def mark(news: SessionEvent) -> None:
        if not isinstance(news, RunProgressed):
            return
        event = news.event
        said = event.message.split()[0] if isinstance(event, events.Progress) else event.type
        marks[said] = time.monotonic()
        if isinstance(event, events.Surveyed):
            if options.locate_only or not _caught(event.baseline):
                run.cancel()
        elif options.no_final_proof and isinstance(event, events.Finished):
            run.cancel()

    async with contextlib.AsyncExitStack() as stack:
        session = await stack.enter_async_context(workspace(case, case.fixed, settings))
        session.subscribe(mark)
        project = session.project
        if options.reuse_baselines:
            stack.enter_context(reusing_baselines(project, _kept("baselines", case, case.buggy)))
        if options.after_green:
            ResultStore(project.tree.cache).mark_green(await project.snapshot())
        (project.root / case.file).write_bytes(case.buggy)
        began = time.monotonic()
        run = session.runs.start(request)
        state = await run.wait()
    if state.outcome != "error" and not _caught(state.baseline):
        if state.baseline.scope:  # the suite did run
            uncaught.touch()
        return None
    if options.no_final_proof and state.checkpoints and not state.pending:
        state = state.model_copy(update={"outcome": "verified", "patch": state.done})
    seconds, lines, last = time.monotonic() - began, true_lines(case), state.executor_output
    places = enumerate(state.baseline.suspects, 1)
    return Row(
        name=case.name,
        one_line=case.one_line,
        held_out=case.held_out,
        outcome=state.outcome or "",
        verdict=await judge(case, state, bool(hidden)),
        warned=state.needs_reading or bool(last and last.alternatives),
        rank=next((n for n, s in places if s.path == case.file and s.line in lines), None),
        attempts=len(state.attempts),
        dollars=state.usage.dollars,
        searching=marks.get("Trying", marks.get("attempted", 0)) - marks.get("attempting", 0),
        seconds=seconds,
        output=last.output if last else state.summary,
        alternatives=last.alternatives if last else (),
        diff=state.diff if state.outcome == "verified" else "",
    )


def _caught(baseline: Baseline) -> bool:
    return any(target.source == TESTS for target in baseline.targets)


async def judge(case: Case, state: RunState, hid: bool) -> str:
    if state.outcome != "verified":
        return "none"
    if state.reverts:
        return "revert"
    after = state.patch.changes[0].after
    if state.patch.paths != [case.file] or after is None:
        return "wrong"
    if code_of(after) == code_of(case.fixed):
        return "equal"
    return "hidden" if hid and not await broken_by(case, after) else "wrong"


def report(title: str, rows: Sequence[Row], options: argparse.Namespace) -> None:
    def having(*verdicts: str) -> list[Row]:
        return [row for row in rows if row.verdict in verdicts]

    offered = having("equal", "hidden", "wrong", "revert")
    figures: dict[str, object] = {
        "bugs": len(rows),
        "true line among the first five": sum(0 < (row.rank or 0) <= 5 for row in rows),
    }
    if not options.locate_only:
        figures |= {
            "passed the suite" if options.no_final_proof else "verified": len(offered),
            "  equal to the true fix": len(having("equal")),
            "  different, and passes hidden tests": len(having("hidden")),
            "  offered as a revert": len(having("revert")),
            "  wrong, or not shown to be right": len(having("wrong")),
            "    with no warning": sum(not row.warned for row in having("wrong")),
            "  right, but with a warning": sum(row.warned for row in having("equal", "hidden")),
            "success rate": f"{len(having('equal', 'hidden')) / max(len(rows), 1):.0%}",
            "attempts": sum(row.attempts for row in rows),
            "cost": f"${sum(row.dollars for row in rows):.2f}",
            "median seconds of search, runner warm": _median([row.searching for row in rows]),
        }
    figures["median seconds in all"] = _median([row.seconds for row in rows])
    print(f"\n{title}")
    for name, figure in figures.items():
        print(f"  {name:40}{figure}")


def _median(values: list[float]) -> str:
    return f"{statistics.median(values):.1f}" if values else "-"


async def measure(options: argparse.Namespace) -> None:
    if options.set == "seeded":
        cases = repair_cases.seeded(options.seed, options.unseen)
    elif options.set == "real":
        cases = repair_cases.real()
    else:
        cases = repair_cases.quixbugs(options.folder)
    count, rows = options.count or (40 if options.set == "seeded" else 0), []
    if options.resume and options.out and options.out.exists():
        rows = [Row(**each) for each in json.loads(options.out.read_text())]
    for case in cases:
        if count and len(rows) >= count:
            break
        if any(row.name == case.name for row in rows):
            continue
        if not re.search(options.only, case.name) or (options.one_line and not case.one_line):
            continue
        if options.half and case.held_out != (options.half == "held-out"):
            continue
        if (row := await attempt(case, options)) is None:
            print(f"{case.name:44}no test catches it", flush=True)
            continue
        rows.append(row)
        warned = ", warned" * row.warned
        print(
            f"{row.name:44}{row.verdict}{warned}; rank {row.rank}; {row.output[:150]}", flush=True
        )
        if options.out:
            options.out.write_text(json.dumps([asdict(row) for row in rows], indent=1))
    report(options.set, rows, options)
    if not all(row.one_line for row in rows):
        report("with a one-line fix", [row for row in rows if row.one_line], options)
    if len({row.held_out for row in rows}) > 1:
        report("the tuning half", [row for row in rows if not row.held_out], options)
        report("the held-out half", [row for row in rows if row.held_out], options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("set", choices=("real", "seeded", "quixbugs"))
    add("--folder", type=Path, default=Path("QuixBugs"), help="your copy of QuixBugs")
    add("--executor", default="builtin")
    add("--seconds", type=float, default=90, help="the search's budget for each bug")
    add("--no-fork", action="store_true", help="as on Windows and macOS")
    add("--count", type=int, help="stop after so many bugs (seeded: 40)")
    add("--seed", type=int, default=1)
    add("--unseen", action="store_true", help="seed slips in projects that nothing was tuned on")
    add("--only", default="", help="a pattern for the bugs' names")
    add("--one-line", action="store_true", help="only bugs with a one-line fix")
    add("--half", choices=("tuning", "held-out"), help="only this half of the real bugs")
    add("--reuse-baselines", action="store_true", help="keep each bug's first run of the suite")
    add("--locate-only", action="store_true", help="rank the lines, and repair nothing")
    add("--after-green", action="store_true", help="the tests were seen to pass before the bug")
    add("--no-feedback", action="store_true", help="a model gets no retry with its errors")
    add("--no-reflection", action="store_true", help="a model gets no new plan")
    add("--no-review", action="store_true", help="no model reads the proven patch")
    add("--no-final-proof", action="store_true", help="count a patch once the suite passes with it")
    add("--out", type=Path, help="write each bug's result and diff here, as JSON")
    add("--resume", action="store_true", help="keep the results that --out already holds")
    asyncio.run(measure(parser.parse_args()))


if __name__ == "__main__":
    main()
