"""Edit → answer, for a coding agent: through MCP, or by running pytest and reading all of it."""

import asyncio
import itertools
import os
import subprocess
import time

from mcp import StdioServerParameters
from mcp.client.client import Client

from save import ours, peers
from save.slips import KINDS, TRIES_PER_SLIP, Slip, slips
from save.subjects import PEERS, Copy, Subject, install
from support.projects import GREENLOOP

CAP = 20.0
_TURN_SECONDS = 2  # A model takes at least so long to write its next edit.
_PLAIN = ("-x", "-p", "no:pytest-testmon")


def _pytest(copy: Copy, slip: Slip, *arguments: str) -> tuple[float, int | None, bool]:
    """An agent sees nothing until it exits. What is cut off counts as having ended."""
    command = [copy.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    with peers.slipped(copy, slip):
        began = time.perf_counter()
        try:
            done = subprocess.run(
                [*command, *copy.subject.arguments], cwd=copy.root, capture_output=True, timeout=CAP
            )
        except subprocess.TimeoutExpired:
            return CAP, None, False
        return time.perf_counter() - began, len(done.stdout), done.returncode == 1


async def measure(subject: Subject, counts: list[int], seed: int) -> list[dict]:
    theirs = install(subject, "peers", extra=PEERS)
    peers.get_ready(theirs)
    rows: list[tuple[Slip, dict]] = []
    for kind, wanted in zip(KINDS, counts, strict=True):
        tried = itertools.islice(slips(theirs, kind, seed), wanted * TRIES_PER_SLIP)
        timed = ((slip, _pytest(theirs, slip, *peers.TESTMON, "-x")) for slip in tried)
        for slip, first in itertools.islice((each for each in timed if each[1][2]), wanted):
            row = {"kind": kind, "testmon -x": first[:2]}
            row["pytest -x"] = _pytest(theirs, slip, *_PLAIN)[:2]
            row["testmon"] = _pytest(theirs, slip, *peers.TESTMON)[:2]
            rows.append((slip, row))

    mine = install(subject, "greenloop")
    ours.get_ready(mine)
    await _time_ours(mine, rows)
    return [{"project": subject.name, "at": f"{s.path}:{s.line}", **row} for s, row in rows]


async def _time_ours(mine: Copy, rows: list[tuple[Slip, dict]]) -> None:
    command, *arguments = *GREENLOOP, "mcp", "-C", str(mine.root), "--python", str(mine.python)
    env = {**os.environ, "GREENLOOP_HOME": str(mine.home)}
    async with Client(StdioServerParameters(command=command, args=arguments, env=env)) as client:
        usual = (await client.call_tool("check")).structured_content
        for (slip, row), name in itertools.product(rows, ("exitfirst", "check")):
            file = mine.root / slip.path
            text = file.read_bytes()
            await asyncio.sleep(_TURN_SECONDS)
            began = time.perf_counter()
            file.write_bytes(slip.apply(text.decode()).encode())
            answer = await client.call_tool("check", {"exitfirst": name == "exitfirst"})
            row[name] = time.perf_counter() - began, len(answer.content[0].text.encode())
            assert ours.failing(answer.structured_content) - ours.failing(usual), (slip, answer)
            file.write_bytes(text)
            await client.call_tool("check")
